"""What the models of one and of several targets share: reading, encoding and scoring rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.problems.certificate import Certificate
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import Column, Columns
from dualgap.tables.scores import new_score
from dualgap.tables.table import Table
from dualgap.tables.target import Label

if TYPE_CHECKING:
    from dualgap.tables.model import TableModel


class BaseTableModel(ABC):
    """What `dualgap train` saves.

    The `rows` that its methods take are a table in any form that `TableEncoder` takes. For a model
    of LIBSVM text they are a matrix; see `load`'s `first_index`.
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

    def __repr__(self) -> str:
        fits = ", ".join(f"{part.target.name!r}: {part.estimator!r}" for part in self.parts[:5])
        return f"{type(self).__name__}({fits}{', ...' * (len(self.parts) > 5)})"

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


def _table(rows: Any) -> Table:
    from dualgap.tables.arrow import is_table, table_of

    if not is_table(rows):
        raise InputError("This model matches columns by name: pass a DataFrame or a dict.")
    return table_of(rows)
