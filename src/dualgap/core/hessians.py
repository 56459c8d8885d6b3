"""The Hessian, in the weights, of a sum of squares of the rows' scores.

With `amounts` as rows × width, each row adds `½ Σ amount · score²`. Where there are several scores,
a row's amounts are equal or 0, and the mean of the scores that count is removed first.
"""

import time
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexMatrix, IndexVector, Mask, Matrix, Vector, spans
from dualgap.core.compiled import compiled, leaf
from dualgap.core.design import Design, add_row, row_dot
from dualgap.core.gram import PANEL, add_gram
from dualgap.core.rows import extent, prefetch, unsigned

_WORK_PER_BATCH = 2e8  # in about nanoseconds, between two looks at the clock


class _Scratch(NamedTuple):
    """The space that `_gram` needs for up to `size` entries."""

    panel: Matrix  # for dense rows: entries × some rows
    place_of_entry: IndexVector  # for sparse rows: the place in the matrix, or −1
    row_places: IndexVector  # for sparse rows: those of one row's entries
    row_values: Vector

    @classmethod
    def of(cls, design: Design, size: int) -> "_Scratch":
        rows = design.rows
        panel = np.empty((size if rows.is_dense else 0, PANEL))
        places = np.empty(rows.n_features + 1, np.int64)
        return cls(panel, places, np.empty(size + 1, np.int64), np.empty(size + 1))


class _Terms(NamedTuple):
    """The sum `Σ amount · x xᵀ` over some `rows`, on their ascending `entries` alone."""

    rows: IndexVector
    amounts: Vector  # above 0
    entries: IndexVector


def hessian(design: Design, amounts: Floats, chosen: Mask, deadline: float) -> Floats:
    """Return the Hessian on the `chosen` entries, of the rows summed by the `deadline`."""
    size, n_entries = int(chosen.sum()), int(chosen.any(axis=0).sum())
    total, scratch = np.zeros((size, size)), _Scratch.of(design, n_entries)
    add_rows = _add_separate if len(chosen) == 1 else _add_joint
    for batch in spans(len(amounts), _rows_per_batch(design, amounts, n_entries)):
        if time.time() > deadline:
            break
        add_rows(design, batch.start, amounts[batch], chosen, scratch, total)
    return total


def _rows_per_batch(design: Design, amounts: Floats, n_entries: int) -> int:
    rows, width = design.rows, amounts.shape[1]
    stored = len(rows.values) / max(rows.n_rows, 1)
    per_term = n_entries**2 / 30 if rows.is_dense else min(stored, n_entries) ** 2 / 2
    if per_term * width * amounts.size < _WORK_PER_BATCH:
        return len(amounts)
    per_row = np.count_nonzero(amounts) / len(amounts)
    return int(_WORK_PER_BATCH / (1 + per_term * max(per_row, per_row**2 / 2)))


def _add_separate(
    design: Design, first: int, amounts: Floats, chosen: Mask, scratch: _Scratch, total: Floats
) -> None:
    """Add the terms of the rows from `first` on, for one score. Amounts may have either sign."""
    entries, gram, amounts = chosen[0].nonzero()[0], np.empty(total.shape), amounts[:, 0]
    for is_wanted, combine in (amounts > 0, np.add), (amounts < 0, np.subtract):
        if len(rows := is_wanted.nonzero()[0]):
            _gram(design, _Terms(first + rows, abs(amounts[rows]), entries), scratch, gram)
            combine(total, gram, out=total)


def _add_joint(
    design: Design, first: int, amounts: Floats, chosen: Mask, scratch: _Scratch, total: Floats
) -> None:
    """Do the same for several scores."""
    places, count = np.full(chosen.shape, -1, np.int64), len(amounts)
    places[chosen] = np.arange(len(total))
    room = len(scratch.row_places)
    pair = _Terms(np.empty(count, np.int64), np.empty(count), np.empty(room, np.int64))
    space = np.empty(count), np.empty(count, np.int64), pair, scratch, np.empty((room, room))
    _add_class_pairs(design, first, amounts, places, *space, total)


def hessian_product(design: Design, amounts: Floats, V: Floats) -> Floats:
    """Return the Hessian's product with `V`, without forming it."""
    product = np.zeros(V.shape)
    _add_product(design, amounts, V, np.empty(len(V)), product)
    return product


@compiled
def _gram(design: Design, terms: _Terms, scratch: _Scratch, gram: Matrix) -> None:
    """Write the sum of `terms` into the top left corner of `gram`."""
    size = len(terms.entries)
    for a in range(size):
        gram[a, : a + 1] = 0.0
    if design.rows.is_dense:
        _add_dense_terms(design, terms, scratch.panel, gram)
    else:
        _add_sparse_terms(design, terms, scratch, gram)
    for a in range(size):
        for b in range(a):
            gram[b, a] = gram[a, b]


