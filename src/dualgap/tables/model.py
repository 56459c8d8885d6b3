"""An estimator together with everything that leads from a table's cells to it, and back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metaestimators import available_if

from dualgap.core.arrays import Floats, Rows
from dualgap.core.errors import InputError
from dualgap.core.lazy import lazy
from dualgap.problems.certificate import Certificate
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import Column, Columns
from dualgap.tables.scores import new_score
from dualgap.tables.table import Table
from dualgap.tables.target import Label


class BaseTableModel(ABC):
    """What `dualgap train` saves.

    The `rows` that its methods take are a pandas or polars data frame, a dict of columns, or one
    row as a dict. For a model of LIBSVM text they are a matrix; see `load`'s `first_index`.
    """

    features: Columns | Indexed
    encoder: Any

    @property
    @abstractmethod
    def parts(self) -> Sequence["TableModel"]:
        """The model of each target."""

    @property
    def certificate_(self) -> Certificate:
        """How far the estimators are from their optima."""
        return Certificate.join([part.estimator.certificate_ for part in self.parts])

    def transform(self, rows: Any) -> Rows:
        """Return `rows` in the form that the estimator takes."""
        if isinstance(self.features, Indexed):
            return self.encode(self.features.of_matrix(rows))
        return self.encode(self.read(_table(rows)))

    def feature_names(self) -> list[str]:
        """Return the name of each column that `transform` gives."""
        return [output.name for output in self.encoder.outputs(self.features)]

    def score(self, rows: Any, y: Any = None) -> float:
        """Return the accuracy, or R², on the rows that have a target: the mean over all targets.

        `y` holds the true values, with a column for each target. By default they are in `rows`.
        """
        X, scores = self.transform(rows), []
        for part, true in zip(self.parts, self._true_values(rows, y), strict=True):
            if true is None or len(true) != X.shape[0] or not part.target.is_present(true).any():
                raise InputError("score needs a true value for the rows: pass y, one for each.")
            score = new_score(part.target)
            score.add(true, part.predict_encoded(X))
            found = score.summary()
            scores.append(found["accuracy"] if "accuracy" in found else found["r2"])
        return float(np.array(scores, float).mean())

    def fit(self, rows: Any = None, y: Any = None) -> NoReturn:
        """Refuse to be fitted again. scikit-learn's tools for inspection look for this method."""
        raise InputError(
            "This model is fitted once, by dualgap train. To fit in Python, use "
            "make_pipeline(TableEncoder(), SVC())."
        )

    def read(self, table: Table) -> Rows:
        """Return the features in `table`, before preprocessing."""
        return self.features.read(table, self._target_positions)

    def encode(self, X: Rows) -> Rows:
        """Return features after preprocessing."""
        return X if self.encoder is None else self.encoder.transform(X)

    def read_targets(self, table: Table) -> list[np.ndarray | None]:
        """Return each target as `predict_encoded` gives it, or None if `table` lacks it."""

        def read(target: Column) -> np.ndarray | None:
            if isinstance(self.features, Indexed):
                is_labelled = target.name and any(table.columns[0].distinct[0])
                return target.read(table, 0) if is_labelled else None
            if not target.name:
                return None
            position = self.features.locate(target, table, self._target_positions)
            return None if position is None else target.read(table, position)

        return [read(part.target) for part in self.parts]

    def _true_values(self, rows: Any, y: Any) -> list[np.ndarray | None]:
        if y is None:
            is_matrix = isinstance(self.features, Indexed)
            return [None] * len(self.parts) if is_matrix else self.read_targets(_table(rows))
        if np.ndim(y) == 2 and not hasattr(y, "columns"):
            y = dict(enumerate(np.asarray(y, object).T))
        table = _table(y if isinstance(y, dict) or hasattr(y, "columns") else {"y": y})
        if len(table.names) != len(self.parts):
            raise InputError(f"y needs {len(self.parts)} columns, not {len(table.names)}.")
        targets = [part.target for part in self.parts]
        named = [table.named(target.name) for target in targets]
        is_named = None not in named and not isinstance(targets[0], Label)
        positions: Any = named if is_named else range(len(targets))
        return [Column.read(target, table, k) for target, k in zip(targets, positions, strict=True)]

    @property
    def _target_positions(self) -> set[int]:
        return {part.target.position for part in self.parts if part.target.name}

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        classifies = all(part.target.categories is not None for part in self.parts)
        return Tags(
            estimator_type="classifier" if classifies else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
        )


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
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


def _table(rows: Any) -> Table:
    from dualgap.tables.arrow import is_table, table_of

    if not is_table(rows):
        raise InputError("This model matches columns by name: pass a DataFrame or a dict.")
    return table_of(rows)
