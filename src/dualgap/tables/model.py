"""An estimator together with everything that leads from a table's cells to it, and back."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from dualgap.core.arrays import Floats, Rows
from dualgap.core.lazy import lazy
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import Column, Columns
from dualgap.tables.target import Label


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(BaseTableModel):
    """The model of one target: the columns, their preprocessing and the fitted estimator.

    Attributes
    ----------
    features : which columns or indices are used, and how they are read
    target : the column to predict; its `categories` are the classes, as they were typed
    encoder : the fitted preprocessing, or None
    estimator : the fitted estimator; its `classes_` go with the target's `categories`
    offset, scale : a regressor was fitted to `(y − offset) / scale`
    """

    features: Columns | Indexed
    target: Column
    encoder: Any
    estimator: Any
    offset: float = 0.0
    scale: float = 1.0

    @property
    def parts(self) -> Sequence["TableModel"]:
        return (self,)

    @property
    def is_binary(self) -> bool:
        """Whether the target has two classes."""
        return len(self.target.categories or ()) == 2

    @property
    def classes_(self) -> np.ndarray:
        """The labels, as text."""
        if self.target.categories is None:
            raise AttributeError("A regression has no classes_.")
        return np.array(self.target.categories, object)

    def predict(self, rows: Any) -> np.ndarray:
        """Return each row's label, as text, or its predicted value."""
        return self.spelled(self.predict_encoded(self.transform(rows)))

    @available_if(lambda self: self.estimator.predict_proba)
    def predict_proba(self, rows: Any) -> Floats:
        """Return rows × `classes_` of probabilities. They need `dualgap train --probability`."""
        return self.estimator.predict_proba(self.transform(rows))

    @available_if(lambda self: self.estimator.decision_function)
    def decision_function(self, rows: Any) -> Floats:
        """Return the decision values. With two classes there is one, positive for the second."""
        return self.estimator.decision_function(self.transform(rows))

    def predict_encoded(self, X: Rows) -> np.ndarray:
        """Return each row's index in the target's `categories`, or its predicted value."""
        predicted = self.estimator.predict(X)
        if self.target.categories is None:
            return predicted * self.scale + self.offset
        classes = getattr(self.estimator, "classes_", np.array([-1, 1]))
        order = classes.argsort()
        return order[classes.searchsorted(predicted, sorter=order)]

    def in_the_targets_units(self) -> Any:
        """Return a copy of a regression's estimator that needs no `offset` and `scale`."""
        estimator, fitted = copy(self.estimator), self.estimator.model_
        if hasattr(estimator, "epsilon"):
            estimator.epsilon *= self.scale
        weights = "dual_coef" if hasattr(fitted, "dual_coef") else "coef"
        scaled = {weights: getattr(fitted, weights) * self.scale}
        intercept = fitted.intercept * self.scale + self.offset
        return estimator.adopt(model_=replace(fitted, intercept=intercept, **scaled))

    def spelled(self, predicted: np.ndarray) -> np.ndarray:
        """Return what `predict_encoded` gave, with labels as text."""
        return predicted if self.target.categories is None else self.classes_[predicted]


@dataclass(frozen=True, eq=False)
class Head:
    """What belongs to one of several targets; see `TableModel`."""

    target: Column
    estimator: Any
    offset: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class MultiTargetModel(BaseTableModel):
    """Several targets, or the labels of LIBSVM text that has several a row, on the same features.

    `parts` holds a `TableModel` for each.
    """

    features: Columns | Indexed
    encoder: Any
    heads: tuple[Head, ...]

    @property
    def parts(self) -> Sequence[TableModel]:
        return self._parts

    def predict(self, rows: Any) -> np.ndarray:
        """Return rows × targets. For LIBSVM's labels, 1 says that a row has the label."""
        X = self.transform(rows)
        predicted = [part.predict_encoded(X) for part in self.parts]
        if not isinstance(self.heads[0].target, Label):
            predicted = [part.spelled(y) for part, y in zip(self.parts, predicted, strict=True)]
        return np.column_stack(predicted)

    @lazy
    def _parts(self) -> list[TableModel]:
        return [
            TableModel(self.features, h.target, self.encoder, h.estimator, h.offset, h.scale)
            for h in self.heads
        ]


def of_heads(features: Columns | Indexed, encoder: Any, heads: Sequence[Head]) -> BaseTableModel:
    """Return the model of one or several targets."""
    model = MultiTargetModel(features, encoder, tuple(heads))
    return model if len(heads) > 1 else model.parts[0]
