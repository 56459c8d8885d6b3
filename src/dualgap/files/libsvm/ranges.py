"""The scaling of `svm-scale`, and the file in which it is kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.errors import InputError
from dualgap.files.libsvm.data import MAX_INDEX, content, parse_numbers
from dualgap.files.text import read_lines
from dualgap.tables.indexed import Indexed


@dataclass(frozen=True, eq=False)
class Ranges:
    """Maps each feature from its `least` and `most` to `lower` and `upper`.

    Features that are not among `indices` had one value, and are left out.
    """

    lower: float
    upper: float
    indices: Indices
    least: Floats
    most: Floats
    labels: tuple[float, ...] | None = None  # lower, upper, least and most, if they are scaled

    @classmethod
    def of(
        cls, X: Rows, y: Floats, limits: tuple[float, float], y_limits: tuple[float, float] | None
    ) -> "Ranges":
        """Return the ranges that map `X` to `limits`, and `y` to `y_limits` if there are any."""
        indices = np.unique(X.indices)
        used = Indexed(indices, False).select(X)
        least, most = used.min(axis=0).toarray().ravel(), used.max(axis=0).toarray().ravel()
        varies = least != most
        labels = None if y_limits is None else (*y_limits, y.min(), y.max())
        return cls(*limits, indices[varies], least[varies], most[varies], labels)

    def scale_labels(self, y: Floats) -> Floats:
        """Return `y`, scaled if that was asked for."""
        return y if self.labels is None else _stretch(y, *self.labels)

    def scale(self, X: Rows) -> Iterator[Rows]:
        """Yield the scaled rows in blocks, since zeros may turn into other values."""
        used, limits = Indexed(self.indices, False).select(X), (self.lower, self.upper)
        zeros = _stretch(np.zeros(len(self.indices)), *limits, self.least, self.most)
        fill = sp.csr_matrix(zeros[None])
        step = max(2**20 // (fill.nnz + used.nnz // X.shape[0] + 1), 1)
        for start in range(0, X.shape[0], step):
            block = used[start : start + step]
            absent = fill[np.zeros(block.shape[0], int)]
            block.data, values = zeros[block.indices], block.data
            absent = absent - block
            block.data = _stretch(
                values, *limits, self.least[block.indices], self.most[block.indices]
            )
            block = block + absent  # the sum drops zeros
            parts = block.data, self.indices[block.indices], block.indptr
            yield sp.csr_matrix(parts, shape=(block.shape[0], X.shape[1]))

    def text(self) -> str:
        """Return the content of a range file."""
        labels = "" if self.labels is None else "y\n%.17g %.17g\n%.17g %.17g\n" % self.labels  # noqa: UP031
        rows = zip(self.indices, self.least, self.most, strict=True)
        features = "".join(f"{index} {least:.17g} {most:.17g}\n" for index, least, most in rows)
        return f"{labels}x\n{self.lower:.17g} {self.upper:.17g}\n{features}"


def read_ranges(path: Path) -> Ranges:
    """Return the ranges in a file that `svm-scale -s` wrote."""
    lines = [(f"{path}, line {number}", text.split()) for number, text in content(read_lines(path))]

    def interval(line: tuple[str, list[str]], count: int, strict: bool) -> Floats:
        numbers = parse_numbers(*line, count)
        if numbers[-2] > numbers[-1] or (strict and numbers[-2] == numbers[-1]):
            raise InputError(f"{line[0]}: the lower end must be below the upper end.")
        return numbers

    labels = None
    if len(lines) > 2 and lines[0][1] == ["y"]:
        labels = (*interval(lines[1], 2, True), *interval(lines[2], 2, False))
        del lines[:3]
    if len(lines) < 2 or lines[0][1] != ["x"]:
        raise InputError(f"{path} is not a range file: it lacks the line 'x' and the limits below.")
    lower, upper = interval(lines[1], 2, True)
    rows = np.array([interval(line, 3, False) for line in lines[2:]]).reshape(-1, 3)
    indices = rows[:, 0]
    wrong = (np.diff(indices, prepend=-1) < 1) | (indices > MAX_INDEX) | (indices % 1 != 0)
    if wrong.any():
        place = lines[2 + wrong.argmax()][0]
        raise InputError(f"{place}: indices must be whole, rising and at most {MAX_INDEX:,}.")
    indices, least, most = rows[rows[:, 1] != rows[:, 2]].T
    return Ranges(lower, upper, indices.astype(np.int64), least, most, labels)


def _stretch(
    values: Floats, lower: float, upper: float, least: Floats | float, most: Floats | float
) -> Floats:
    with np.errstate(all="ignore"):
        stretched = lower + (upper - lower) * (values - least) / (most - least)
    stretched = np.where(values == least, lower, np.where(values == most, upper, stretched))
    if not np.isfinite(stretched).all():
        raise InputError("A value lies so far outside its saved range that it cannot be scaled.")
    return stretched
