"""Which columns a model uses, and how their cells become numbers.

This step learns no statistic and never sees the target. Numbers stay as they are, with NaN where
they are missing. A category becomes its index in a list, a date a count of days, and free text the
counts of its terms.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Mask, Rows, as_dense
from dualgap.core.errors import InputError
from dualgap.core.lazy import lazy
from dualgap.tables.cells import MISSING, category_key, loose_key
from dualgap.tables.dates import DateColumn
from dualgap.tables.free_text import TextColumn
from dualgap.tables.table import Table

ABSENT, UNSEEN = -1, -2
"""The codes of a missing category, and of one that is not in the list."""


@dataclass(frozen=True)
class Column:
    """A column of numbers, or of `categories`, in the training file."""

    name: str
    position: int
    categories: tuple[str, ...] | None = None
    missing: tuple[str, ...] = ()  # spellings of a missing value beyond the usual ones
    unit: str = ""  # what may follow each number

    @property
    def kind(self) -> str:
        """What the column holds."""
        return "numbers" if self.categories is None else "categories"

    def read(self, table: Table, position: int) -> np.ndarray:
        """Return the numbers, or the categories' codes, of the cells at `position`."""
        if self.categories is None:
            return table.numbers(position, self.missing, self.unit)
        texts, which = table.columns[position].distinct
        return np.array([self._code(text, table.decimal) for text in texts], np.intp)[which]

    def is_present(self, values: np.ndarray) -> Mask:
        """Tell which of the `values` that `read` gave are not missing."""
        return ~np.isnan(values) if self.categories is None else values != ABSENT

    def _code(self, text: str, decimal: str | None) -> int:
        if (key := category_key(text, decimal)) in self._codes:
            return self._codes[key]
        if text.lower() in MISSING or text.lower() in self.missing:
            return ABSENT
        return self._loose_codes.get(loose_key(text, decimal), UNSEEN)

    @lazy
    def _codes(self) -> dict[str, int]:
        return {category_key(category): k for k, category in enumerate(self.categories or ())}

    @lazy
    def _loose_codes(self) -> dict[str, int]:
        codes: dict[str, int] = {}
        for k, key in enumerate(map(loose_key, self.categories or ())):
            codes[key] = UNSEEN if key in codes else k  # 1.100 is neither 1.1 nor 1.10
        return codes


Feature = Column | DateColumn | TextColumn


@dataclass(frozen=True)
class Columns:
    """The features of a table, which had `width` columns in all."""

    columns: tuple[Column | DateColumn, ...]
    width: int
    has_header: bool
    texts: tuple[TextColumn, ...] = ()

    @property
    def all(self) -> tuple[Feature, ...]:
        """The `columns`, and then the `texts`."""
        return (*self.columns, *self.texts)

    def changed(self, change: Callable[[Any], Any]) -> "Columns":
        """Return these features, each after a `change`."""
        columns, texts = tuple(map(change, self.columns)), tuple(map(change, self.texts))
        return replace(self, columns=columns, texts=texts)

    def read(self, table: Table, targets: Collection[int] = ()) -> Rows:
        """Return one number for each of the `columns`, and then the counts of the `texts`' terms.

        `targets` are the positions that the columns to predict had in training.
        """
        if table.indexed is not None:
            raise InputError(f"{table.source} is LIBSVM text, but the model needs a table.")

        def values(column: Feature) -> Rows:
            if (position := self.locate(column, table, targets)) is None:
                raise table.lacks(column.name)
            return column.read(table, position)

        X = np.empty((len(table), len(self.columns)), order="F")
        for k, column in enumerate(self.columns):
            X[:, k] = values(column)
        return sp.hstack([sp.csr_matrix(X), *map(values, self.texts)], "csr") if self.texts else X

    def without_terms(self, X: Rows) -> Floats:
        """Return the part of what `read` gave that belongs to the `columns`."""
        return as_dense(X[:, : len(self.columns)])

    def locate(self, column: Feature, table: Table, targets: Collection[int]) -> int | None:
        """Return where `column` is in `table`: by name, or by position if either has no header."""
        if self.has_header and table.has_header:
            return table.named(column.name)
        spare = len(table.names) == self.width + 1 and table.columns[-1].distinct[0] == [""]
        if len(table.names) == self.width or spare:
            return column.position
        if len(table.names) == self.width - len(targets):
            before = sum(target < column.position for target in targets)
            return None if column.position in targets else column.position - before
        raise InputError(
            f"{table.source} has {len(table.names)} columns. With no header to match them by, it "
            f"needs the {self.width} of training, in order"
            + ("; the target may be left out." if targets else ".")
        )
