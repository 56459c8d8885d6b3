"""Which columns a model uses, and how their cells become numbers.

This step learns no statistic and never sees the target. Numbers stay as they are, with NaN where
they are missing, and a category becomes its index in a list.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Indices, Mask, Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING, category_key, loose_key
from dualgap.tables.table import Table

ABSENT, UNSEEN = -1, -2
"""The codes of a missing category, and of one that is not in the list."""


@dataclass(frozen=True)
class Column:
    """A column of the training file. `categories` is None for numbers."""

    name: str
    position: int
    categories: tuple[str, ...] | None = None
    missing: tuple[str, ...] = ()  # spellings of a missing value beyond the usual ones
    unit: str = ""  # what may follow each number

    def read(self, table: Table, position: int) -> np.ndarray:
        """Return the numbers, or the categories' codes, of the cells at `position`."""
        if self.categories is None:
            return table.numbers(position, self.missing, self.unit)
        exact = {category_key(category): k for k, category in enumerate(self.categories)}
        loose: dict[str, int] = {}
        for k, key in enumerate(map(loose_key, self.categories)):
            loose[key] = UNSEEN if key in loose else k  # 1.100 is neither 1.1 nor 1.10

        def code(text: str) -> int:
            if (key := category_key(text, table.decimal)) in exact:
                return exact[key]
            if text.lower() in MISSING or text.lower() in self.missing:
                return ABSENT
            return loose.get(loose_key(text, table.decimal), UNSEEN)

        texts, which = table.columns[position].distinct
        return np.array([code(text) for text in texts], np.intp)[which]

    def is_present(self, values: np.ndarray) -> Mask:
        """Tell which of the `values` that `read` gave are not missing."""
        return ~np.isnan(values) if self.categories is None else values != ABSENT


@dataclass(frozen=True)
class Columns:
    """The features of a table, which had `width` columns in all."""

    columns: tuple[Column, ...]
    width: int
    has_header: bool

    def read(self, table: Table, target: int | None) -> Rows:
        """Return one column of numbers per feature. `target` is its position in training."""
        if table.indexed is not None:
            raise InputError(f"{table.source} is LIBSVM text, but the model needs a table.")
        X = np.empty((len(table), len(self.columns)))
        for k, column in enumerate(self.columns):
            position = self.locate(column, table, target)
            if position is None:
                raise table.lacks(column.name)
            X[:, k] = column.read(table, position)
        return X

    def locate(self, column: Column, table: Table, target: int | None) -> int | None:
        """Return where `column` is in `table`: by name, or by position if either has no header."""
        if self.has_header and table.has_header:
            return table.named(column.name)
        spare = len(table.names) == self.width + 1 and table.columns[-1].distinct[0] == [""]
        if len(table.names) == self.width or spare:
            return column.position
        if target is not None and len(table.names) == self.width - 1:
            return (
                None if column.position == target else column.position - (column.position > target)
            )
        raise InputError(
            f"{table.source} has {len(table.names)} columns. With no header to match them by, it "
            f"needs the {self.width} of the training file, in order; the target may be left out."
        )


@dataclass(frozen=True, eq=False)
class Indexed:
    """The features of LIBSVM text: the `indices` that training saw, in rising order.

    A matrix starts with the feature `first_index`, or with feature 0 if training saw that.
    """

    indices: Indices
    dense: bool
    first_index: int = 1

    @classmethod
    def of(cls, X: Rows) -> "Indexed":
        """Return the features that occur in `X`. They are dense if most entries are filled."""
        indices = np.unique(X.indices)
        return cls(indices, 2 * X.nnz > X.shape[0] * len(indices))

    def read(self, table: Table, target: int | None = None) -> Rows:
        """Return one column per index."""
        if table.indexed is None:
            raise InputError(f"{table.source} is not LIBSVM text, which the model needs.")
        return self.select(table.indexed)

    def of_matrix(self, matrix: Any) -> Rows:
        """Return one column per index, from a matrix whose columns are consecutive features."""
        X = sp.csr_matrix(matrix, dtype=float)
        first = self.first_index if self.indices.all() else 0
        shape = X.shape[0], X.shape[1] + first
        return self.select(sp.csr_matrix((X.data, X.indices + first, X.indptr), shape))

    def select(self, X: Rows) -> Rows:
        """Return `X[:, indices]`, in time and memory that do not grow with the width of `X`."""
        known = np.isin(X.indices, self.indices, kind="sort")
        starts = np.append(0, known.cumsum())[X.indptr]
        parts = X.data[known], self.indices.searchsorted(X.indices[known]), starts
        selected = sp.csr_matrix(parts, shape=(X.shape[0], len(self.indices)))
        return selected.toarray() if self.dense else selected
