"""Rows of a file or a data frame, column by column."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Mask, Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import MAX_NUMBER, MISSING_NUMBER, name_key, quoted, readings
from dualgap.tables.series import Series

BATCH_CELLS = 2**18
MAX_CLASSES = 1000


def distinct_names(header: Iterable[str]) -> tuple[str, ...]:
    """Return a name for each column, even where the `header` has none or repeats one."""
    names: dict[str, None] = {}
    for k, name in enumerate(header, 1):
        name = name or f"column {k}"
        while name in names:
            name = f"{name} (column {k})"
        names[name] = None
    return tuple(names)


@dataclass(frozen=True, eq=False)
class Table:
    """All of a file's rows, or a batch of them.

    Attributes
    ----------
    source : the file's name, for messages
    names : each column's name; "column 3" where it has none
    columns : each column's cells
    lines : where each row stands in the file
    has_header : whether the file names its columns
    decimal : the decimal mark, or None if the file leaves it open
    indexed : the features of LIBSVM text, by index; `columns` then holds only the labels
    notes : what the reader chose, or left out
    unit : what `lines` counts
    date_order : how the user says to read 01/02/2024, such as "dmy"
    """

    source: str
    names: tuple[str, ...]
    columns: tuple[Series, ...]
    lines: Indices
    has_header: bool = True
    decimal: str | None = "."
    indexed: Rows = None
    notes: tuple[str, ...] = ()
    unit: str = "line"
    date_order: str | None = None

    @classmethod
    def join(cls, batches: Sequence["Table"]) -> "Table":
        """Return the batches of one file as one table."""
        sparse = [batch.indexed for batch in batches if batch.indexed is not None]
        columns = zip(*(batch.columns for batch in batches), strict=True)
        return replace(
            batches[-1],
            columns=tuple(parts[0].join(parts) for parts in columns),
            lines=np.concatenate([batch.lines for batch in batches]),
            indexed=sp.vstack(sparse, "csr") if sparse else None,
            notes=tuple(note for batch in batches for note in batch.notes),
        )

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, rows: Mask) -> "Table":
        """Return some of the rows."""
        indexed = None if self.indexed is None else self.indexed[rows]
        columns = tuple(column.select(rows) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows], indexed=indexed)

    @cached_property
    def _positions(self) -> dict[str, int]:
        exact = {name: k for k, name in enumerate(self.names)}
        return {name_key(name): k for name, k in exact.items()} | exact

    def named(self, name: str) -> int | None:
        """Return the position of the column `name`, in any letter case, if there is one."""
        return self._positions.get(name, self._positions.get(name_key(name)))

    def find(self, column: str) -> int:
        """Return the position of a column that is given by its name, or its number from 1."""
        if (position := self.named(column)) is not None:
            return position
        if column.isdecimal() and len(column) < 10 and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        raise self.lacks(column)

    def lacks(self, column: str) -> InputError:
        """Return the error for a column that is not there, which lists the near names."""
        start = f"{self.source} has no column {quoted(column)}."
        keys = {name_key(name): name for name in self.names}
        if self.has_header and (near := difflib.get_close_matches(name_key(column), keys)):
            return InputError(f"{start} Did you mean {' or '.join(quoted(keys[k]) for k in near)}?")
        return InputError(f"{start} {self.describe_names()}")

    def describe_names(self) -> str:
        """Return a sentence that says which columns there are."""
        if self.indexed is not None:
            return "It is LIBSVM text, in which the first number of each line is the target."
        if not self.has_header:
            return f"The file has no header; its columns are 1 to {len(self.names)}."
        more = f" and {len(self.names) - 15:,} more" if len(self.names) > 15 else ""
        return f"The columns are {', '.join(map(quoted, self.names[:15]))}{more}."

    def fault(self, row: int, column: int, cause: str) -> InputError:
        """Return the error that says where a cell is, what it holds and what is wrong with it."""
        name = self.names[column] if not self.has_header else f"column {quoted(self.names[column])}"
        place = f"{self.source}, {self.unit} {self.lines[row]}, {name}"
        texts, which = self.columns[column].distinct
        return InputError(f"{place}: {quoted(texts[which[row]])} {cause}")

    def parse(
        self, column: int, missing: Collection[str] = (), unit: str = ""
    ) -> tuple[Floats, Mask]:
        """Return a column's numbers, with NaN for other cells, and which of those are words.

        `missing` holds more spellings of a missing value, in lower case. `unit` may follow numbers.
        """
        if (plain := self.columns[column].numbers(self.decimal, missing)) is not None:
            return plain, np.zeros(len(self), bool)
        key = column, tuple(missing), unit
        if key not in self._parsed:
            self._parsed[key] = self._parse(*key)
        return self._parsed[key]

    @cached_property
    def _parsed(self) -> dict[Any, tuple[Floats, Mask]]:
        return {}

    def _parse(self, column: int, missing: Collection[str], unit: str) -> tuple[Floats, Mask]:
        texts, which = self.columns[column].distinct
        values, words = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
        for k, text in enumerate(texts):
            if text.lower() in MISSING_NUMBER or text.lower() in missing:
                continue
            found = readings(text.removesuffix(unit))
            if self.decimal is None and len(set(found.values())) > 1:
                either = f"may be {found['.']:g} or {found[',']:g}."
                raise self.fault(
                    int((which == k).argmax()), column, f"{either} Give --decimal . or --decimal ,"
                )
            values[k] = found.get(self.decimal or ".", next(iter(found.values()), np.nan))
            words[k] = not found
        return values[which], words[which]

    def numbers(self, column: int, missing: Collection[str] = (), unit: str = "") -> Floats:
        """Return a column's numbers, with NaN where they are missing. Words are an error."""
        values, words = self.parse(column, missing, unit)
        cure = "Correct it, or list it under --missing."
        if words.any():
            if words[0] and self.lines[0] == 1 and not self.has_header:
                cure += " If this line is a header, give --header."
            raise self.fault(int(words.argmax()), column, f"is not a number. {cure}")
        if (large := abs(values) > MAX_NUMBER).any():
            cause = f"is beyond the limit, ±{MAX_NUMBER:g}. {cure}"
            raise self.fault(int(large.argmax()), column, cause)
        return values
