"""The choice of a `Plan`, from a QP's sizes, the cost of an entry, and the memory allowed.

Every choice among methods is made here. None depends on the threads, so no model does.
Costs are in nanoseconds, and only their ratios matter.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Indices, order_of, spans
from dualgap.core.run import OutOfTimeError, Run
from dualgap.kernels.backends.table import READING, TableOperator
from dualgap.kernels.loops.panels import WIDE, panel_size
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.rounding import FLOAT32_UNIT
from dualgap.kernels.shortcuts import find_shortcut
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.plan import (
    FLOAT32,
    FLOAT64,
    LARGEST_BLOCK,
    Method,
    Plan,
    Sizes,
    Stage,
    Storage,
)
from dualgap.solvers.kernel.subproblem.bits import INDEX
from dualgap.solvers.kernel.subproblem.blocks import MOST_FREE

_WRITING = 1.6  # to store an entry and its mirror image in new memory
_NEW_PAGES = 3.0  # for the system to clear the place of an entry
_CACHED_BYTES = 2**25  # a larger table is read from main memory, and written to new pages
_EXPENSIVE = 1.2  # an entry that costs more is worth keeping between blocks
_ROUND_TRIPS = 1.5e6  # the interpreter's time in a decomposition
_CALLS = 10  # the fewest that a decomposition makes to its operator
_BATCH = 8e5  # the least work that repays a batch of its own
_MOST_AT_ONCE = 16  # batches that are sure of a share of the memory
_TABLE_SHARE = 0.75  # of the memory; the rest is for solving
_BAND = 1000  # the fewest rows in a band of classes, and it has at least four classes if they fit
# Float32 serves while its noise in an output, about `unit·C·√n`, is below these. One block has no
# cheap way to notice that noise, and little to gain, unless a table's exact products correct it.
_NOISE_IN_DECOMPOSITION, _NOISE_IN_ONE_BLOCK = 1e-2, 1e-4


class _Demand(NamedTuple):
    """Some subproblems, and a guess at the kernel entries that they need."""

    subproblems: Indices
    largest: int  # variables
    most_vectors: float
    products: float  # Σ rows × support vectors
    vector_squares: float  # Σ support vectors²
    squares: float  # Σ rows²


class _Option(NamedTuple):
    """A way to meet a demand, and its cost."""

    cost: float
    stage: Stage


class _Stored(KernelOperator):
    """What the matrix will cost once it is in a table."""

    cost, is_stored = READING, True

    def row_cost(self, length: int) -> float:
        return READING


_STORED = _Stored()


def make_plan(qp: DualQP, operator: KernelOperator, memory: float, run: Run) -> Plan:
    """Return the plan that should be quickest, with `memory` bytes for kernel values."""
    everyone, size = np.arange(qp.n_subproblems), max(qp.sizes.tolist())
    if len(qp.start) * size * (operator.row_cost(size) + 1) < _BATCH:  # too small to weigh
        row_bytes = _row_bytes(size, operator.n_features, memory)
        stage = Stage([everyone], Method.DIRECT, Storage.NONE, FLOAT64, Sizes(size), 1, row_bytes)
        return Plan([stage])
    is_small = qp.sizes <= LARGEST_BLOCK
    groups = [everyone] if is_small.all() else [everyone[~is_small], everyone[is_small]]
    demands = [_demand(qp, operator, group) for group in groups if len(group)]
    options = [_best_option(qp, demand, operator, memory) for demand in demands]
    whole = 8 * operator.size**2
    if not operator.is_stored and whole <= _TABLE_SHARE * memory:
        entries = 0 if TableOperator in operator.derived else operator.size**2 / 2
        writing = entries * (operator.cost + _WRITING)
        if writing < sum(option.cost for option in options):
            stored = [_best_option(qp, demand, _STORED, memory - whole) for demand in demands]
            if writing + sum(each.cost for each in stored) < sum(each.cost for each in options):
                return Plan([option.stage for option in stored], tabulates=True)
    shortcut = None
    if demands[0].largest > LARGEST_BLOCK:
        with suppress(OutOfTimeError):
            shortcut = find_shortcut(operator, demands[0].products, run)
    return Plan([option.stage for option in options], shortcut=shortcut)


def table_pays(operator: KernelOperator, subproblems: int, rows: float, memory: float) -> bool:
    """Tell whether so many `subproblems`, of so many `rows`, repay computing the whole matrix."""
    whole = 8 * operator.size**2
    if operator.is_stored or whole > _TABLE_SHARE * memory:
        return False
    is_large = whole > _CACHED_BYTES
    saving = 2 * (operator.cost - READING * (1 + is_large / 2))  # for the solver, and the proof
    writing = (operator.cost + _WRITING) / 2 + _NEW_PAGES * is_large
    return subproblems * rows * _guess_vectors(rows) * saving > operator.size**2 * writing


def _guess_vectors(rows: Any) -> Any:
    return np.minimum(np.maximum(5 * np.sqrt(rows), rows / 8), 0.7 * rows)


def _demand(qp: DualQP, operator: KernelOperator, subproblems: Indices) -> _Demand:
    sizes, regresses = qp.sizes[subproblems], qp.formulation.regresses
    rows = sizes / 2 if regresses else sizes.astype(np.float64)
    # Most rows become support vectors in text, in a regression, and at a large nu.
    is_text = operator.is_sparse and operator.n_features > WIDE
    if is_text or regresses or 3 * np.count_nonzero(qp.start) > len(qp.start):
        vectors = 0.7 * rows
    else:
        vectors = _guess_vectors(rows)
    largest = int(np.maximum.reduce(sizes))
    sums = rows.dot(vectors), vectors.dot(vectors), rows.dot(rows)
    return _Demand(subproblems, largest, np.maximum.reduce(vectors), *sums)


def _best_option(qp: DualQP, demand: _Demand, operator: KernelOperator, memory: float) -> _Option:
    # Stored rows are cheap, so that one block pays up to the largest size that SMO takes.
    is_small = demand.largest <= (INDEX if operator.is_stored else LARGEST_BLOCK)
    options = []
    if is_small and operator.row_cost(demand.largest) < math.inf:
        options.append(_direct(qp, demand, operator, memory))
        if options[0].cost < _ROUND_TRIPS / 4 or operator.is_stored:
            return options[0]
    has_pairs = is_small and len(demand.subproblems) > 1
    if has_pairs and (banded := _banded(qp, demand, operator, memory)):
        options.append(banded)
    return min([*options, _decomposed(qp, demand, operator, memory)], key=lambda each: each.cost)


def _direct(qp: DualQP, demand: _Demand, operator: KernelOperator, memory: float) -> _Option:
    """Give each subproblem one block, in batches that are each worth a thread, and soon over."""
    subproblems, size = demand.subproblems, demand.largest
    entry = operator.row_cost(size) + (0 if operator.is_linear else operator.cost)
    work = demand.products * (entry + 1) + 100 * math.sqrt(demand.squares)
    count = max(min(2 ** int(math.log2(max(work / _BATCH, 1))), 4 * _MOST_AT_ONCE), int(work / 1e8))
    batches = [subproblems[span] for span in spans(len(subproblems), -(-len(subproblems) // count))]
    # Float32 takes a second pass, in float64, whose overhead a tiny problem does not repay.
    most_noise = _NOISE_IN_DECOMPOSITION if operator.is_stored else _NOISE_IN_ONE_BLOCK
    is_float32 = work > _BATCH and _noise(qp, operator, size) <= most_noise
    row_bytes = _row_bytes(size, operator.n_features, memory / min(len(batches), _MOST_AT_ONCE))
    at_once, dtype = max(int(memory // row_bytes), 1), FLOAT32 if is_float32 else FLOAT64
    stage = Stage(batches, Method.DIRECT, Storage.NONE, dtype, Sizes(size), at_once, row_bytes)
    return _Option(_cost(demand, operator, dtype, demand.products * entry), stage)


def _banded(qp: DualQP, demand: _Demand, operator: KernelOperator, memory: float) -> _Option | None:
    """Cut the classes into bands, and give a batch and its table to each two bands, if they fit."""
    counts = np.bincount(qp.labels)
    largest, side = int(counts.max()), math.isqrt(int(_TABLE_SHARE * memory / 8))
    if 2 * largest > side:
        return None
    width = min(max(_BAND, 4 * largest), side // 4 - largest)
    bands = counts.cumsum() // width if width > largest else np.arange(len(counts))
    keys = bands[qp.label_pairs()[demand.subproblems]] @ [bands[-1] + 1, 1]
    order = order_of(keys)
    batches = np.split(demand.subproblems[order], np.flatnonzero(np.diff(keys[order])) + 1)
    batches.sort(key=len, reverse=True)
    table = 8 * min(2 * int(np.bincount(bands, counts).max()), len(qp.labels)) ** 2
    row_bytes = _row_bytes(demand.largest, 0, min(table, memory - table))
    at_once, sizes = max(int(memory // (table + row_bytes)), 1), Sizes(demand.largest)
    entries = (counts.sum() ** 2 + bands[-1] * (counts @ counts)) / 2
    # After float32, each subproblem's proof would be a call of its own.
    is_safe = _noise(qp, operator, demand.largest) <= _NOISE_IN_ONE_BLOCK and not operator.overhead
    cost, dtype = min(
        (_cost(demand, operator, dtype, entries * (operator.cost + _WRITING)), dtype)
        for dtype in (FLOAT64, FLOAT32)[: 1 + is_safe]
    )
    stage = Stage(batches, Method.DIRECT, Storage.TABLE, dtype, sizes, at_once, row_bytes, table)
    return _Option(cost + 2 * READING * demand.products, stage)


def _decomposed(qp: DualQP, demand: _Demand, operator: KernelOperator, memory: float) -> _Option:
    """Give each subproblem a batch, the largest first."""
    subproblems, size = demand.subproblems, demand.largest
    batches = list(subproblems[np.argsort(-qp.sizes[subproblems], kind="stable"), None])
    is_float32 = not operator.is_linear and _noise(qp, operator, size) <= _NOISE_IN_DECOMPOSITION
    dtype, rows = FLOAT32 if is_float32 else FLOAT64, size // (1 + qp.formulation.regresses)
    is_expensive = operator.cost * dtype.itemsize / 8 > _EXPENSIVE and not operator.is_linear
    is_cached = is_expensive or operator.row_cost(LARGEST_BLOCK) == math.inf
    # A cache would like the columns of the support vectors, or else the square of a few blocks.
    columns = min(rows, 1.5 * demand.most_vectors) * rows * dtype.itemsize
    square = min(rows, 2 * LARGEST_BLOCK) ** 2 * dtype.itemsize
    wish = (columns if is_expensive else square * is_cached) + min(size / 3, LARGEST_BLOCK) ** 2 * 8
    at_once = max(min(int(memory / wish), len(batches), _MOST_AT_ONCE), 1)
    share = memory / at_once
    block = min(size, LARGEST_BLOCK)
    if is_cached:
        row_bytes = _row_bytes(block, 0, share / 8)
        cache = int(min(share - row_bytes, rows**2 * 8 if is_expensive else 2 * square))
        cache = max(cache, 8 * 64**2)
        block = min(size, math.isqrt(cache // dtype.itemsize), INDEX if is_expensive else block)
    else:
        row_bytes, cache = _row_bytes(block, operator.n_features, share), 0
    is_greedy = is_expensive and cache >= columns
    method, sizes = Method.GREEDY if is_greedy else Method.SWEEP, Sizes(block, is_frugal=is_greedy)
    storage = Storage.CACHE if cache else Storage.NONE
    stage = Stage(batches, method, storage, dtype, sizes, at_once, row_bytes, cache)
    if operator.is_linear:  # its products are nearly free, which leaves the blocks' tables
        entries = 0 if size > LARGEST_BLOCK else 4 * demand.vector_squares
    else:
        entries = demand.products * (1.2 if is_greedy else 2)
    work = entries * (operator.cost + (_WRITING if is_greedy else 0))
    fixed = (_ROUND_TRIPS + _CALLS * operator.overhead) * len(subproblems)
    return _Option(_cost(demand, operator, dtype, work) + fixed, stage)


def _cost(demand: _Demand, operator: KernelOperator, dtype: np.dtype, in_float64: float) -> float:
    """Return the cost of some work in `dtype`. Float32 halves it, but the proof adds a pass."""
    if dtype == FLOAT64:
        return in_float64
    proof = 0 if operator.is_linear else 0.6 * demand.vector_squares * operator.cost
    return in_float64 / 2 + proof


def _row_bytes(size: int, features: int, allowed: float) -> int:
    """Return room for a block's points, and if `allowed` for all its rows or a Newton step."""
    least, padded = 8 * panel_size(size, features + 4), size + 64
    wish = least + 8 * max(padded**2, 3 * min(padded, MOST_FREE) ** 2)
    return int(max(min(wish, allowed), least))


def _noise(qp: DualQP, operator: KernelOperator, size: int) -> float:
    """Return about the error that float32 would put in an output; infinite if it cannot serve."""
    if not operator.has_float32 or not 1e-10 < (largest := operator.diagonal.max()) < 1e10:
        return math.inf
    widest = max(np.maximum.reduce(qp.variables.high), -np.minimum.reduce(qp.variables.low))
    return FLOAT32_UNIT * widest * largest * math.sqrt(size)
