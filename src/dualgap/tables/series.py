"""The cells of one column of a table."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.lazy import lazy
from dualgap.tables.cells import plain_numbers


@dataclass(frozen=True, eq=False)
class Series(ABC):
    """A column, whose `values` are stored as its file or data frame had them."""

    values: Any

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    @abstractmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the `parts` as one column."""

    @abstractmethod
    def select(self, rows: Mask) -> Self:
        """Return some of the rows."""

    @abstractmethod
    def numbers(self, decimal: str | None, missing: Collection[str]) -> Floats | None:
        """Return all cells as numbers, or None if some need to be read one by one."""

    def days(self) -> Floats | None:
        """Return the days since 1970, if the cells are stored as dates."""
        return None

    @property
    def is_categorical(self) -> bool:
        """Whether the cells are stored as categories."""
        return False

    @abstractmethod
    def factorize(self) -> tuple[list[str], Indices]:
        """Compute `distinct`."""

    @lazy
    def distinct(self) -> tuple[list[str], Indices]:
        """The distinct cells as text, with "" for an empty one, and each row's index in them."""
        return self.factorize()

    def texts(self) -> list[str]:
        """Return each cell as text."""
        texts, which = self.distinct
        return [texts[k] for k in which.tolist()]


class TextSeries(Series):
    """Cells as they were typed, in a NumPy array of strings."""

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]]) -> tuple[Self, ...]:
        """Return the columns of `rows`, without the spaces around their cells."""
        return tuple(map(cls, np.strings.strip(np.array(rows, np.dtypes.StringDType())).T))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.values for part in parts]))

    def select(self, rows: Mask) -> Self:
        return type(self)(self.values[rows])

    def numbers(self, decimal: str | None, missing: Collection[str]) -> Floats | None:
        key = decimal, tuple(missing)
        if key not in self._numbers:
            self._numbers[key] = None
            with suppress(ValueError):
                self._numbers[key] = plain_numbers(self.values, decimal, missing)
        return self._numbers[key]

    def factorize(self) -> tuple[list[str], Indices]:
        index: dict[str, int] = {}
        which = [index.setdefault(cell, len(index)) for cell in self.values.tolist()]
        return list(index), np.array(which, np.intp)

    @lazy
    def _numbers(self) -> dict[Any, Floats | None]:
        return {}
