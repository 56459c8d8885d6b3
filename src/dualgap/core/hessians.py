"""The Hessian, in the weights, of a sum of squares of the rows' scores.

With `amounts` as rows × width, each row adds `½ Σ amount · score²`. Where there are several scores,
a row's amounts are equal or 0, and the mean of the scores that count is removed first.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexMatrix, IndexVector, Mask, Matrix, Vector
from dualgap.core.compiled import compiled, leaf
from dualgap.core.design import Design, add_row, row_dot
from dualgap.core.gram import PANEL, add_gram
from dualgap.core.rows import extent, prefetch, unsigned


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


def separate_hessian(design: Design, amounts: Floats, chosen: Mask) -> Floats:
    """Return the Hessian of one score. Its amounts may have either sign."""
    amounts, entries = amounts[:, 0], chosen[0].nonzero()[0]
    scratch = _Scratch.of(design, len(entries))

    def gram_of(rows: IndexVector) -> Floats:
        gram = np.empty((len(entries), len(entries)))
        _gram(design, _Terms(rows, abs(amounts[rows]), entries), scratch, gram)
        return gram

    hessian, negative = gram_of((amounts > 0).nonzero()[0]), (amounts < 0).nonzero()[0]
    if len(negative):
        hessian -= gram_of(negative)
    return hessian


def joint_hessian(design: Design, amounts: Floats, chosen: Mask) -> Floats:
    """Return the Hessian of several scores."""
    size, most = int(chosen.sum()), int(chosen.any(axis=0).sum())
    places = np.full(chosen.shape, -1, np.int64)
    places[chosen] = np.arange(size)
    pair = _Terms(np.empty(len(amounts), np.int64), np.empty(len(amounts)), np.empty(most + 1, int))
    shares, candidates = np.empty(len(amounts)), np.empty(len(amounts), np.int64)
    hessian, gram = np.zeros((size, size)), np.empty((most, most))
    scratch = _Scratch.of(design, most)
    _add_class_pairs(design, amounts, places, shares, candidates, pair, scratch, gram, hessian)
    return hessian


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
                pair.rows[count], pair.amounts[count] = row, amounts[row, second] * shares[row]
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
