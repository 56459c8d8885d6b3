"""One split of the data, ready for the final estimator. Nothing is learnt from its test rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # public, despite the underscore

from dualgap.core.arrays import Indices
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.estimators.base import Estimator
from dualgap.estimators.inputs import check_data, check_rows, check_weights
from dualgap.search.plan import final_step


class Sample(NamedTuple):
    """Rows as the caller gave them, with their targets and their weights for scoring."""

    X: Any
    y: Any
    weights: Any

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)

    def splits(self, splitter: Any, groups: Any = None) -> list[tuple[Indices, Indices]]:
        """Return the training and test rows of each split, as indices from 0."""
        rows = np.arange(self.size)
        splits = [
            (rows[train], rows[test]) for train, test in splitter.split(self.X, self.y, groups)
        ]
        if not splits:
            raise InputError("No fits were performed: the cross-validation has no splits.")
        return splits

    def take(self, rows: Indices) -> "Sample":
        """Return some of the rows."""
        return Sample(*(None if part is None else _safe_indexing(part, rows) for part in self))


class Fold:
    """The training rows of one split, after a Pipeline's earlier steps were fitted to them."""

    def __init__(
        self, template: Any, whole: Sample, fit_params: Mapping[str, Any], train: Indices
    ) -> None:
        prefix, final = final_step(template)
        self.whole, self.train, self.steps = whole, train, []
        self.name = prefix.removesuffix("__")
        # A precomputed kernel is not copied: the rows outside the fold get a weight of 0.
        self.is_masked = not prefix and get_tags(final).input_tags.pairwise
        self.is_pairwise = not self.is_masked and get_tags(template).input_tags.pairwise
        weights = fit_params.get(f"{prefix}sample_weight")
        if self.is_masked:
            X, y, size = whole.X, whole.y, whole.size
            weights = check_weights(weights, size) * np.bincount(train, minlength=size)
        else:
            X, y, weights = self.sample(train, whole._replace(weights=weights))
        if prefix and len(template.steps) > 1:
            head = clone(template)[:-1]
            theirs = {k: v for k, v in fit_params.items() if not k.startswith(prefix)}
            X = head.fit_transform(X, y, **{k: _safe_indexing(v, train) for k, v in theirs.items()})
            self.steps = head.steps
        self.checker = clone(final)
        self.data: Data = check_data(self.checker, X, y, weights)

    def sample(self, rows: Indices, whole: Sample | None = None) -> Sample:
        """Return `rows` as the whole estimator takes them."""
        sample = (self.whole if whole is None else whole).take(rows)
        if self.is_pairwise:
            return sample._replace(X=_safe_indexing(sample.X, self.train, axis=1))
        return sample

    def transformed(self, sample: Sample) -> Sample:
        """Return `sample` as the final estimator takes it, already checked."""
        X = Pipeline(self.steps).transform(sample.X) if self.steps else sample.X
        return sample._replace(X=check_rows(self.checker, X))

    def dressed(self, estimator: Estimator) -> Any:
        """Return the fitted `estimator` as a fit of the whole template would have left it."""
        if hasattr(self.checker, "feature_names_in_"):
            estimator.adopt(feature_names_in_=self.checker.feature_names_in_)
        return Pipeline([*self.steps, (self.name, estimator)]) if self.name else estimator
