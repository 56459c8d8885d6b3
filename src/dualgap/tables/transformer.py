"""`TableEncoder`: the preprocessing of `dualgap train`, as a scikit-learn transformer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError, ParameterError
from dualgap.tables.arrow import is_table, table_of
from dualgap.tables.dates import ORDERS
from dualgap.tables.encoder import Encoder
from dualgap.tables.inference import Hints, choose_columns
from dualgap.tables.table import Table

Names = Sequence[str | int] | str


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories, dates and free text into features for an SVM.

    Each column's kind is found from its cells. Identifiers, row numbers, and constant and empty
    columns are left out. The output is sparse if there is free text, and dense otherwise.

    It takes a pandas, polars or Arrow table, a dict of columns, one row as a dict, or a list of
    such rows. Columns are then matched by name, and others are ignored. An array's columns are
    matched by position.

    Parameters
    ----------
    drop : list of str or int
        Columns to leave out, by name or by position from 0.
    use : list of str or int
        Columns to use although they would be left out.
    categorical : list of str or int
        Columns whose cells are categories, even if they are numbers.
    text : list of str or int
        Columns of free text, even if their cells are short or repeat.
    missing : list of str or float
        More spellings of a missing value, such as -999.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read dates such as 01/02/2024, where the column itself does not show it.

    Attributes
    ----------
    kinds_ : dict
        For each column that is used: "numbers", "categories", "dates" or "text".
    left_out_ : dict
        For each of the others, the reason.

    Examples
    --------
    >>> table = {"age": [31, None, 58, 44], "plan": ["free", "paid", "Paid", "free"]}
    >>> TableEncoder().fit(table).get_feature_names_out().tolist()
    ['age', 'age is missing', 'plan is free', 'plan is paid']
    """

    def __init__(
        self,
        *,
        drop: Names = (),
        use: Names = (),
        categorical: Names = (),
        text: Names = (),
        missing: Sequence[str | float] | str = (),
        date_order: str | None = None,
    ) -> None:
        self.drop, self.use, self.categorical, self.text = drop, use, categorical, text
        self.missing, self.date_order = missing, date_order

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what each column of `X` holds, and its statistics."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Rows:
        """Fit to `X`, and return its features."""
        rows = self._fit(X)
        return self.encoder_.transform(rows)

    def transform(self, X: Any) -> Rows:
        """Return the features of `X`."""
        check_is_fitted(self)
        with _naming_parameters():
            return self.encoder_.transform(self.columns_.read(self._table(X, fitting=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of the output."""
        check_is_fitted(self)
        features = self.columns_
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
            if list(getattr(self, "feature_names_in_", input_features)) != list(input_features):
                raise InputError("input_features is not equal to feature_names_in_.")
            features = features.changed(lambda c: replace(c, name=input_features[c.position]))
        return np.array([output.name for output in self.encoder_.outputs(features)], object)

    @property
    def kinds_(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns_.all}

    def _fit(self, X: Any) -> Rows:
        with _naming_parameters():
            table = self._table(X, fitting=True)
            if len(table) < 2:
                raise InputError(f"TableEncoder needs two or more rows; got {len(table)} sample.")
            hints = Hints(
                drop=_positions(table, self.drop),
                use=_positions(table, self.use),
                categorical=_positions(table, self.categorical),
                text=_positions(table, self.text),
                missing=tuple(str(cell).strip().lower() for cell in _listed(self.missing)),
            )
            columns, left_out = choose_columns(table, hints)
            rows = columns.read(table)
        self.columns_, self.left_out_ = columns, left_out
        self.encoder_ = Encoder.suited_to(columns).fit(rows)
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if table.has_header:
            self.feature_names_in_ = np.array(table.names, object)
        return rows

    def _table(self, X: Any, fitting: bool) -> Table:
        if self.date_order not in (None, *ORDERS):
            raise ParameterError(f"date_order must be one of {', '.join(ORDERS)}, or None.")
        if is_table(X):
            return replace(table_of(X), date_order=self.date_order)
        # As objects, the numbers in a list of mixed rows do not turn into text.
        X = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        if not fitting:
            validate_data(self, X, reset=False, skip_check_array=True)
        table = table_of({f"x{k}": cells for k, cells in enumerate(X.T)})
        return replace(table, has_header=False, date_order=self.date_order)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _listed(value: Any) -> Sequence[Any]:
    return () if value is None else [value] if np.isscalar(value) else value


def _positions(table: Table, columns: Names) -> frozenset[int]:
    def position(column: str | int) -> int:
        if not isinstance(column, str) and -len(table.names) <= column < len(table.names):
            return column % len(table.names)
        if (found := table.named(str(column))) is None:
            raise table.lacks(str(column))
        return found

    return frozenset(map(position, _listed(columns)))


@contextmanager
def _naming_parameters() -> Iterator[None]:
    """Spell the command's options in an error as the parameters that stand for them."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"--date-order (\w{3})\b", r"date_order='\1'", str(error))
        message = message.replace("--date-order", "date_order")
        error.args = (re.sub(r"--(drop|use|categorical|text|missing)\b", r"\1=", message),)
        raise
