"""From the caller's rows to points: centred, scaled, and without the entries that are then 0."""

from typing import Annotated, NamedTuple, TypeVar

import numpy as np

from dualgap.core.arrays import Array, Floats, IndexVector, UInt32Vector, UInt64Vector, Vector
from dualgap.core.compiled import compiled, inlined
from dualgap.core.rows import RowMatrix, extent, unsigned
from dualgap.kernels.loops.source import mask_words

Prepared = TypeVar("Prepared", np.float32, np.float64)
PreparedVector = Annotated[Floats, Array(Prepared, 1)]


class Transform(NamedTuple):
    """Each entry that is not at its `centre` becomes `scale·(entry − origin)`.

    Attributes
    ----------
    shifted : the features whose centre is not 0, and then the number of features
    """

    centre: Vector
    shifted: UInt32Vector
    origin: Vector
    scale: float


@compiled
def measure_rows(rows: RowMatrix, transform: Transform, counts: IndexVector, norms: Vector) -> None:
    """Count each row's entries that are off the centre, and find half of its squared norm."""
    centre, scale = transform.centre, transform.scale
    for row in range(rows.n_rows):
        (at, last), count, square = extent(rows, row), 0, 0.0
        if rows.is_dense:
            for feature in range(last - at):
                difference = rows.values[at + feature] - centre[feature]
                count += difference != 0
                square += (scale * difference) ** 2
        else:
            turn = 0
            while at < last or turn + 1 < len(transform.shifted):
                feature, value, at, turn = _next_entry(rows, at, last, transform, turn)
                count += value != centre[feature]
                square += (scale * (value - centre[feature])) ** 2
        counts[row], norms[row] = count, square / 2


@compiled
def write_points(
    rows: RowMatrix,
    transform: Transform,
    indptr: UInt64Vector,
    values: PreparedVector,
    indices: UInt32Vector,
    masks: UInt64Vector,
) -> None:
    """Write the transformed rows: as CSR from `indptr` on, or dense with `masks` if it is empty."""
    centre, _, origin, scale = transform
    for row in range(rows.n_rows):
        at, last = extent(rows, row)
        if len(indptr) == 0:
            for feature in range(last - at):
                values[at + feature] = scale * (rows.values[at + feature] - origin[feature])
            words = mask_words(rows.n_features)
            for word in range(words):
                part, mask = values[at:last][64 * word : 64 * word + 64], unsigned(0)
                for k in range(unsigned(len(part))):
                    mask |= unsigned(part[k] != 0) << k
                masks[row * words + word] = mask
            continue
        place, turn, feature = indptr[row], 0, unsigned(0)
        while place < indptr[row + 1]:
            if rows.is_dense:
                own, value = feature, rows.values[at + feature]
                feature += unsigned(1)
            else:
                own, value, at, turn = _next_entry(rows, at, last, transform, turn)
            values[place], indices[place] = scale * (value - origin[own]), own
            place += unsigned(value != centre[own])


@inlined
def _next_entry(
    rows: RowMatrix, at: int, last: int, transform: Transform, turn: int
) -> tuple[int, float, int, int]:
    """Step through a sparse row and the shifted features together: return the feature and value."""
    stored = unsigned(rows.indices[at]) if at < last else unsigned(rows.n_features)
    shifted = unsigned(transform.shifted[turn])
    value = np.float64(rows.values[at]) if stored <= shifted else 0.0
    return min(stored, shifted), value, at + unsigned(stored <= shifted), turn + (shifted <= stored)
