"""Rows of a file, as the text that was typed."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Mask, Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import (
    MAX_NUMBER,
    MISSING_NUMBER,
    name_key,
    plain_numbers,
    quoted,
    readings,
)

BATCH_CELLS = 2**18


def as_cells(rows: Sequence[Sequence[str]]) -> np.ndarray:
    """Return rows of text as the `cells` of a table."""
    return np.strings.strip(np.array(rows, np.dtypes.StringDType()))


@dataclass(frozen=True, eq=False)
class Table:
    """All of a file's rows, or a batch of them.

    Attributes
    ----------
    source : the file's name, for messages
    names : each column's name; "column 3" where it has none
    cells : rows × columns of text, without spaces around it
    lines : where each row stands in the file
    has_header : whether the file names its columns
    decimal : the decimal mark, or None if the file leaves it open
    indexed : the features of LIBSVM text, by index; `cells` then holds only the labels
    notes : what the reader left out
    unit : what `lines` counts
    """

    source: str
    names: tuple[str, ...]
    cells: np.ndarray
    lines: Indices
    has_header: bool = True
    decimal: str | None = "."
    indexed: Rows = None
    notes: tuple[str, ...] = ()
    unit: str = "line"

    @classmethod
    def join(cls, batches: Sequence["Table"]) -> "Table":
        """Return the batches of one file as one table."""
        sparse = [batch.indexed for batch in batches if batch.indexed is not None]
        return replace(
            batches[-1],
            cells=np.concatenate([batch.cells for batch in batches]),
            lines=np.concatenate([batch.lines for batch in batches]),
            indexed=sp.vstack(sparse, "csr") if sparse else None,
            notes=tuple(note for batch in batches for note in batch.notes),
        )

    @classmethod
    def of_columns(cls, columns: Mapping[Any, Any]) -> "Table":
        """Return a DataFrame, or a dict of columns, as a table."""
        names = tuple(str(name) for name in columns)
        texts = [["" if cell is None else str(cell) for cell in columns[name]] for name in columns]
        if len(set(map(len, texts))) != 1:
            raise InputError("The table needs one or more columns, all of one length.")
        cells = as_cells(texts).T
        return cls("The table", names, cells, np.arange(len(cells)), unit="row")

    def __len__(self) -> int:
        return len(self.cells)

    def select(self, rows: Mask) -> "Table":
        """Return some of the rows."""
        indexed = None if self.indexed is None else self.indexed[rows]
        return replace(self, cells=self.cells[rows], lines=self.lines[rows], indexed=indexed)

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
        return InputError(f"{place}: {quoted(self.cells[row, column])} {cause}")

    def distinct(self, column: int) -> tuple[list[str], Indices]:
        """Return a column's distinct cells in order of appearance, and each row's index in them."""
        index: dict[str, int] = {}
        which = [index.setdefault(cell, len(index)) for cell in self.cells[:, column].tolist()]
        return list(index), np.array(which, np.intp)

    def parse(
        self, column: int, missing: Collection[str] = (), unit: str = ""
    ) -> tuple[Floats, Mask]:
        """Return a column's numbers, with NaN for other cells, and which of those are words.

        `missing` holds more spellings of a missing value, in lower case. `unit` may follow numbers.
        """
        key = column, tuple(missing), unit
        if key not in self._parsed:
            self._parsed[key] = self._parse(*key)
        return self._parsed[key]

    @cached_property
    def _parsed(self) -> dict[Any, tuple[Floats, Mask]]:
        return {}

    def _parse(self, column: int, missing: Collection[str], unit: str) -> tuple[Floats, Mask]:
        with suppress(ValueError):
            plain = plain_numbers(self.cells[:, column], self.decimal, missing)
            return plain, np.zeros(len(self), bool)
        texts, which = self.distinct(column)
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