@leaf
def _add_dense_terms(design: Design, terms: _Terms, panel: Floats, gram: Floats) -> None:
    rows, centre, bias = design
    size, count = len(terms.entries), len(terms.rows)
    has_bias = size > 0 and terms.entries[size - 1] == rows.n_features
    for first in range(0, count, PANEL):
        columns = min(PANEL, count - first)
        for column in range(columns):
            prefetch(rows, terms.rows[min(first + column + 2, count - 1)])
            start, _ = extent(rows, terms.rows[first + column])
            root = np.sqrt(terms.amounts[first + column])
            for a in range(size - has_bias):
                j = unsigned(terms.entries[a])
                panel[a, column] = root * (rows.values[start + j] - centre[j])
            if has_bias:
                panel[size - 1, column] = root * bias
        add_gram(panel, size, columns, gram)


@leaf
def _add_sparse_terms(design: Design, terms: _Terms, scratch: _Scratch, gram: Floats) -> None:
    rows, place_of = design.rows, scratch.place_of_entry
    places, values = scratch.row_places, scratch.row_values
    place_of[:] = -1
    for place in range(len(terms.entries)):
        place_of[terms.entries[place]] = place
    for term in range(len(terms.rows)):
        (first, last), count = extent(rows, terms.rows[term]), unsigned(0)
        for at in range(first, last):
            places[count], values[count] = place_of[rows.indices[at]], rows.values[at]
            count += unsigned(places[count] >= 0)
        places[count], values[count] = place_of[rows.n_features], design.bias
        count += unsigned(places[count] >= 0)
        for a in range(count):
            amount, line = terms.amounts[term] * values[a], gram[unsigned(places[a])]
            for b in range(a + unsigned(1)):
                line[unsigned(places[b])] += amount * values[b]


@compiled
def _add_class_pairs(
    design: Design,
    first_row: int,
    amounts: Matrix,
    places: IndexMatrix,
    shares: Vector,
    candidates: IndexVector,
    pair: _Terms,
    scratch: _Scratch,
    gram: Matrix,
    hessian: Matrix,
) -> None:
    """Sum by pairs of classes: removing the mean of `m` is `1/m` of a difference for each pair.

    `places` (width × entries) holds each weight's place in `hessian`, or −1. The arguments between
    those two are scratch space.
    """
    width, n_entries = places.shape
    for i in range(len(amounts)):
        members = 0
        for k in range(width):
            members += amounts[i, k] != 0
        shares[i] = 1 / max(members, 1)
    for first in range(width):
        n_candidates = 0
        for i in range(len(amounts)):
            candidates[n_candidates] = i
            n_candidates += amounts[i, first] != 0
        for second in range(first):
            count = size = 0
            for at in range(n_candidates):
                row = unsigned(candidates[at])
                pair.rows[count] = first_row + candidates[at]
                pair.amounts[count] = amounts[row, second] * shares[row]
                count += amounts[row, second] != 0
            if count == 0:
                continue
            for j in range(n_entries):
                pair.entries[size] = j
                size += (places[first, j] >= 0) | (places[second, j] >= 0)
            entries = pair.entries[:size]
            _gram(design, _Terms(pair.rows[:count], pair.amounts[:count], entries), scratch, gram)
            for k in (first, second):
                for other in (first, second):
                    sign = 1.0 if k == other else -1.0
                    _scatter(sign, gram, entries, places[k], places[other], hessian)


@leaf
def _scatter(
    sign: float,
    gram: Floats,
    entries: IndexVector,
    row_places: IndexVector,
    column_places: IndexVector,
    hessian: Floats,
) -> None:
    for a in range(len(entries)):
        row = row_places[entries[a]]
        if row < 0:
            continue
        for b in range(len(entries)):
            column = column_places[unsigned(entries[b])]
            if column >= 0:
                hessian[unsigned(row), unsigned(column)] += sign * gram[a, b]


@compiled
def _add_product(
    design: Design, amounts: Matrix, V: Matrix, changes: Vector, product: Matrix
) -> None:
    width = len(V)
    for i in range(len(amounts)):
        total, members = 0.0, 0
        for k in range(width):
            if amounts[i, k] != 0:
                changes[k] = row_dot(design, i, V[k])
                total, members = total + changes[k], members + 1
        if members == 0:
            continue
        mean = total / members if width > 1 else 0.0
        for k in range(width):
            if amounts[i, k] != 0:
                amount = amounts[i, k] * (changes[k] - mean)
                add_row(design, i, amount, product[k])
                product[k, -1] += amount * design.bias
