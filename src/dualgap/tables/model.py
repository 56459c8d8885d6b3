"""An estimator together with everything that leads from a file's cells to it, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.schema import Column, Columns, Indexed
from dualgap.tables.table import Table


@dataclass(frozen=True, eq=False)
class TableModel:
    """What `dualgap train` saves: the columns, their preprocessing and the fitted estimator.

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

    def predict(self, rows: Any) -> np.ndarray:
        """Return each row's label, as text, or its predicted value.

        Parameters
        ----------
        rows : DataFrame or dict of columns
            For a model of LIBSVM text, a matrix; `load` says which feature comes first.
        """
        predicted = self.predict_encoded(self.transform(rows))
        classes = self.target.categories
        return predicted if classes is None else np.array(classes, object)[predicted]

    def transform(self, rows: Any) -> Rows:
        """Return `rows`, as `predict` takes them, in the form that `estimator` takes."""
        if isinstance(self.features, Indexed):
            return self.encode(self.features.of_matrix(rows))
        if not (isinstance(rows, Mapping) or hasattr(rows, "columns")):
            raise InputError("This model matches columns by name: pass a DataFrame or a dict.")
        from dualgap.tables.arrow import table_of

        return self.encode(self.read(table_of(rows)))

    def feature_names(self) -> list[str]:
        """Return the name of each column that `transform` gives."""
        if isinstance(self.features, Indexed):
            return [f"feature {index}" for index in self.features.indices]
        columns, encoder = self.features.columns, self.encoder
        levels = zip(encoder.level_columns_, encoder.level_codes_, strict=True)
        return [
            *(columns[k].name for k in encoder.numeric_),
            *(f"{columns[k].name} is missing" for k in encoder.flagged_),
            *(
                f"{columns[k].name} is {(*columns[k].categories, 'missing')[code]}"
                for k, code in levels
            ),
        ]

    def read(self, table: Table) -> Rows:
        """Return the features in `table`, before preprocessing."""
        return self.features.read(table, self.target.position)

    def encode(self, X: Rows) -> Rows:
        """Return features after preprocessing."""
        return X if self.encoder is None else self.encoder.transform(X)

    def predict_encoded(self, X: Rows) -> np.ndarray:
        """Return each row's index in the target's `categories`, or its predicted value."""
        predicted = self.estimator.predict(X)
        if self.target.categories is None:
            return predicted * self.scale + self.offset
        classes = getattr(self.estimator, "classes_", np.array([-1, 1]))
        order = classes.argsort()
        return order[classes.searchsorted(predicted, sorter=order)]

    def read_target(self, table: Table) -> np.ndarray | None:
        """Return the target as `predict_encoded` gives it, if `table` has that column."""
        position: int | None = 0
        if isinstance(self.features, Columns):
            position = self.features.locate(self.target, table, self.target.position)
        return None if position is None else self.target.read(table, position)
