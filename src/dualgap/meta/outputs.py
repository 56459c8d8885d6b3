"""Models of several targets on the same rows, which hold each support vector once."""

import copy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.multiclass import _ConstantPredictor
from sklearn.pipeline import Pipeline

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.lazy import lazy
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import computed
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.linear.model import LinearModel

NO_VECTORS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Outputs:
    """One function for each label or target.

    Attributes
    ----------
    parts : each one's estimator without its support vectors, or 0 or 1 if the label never varies
    vectors : the support vectors of all parts, in the order of the training rows
    head, name : a Pipeline's earlier steps, which all parts share, and the name of its last
    """

    parts: tuple[Estimator | int, ...]
    vectors: Rows
    head: tuple[tuple[str, Any], ...] = ()
    name: str = ""

    @lazy
    def fitted(self) -> dict[int, Estimator]:
        """The parts that are no constants, by their places."""
        return {k: part for k, part in enumerate(self.parts) if isinstance(part, Estimator)}

    @property
    def first(self) -> Estimator:
        """A part that is no constant."""
        return next(iter(self.fitted.values()))

    @lazy
    def support(self) -> Indices:
        """The training rows that are a support vector of some part."""
        return support_of(list(self.fitted.values()))

    @lazy
    def estimators(self) -> list[Any]:
        """Each part as scikit-learn would hold it, with its own copy of its support vectors."""
        return [self._estimator(part) for part in self.parts]

    def with_vectors(self, part: Estimator) -> Estimator:
        """Return `part` with its own support vectors."""
        if self.vectors.shape[1] == 0:
            return part
        vectors = self.vectors[self.support.searchsorted(part.support_)]
        return copy.copy(part).adopt(model_=replace(part.model_, vectors=vectors))

    def values(self, X: Any, n_jobs: int | None) -> Floats:
        """Return each function's value, as rows × parts."""
        (X,) = computed(X)
        for _, step in self.head:
            X = X if step is None or isinstance(step, str) else step.transform(X)
        X, model = self.first._rows_to_predict(X), self._joined
        if isinstance(model, KernelModel):
            found = model.values(X, n_jobs)
        elif isinstance(model, LinearModel):
            found = model.scores(X)
        else:
            found = np.column_stack([part.model_.scores(X) for part in self.fitted.values()])
        if len(self.fitted) == len(self.parts):
            return found
        constants = [0.0 if k in self.fitted else part for k, part in enumerate(self.parts)]
        values = np.tile(constants, (len(found), 1))
        values[:, list(self.fitted)] = found
        return values

    def probabilities(self, X: Any, n_jobs: int | None) -> Floats:
        """Return each label's probability, as rows × parts."""
        values = self.values(X, n_jobs)
        for k, part in self.fitted.items():
            is_kernel = isinstance(part.model_, KernelModel)
            convert = part.probabilities_of if is_kernel else part.calibration_.probabilities
            values[:, k] = convert(values[:, [k]])[:, 1]
        return values

    def _estimator(self, part: Estimator | int) -> Any:
        if not isinstance(part, Estimator):
            constant = _ConstantPredictor()
            constant.y_ = np.array([part])
            return constant
        part = self.with_vectors(part)
        return Pipeline([*self.head, (self.name, part)]) if self.name else part

    @lazy
    def _joined(self) -> KernelModel | LinearModel | None:
        """One model with all the functions, if their kind has one."""
        models = [part.model_ for part in self.fitted.values()]
        intercepts = np.concatenate([model.intercept for model in models])
        if isinstance(models[0], LinearModel):
            return LinearModel(np.vstack([as_dense(model.coef) for model in models]), intercepts)
        if not isinstance(models[0], KernelModel):
            return None
        support, dual_coef = self.support, np.zeros((len(models), len(self.support)))
        for row, model in zip(dual_coef, models, strict=True):
            row[support.searchsorted(model.support)] = model.dual_coef[0]
        counts = np.array([len(support)])
        return KernelModel(models[0].kernel, support, self.vectors, counts, dual_coef, intercepts)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def support_of(parts: list[Estimator]) -> Indices:
    """Return the training rows that are a support vector of one of the kernel models `parts`."""
    return np.unique(np.concatenate([part.support_ for part in parts]))
