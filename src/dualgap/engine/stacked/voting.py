"""The class that beats all others, found from 2(k − 1) of the k(k − 1) / 2 pairs' values."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import (
    Floats,
    IndexMatrix,
    IndexVector,
    Indices,
    Matrix,
    UInt32Vector,
    Vector,
)
from dualgap.core.compiled import compiled, inlined
from dualgap.core.rows import signed, unsigned
from dualgap.core.run import Run
from dualgap.engine.stacked.stacks import Cells, Functions
from dualgap.kernels.loops.panels import NO_SLOTS, compute_row, load_panel, panel_size
from dualgap.kernels.loops.source import Source


class _Pairs(NamedTuple):
    """Pair `p` has the terms from `bounds[p]` up to `bounds[p + 1]`.

    Attributes
    ----------
    terms : each one's place among the `vectors`
    weights, intercepts : have a row for each `C`
    """

    vectors: IndexVector
    terms: IndexVector
    bounds: IndexVector
    weights: Matrix
    intercepts: Matrix
    classes: int


def undefeated(functions: Functions, classes: int, cells: Cells, run: Run) -> Indices:
    """Return for each `C` and cell the class that wins all its pairs, or else −1.

    The kernel matrix must be stored.
    """
    source, places = functions.operator.block(np.arange(functions.operator.size), run)
    rows, bounds, beta = functions.terms()
    is_vector = np.bincount(places[rows], minlength=1) > 0
    vectors, terms = np.flatnonzero(is_vector), (is_vector.cumsum() - 1)[places[rows]]
    intercepts = functions.intercepts.reshape(len(beta), -1)
    pairs = _Pairs(vectors, terms, bounds, beta, intercepts, classes)
    winners = np.empty((len(beta), len(cells.rows)), np.int64)
    memory = np.empty(2 * panel_size(len(vectors), 0))
    _knock_out(source, pairs, cells.fits, places[cells.rows], winners, memory, NO_SLOTS)
    return winners


@compiled
def _knock_out(
    table: Source,
    pairs: _Pairs,
    fits: IndexVector,
    rows: IndexVector,
    winners: IndexMatrix,
    memory: Vector,
    no_slots: UInt32Vector,
) -> None:
    panel = load_panel(table, pairs.vectors, memory, no_slots)
    for cell in range(len(rows)):
        compute_row(table, rows[cell], panel, panel.rest)
        for step in range(len(winners)):
            champion, is_undefeated = signed(0), True
            for other in range(1, pairs.classes):
                lead = _value(pairs, step, fits[cell], champion, other, panel.rest)
                if not lead > 0:
                    champion, is_undefeated = other, lead < 0
            for other in range(champion):  # it has met only the later classes
                is_undefeated &= _value(pairs, step, fits[cell], other, champion, panel.rest) < 0
            winners[step, cell] = champion if is_undefeated else -1


@inlined
def _value(pairs: _Pairs, step: int, fit: int, first: int, second: int, entries: Floats) -> float:
    classes, weights = pairs.classes, pairs.weights[step]
    pair = (fit * classes * (classes - 1) + first * (2 * classes - first - 3)) // 2 + second - 1
    value = pairs.intercepts[step, pair]
    for k in range(unsigned(pairs.bounds[pair]), unsigned(pairs.bounds[pair + 1])):
        value += weights[k] * entries[unsigned(pairs.terms[k])]
    return value
