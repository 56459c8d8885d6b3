"""A fitted linear model."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows, spans

_TILE = 1 << 17  # entries of float32 rows that are widened at a time


@dataclass(frozen=True)
class LinearModel:
    """Scores `X @ coef.T + intercept`: one for each class, or one alone.

    Attributes
    ----------
    coef : scores × features, as an array or a SciPy sparse matrix
    intercept : one for each score
    """

    coef: Floats
    intercept: Floats

    def scores(self, X: Rows) -> Floats:
        """Return float64 scores, as rows × scores."""
        if isinstance(X, np.ndarray) and X.dtype != np.float64 and X.size > _TILE:
            tiles = spans(len(X), max(_TILE // X.shape[1], 16))
            return np.concatenate([X[tile] @ self.coef.T for tile in tiles]) + self.intercept
        coef = self.coef
        if sp.issparse(X) and isinstance(coef, np.ndarray) and _is_few(X, coef):
            # SciPy would transpose all the weights, of which these rows need hardly any.
            entries = X.data, np.arange(X.nnz), X.indptr
            X, coef = sp.csr_array(entries, (X.shape[0], X.nnz)), coef[:, X.indices]
        product = X @ coef.T
        return (product if isinstance(product, np.ndarray) else product.toarray()) + self.intercept


def _is_few(X: Rows, coef: Floats) -> bool:
    return len(coef) > 1 and coef.size > _TILE and 0 < 8 * X.nnz < X.shape[1]
