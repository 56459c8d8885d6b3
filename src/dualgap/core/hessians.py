"""The Hessian, in the weights, of a sum of squares of the rows' scores.

With `amounts` as rows × width, each row adds `½ Σ amount · score²`. Where there are several scores,
a row's amounts are equal or 0, and the mean of the scores that count is removed first.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled
from dualgap.core.rows import TILE, Packed, add, copy_row, dot, unsigned


def separate_hessian(rows: Packed, amounts: Floats, chosen: Mask) -> Floats:
    """Return the Hessian of one score."""
    return _gram(rows, *_nonzero(amounts, 0), chosen[0].nonzero()[0])


@compiled
def joint_hessian(rows: Packed, amounts: Floats, chosen: Mask) -> Floats:
    """Sum by pairs of classes: removing the mean of `m` is `1/m` of a difference for each pair."""
    width, entries = chosen.shape
    place, size = np.full((width, entries), -1), 0
    for k in range(width):
        for j in range(entries):
            if chosen[k, j]:
                place[k, j], size = size, size + 1
    members = np.zeros(len(amounts))
    for i in range(len(amounts)):
        for k in range(width):
            members[i] += amounts[i, k] != 0
    hessian, either = np.zeros((size, size)), np.empty(entries, np.int64)
    picked, shares = np.empty(len(amounts), np.int64), np.empty(len(amounts))
    for first in range(width):
        candidates, values = _nonzero(amounts, first)
        for second in range(first):
            count = used = 0
            for at, i in enumerate(candidates):
                picked[count], shares[count] = i, values[at] / members[i]
                count += amounts[i, second] != 0
            if count == 0:
                continue
            for j in range(entries):
                either[used] = j
                used += chosen[first, j] | chosen[second, j]
            pair = _gram(rows, picked[:count], shares[:count], either[:used])
            for k in (first, second):
                for other in (first, second):
                    sign = 1.0 if k == other else -1.0
                    for a in range(used):
                        row = place[k, either[a]]
                        for b in range(used if row >= 0 else 0):
                            column = place[other, unsigned(either[b])]
                            if column >= 0:
                                hessian[unsigned(row), unsigned(column)] += sign * pair[a, b]
    return hessian


@compiled
def hessian_product(rows: Packed, amounts: Floats, V: Floats) -> Floats:
    """Return the Hessian's product with `V`, without forming it."""
    width = len(V)
    result, changes = np.zeros(V.shape), np.empty(width)
    for i in range(rows.n_rows):
        total, count = 0.0, 0
        for k in range(width):
            if amounts[i, k] != 0:
                changes[k] = dot(rows, i, V, k)
                total, count = total + changes[k], count + 1
        mean = total / count if width > 1 and count > 0 else 0.0
        for k in range(width if count else 0):
            if amounts[i, k] != 0:
                amount = amounts[i, k] * (changes[k] - mean)
                add(rows, i, amount, result, k)
                result[k, -1] += amount * rows.bias
    return result


@compiled
def _nonzero(amounts: Floats, k: int) -> tuple[Indices, Floats]:
    """Return the places and values of the entries of column `k` that are not 0."""
    picked, values, count = np.empty(len(amounts), np.int64), np.empty(len(amounts)), 0
    for i in range(len(amounts)):
        picked[count], values[count] = i, amounts[i, k]
        count += amounts[i, k] != 0
    return picked[:count], values[:count]


@compiled
def _gram(rows: Packed, picked: Indices, amounts: Floats, entries: Indices) -> Floats:
    """Return `Σ amount · x xᵀ` over the `picked` rows, for their ascending `entries` alone."""
    size, d = len(entries), len(rows.centre)
    total = np.zeros((size, size))
    if rows.is_dense:
        step = min(max(TILE // (2 * size + 2), 256), max(len(picked), 1))
        plain, scaled = np.empty((step, size)), np.empty((step, size))
        for first in range(0, len(picked), step):
            count = min(step, len(picked) - first)
            for slot in range(count):
                if size == d + 1:
                    copy_row(rows, picked[first + slot], plain, slot)
                else:
                    start = unsigned(picked[first + slot] * d)
                    for j in range(size):
                        at = unsigned(entries[j])
                        plain[slot, j] = (
                            rows.values[start + at] - rows.centre[at] if at < d else rows.bias
                        )
                amount = amounts[first + slot]
                for j in range(size):
                    scaled[slot, j] = amount * plain[slot, j]
            product = np.dot(scaled[:count].T, plain[:count])
            for a in range(size):
                for b in range(size):
                    total[a, b] += product[a, b]
        return total

    place = np.full(d + 1, -1)
    for at, j in enumerate(entries):
        place[j] = at
    places, values = np.empty(size + 1, np.uint64), np.empty(size + 1)
    for slot, i in enumerate(picked):
        count = 0
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            places[count], values[count] = place[rows.indices[at]], rows.values[at]
            count += place[rows.indices[at]] >= 0
        places[count], values[count] = place[d], rows.bias
        count += place[d] >= 0
        for a in range(count):
            amount = amounts[slot] * values[a]
            for b in range(a + 1):
                total[places[a], places[b]] += amount * values[b]
    for a in range(size):
        for b in range(a):
            total[b, a] = total[a, b]
    return total
