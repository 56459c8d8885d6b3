"""The preprocessing that is learned from training rows."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

from dualgap.core.arrays import Floats, Rows

MAX_CATEGORIES = 100


class Encoder(TransformerMixin, BaseEstimator):
    """Standardise numbers, fill and flag missing ones, and give each category a 0/1 column.

    A missing number becomes the median. A column's `MAX_CATEGORIES` commonest categories are kept;
    the others, and new ones, are all zeros. Sparse columns are only divided by their largest size,
    which keeps them sparse and keeps a rare feature from outweighing the rest.

    Parameters
    ----------
    categorical : tuple of int
        The columns that hold codes of categories.
    """

    def __init__(self, categorical: tuple[int, ...] = ()) -> None:
        self.categorical = categorical

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn the medians, means, scales and categories of `X`."""
        self.n_features_in_ = X.shape[1]
        self.numeric_ = np.setdiff1d(np.arange(X.shape[1]), np.array(self.categorical, int))
        if sp.issparse(X):
            self.fill_, self.mean_ = np.zeros((2, X.shape[1]))
            self.flagged_ = np.empty(0, int)
            scale = abs(X).max(axis=0).toarray().ravel()
        else:
            numbers = X[:, self.numeric_]
            gaps = np.isnan(numbers)
            self.flagged_ = self.numeric_[gaps.any(axis=0)]
            numbers[:, gaps.all(axis=0)] = 0
            self.fill_ = np.nanmedian(numbers, axis=0)
            np.copyto(numbers, self.fill_, where=gaps)
            self.mean_, scale = mean_and_scale(numbers)
        self.scale_ = np.where(scale > 0, scale, 1.0)
        levels = [(k, code) for k in self.categorical for code in _commonest(X[:, k])]
        self.level_columns_, self.level_codes_ = np.array(levels, int).reshape(-1, 2).T.copy()
        return self

    def transform(self, X: Rows) -> Rows:
        """Return the numbers, then the flags of missing ones, then the categories."""
        if sp.issparse(X):
            return type(X)((X.data / self.scale_[X.indices], X.indices, X.indptr), shape=X.shape)
        numbers = X[:, self.numeric_]
        np.copyto(numbers, self.fill_, where=np.isnan(numbers))
        numbers -= self.mean_
        numbers /= self.scale_
        levels = X[:, self.level_columns_] == self.level_codes_
        return np.ascontiguousarray(np.hstack([numbers, np.isnan(X[:, self.flagged_]), levels]))


def mean_and_scale(values: Floats) -> tuple[Any, Any]:
    """Return the mean and the standard deviation along the rows; the latter is 1 for a constant."""
    scale = values.std(axis=0)
    return values.mean(axis=0), np.where((np.ptp(values, axis=0) > 0) & (scale > 0), scale, 1.0)


def _commonest(codes: Floats) -> Floats:
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])
