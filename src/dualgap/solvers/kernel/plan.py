"""How a `DualQP` will be solved, from its sizes, the cost of an entry, and the memory allowed.

Every choice among methods is made here. None depends on the threads, so no model does.
Costs are in nanoseconds, and only their ratios matter.
"""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices, order_of, spans
from dualgap.kernels.backends.table import READING, TableOperator
from dualgap.kernels.loops.panels import WIDE, panel_size
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.rounding import FLOAT32_UNIT
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.subproblem.blocks import MOST_FREE

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
LARGEST_BLOCK = 2560  # variables; in a larger one, SMO spends its time on rows that hardly matter

_WRITING = 1.5  # to store an entry and its mirror image in new memory
_EXPENSIVE = 2.0  # an entry that costs more is worth caching
_ROUND_TRIPS = 1.5e6  # the interpreter's time in a decomposition
_BATCH = 8e5  # the least work that repays a batch of its own
_MOST_AT_ONCE = 16  # batches that are sure of a share of the memory
_TABLE_SHARE = 0.75  # of the memory; the rest is for solving
_BAND = 700  # the fewest rows in a band of classes, and it has at least four classes if they fit
# Float32 serves while its noise in an output, about `unit·C·√n`, is below these. One block has no
# cheap way to notice that noise, and little to gain.
_NOISE_IN_DECOMPOSITION, _NOISE_IN_ONE_BLOCK = 1e-2, 1e-4


class Method(Enum):
    """How a subproblem is solved."""

    DIRECT = "as one block"
    SWEEP = "by a sweep, then working sets"
    GREEDY = "by working sets that grow"


class Storage(Enum):
    """What a batch keeps of the kernel matrix."""

    NONE = "no stored entries"
    TABLE = "a table of their classes"
    COLUMNS = "a cache of columns"


class Sizes(NamedTuple):
    """The sizes of a decomposition's working sets.

    Attributes
    ----------
    block : the most variables that are solved at once
    is_frugal : whether to bring in few new variables at a time, because each costs a column
    """

    block: int
    is_frugal: bool = False
    first_chunk: int = 1024

    @property
    def neighbourhood(self) -> int:
        """A block among more free variables than fit. Small ones stay in the CPU's cache."""
        return self.block // 2

    def newcomers(self, vectors: int) -> int:
        """Return the most violators to bring into a block, when there are so many `vectors`."""
        return max(128, vectors // 2) if self.is_frugal else 2**62

    def with_margin(self, active: int) -> int:
        """Return how many variables to solve for: the `active`, and some that may become so."""
        return int(1.3 * active) + min(128, self.block // 8)

    def pool(self, active: int) -> int:
        """Return how many variables a sweep keeps in play."""
        return active + min(64 + 4 * active, max(512, active // 6))

    def chunk(self, size: int, admitted: int, vectors: int, pool: int) -> int:
        """Return enough variables for about a pool's worth of support vectors.

        That at most doubles the rows seen, unless so few matter that a poor guess costs little.
        """
        rate = max(vectors, 1) / max(admitted, 1)
        most = max(admitted, min(10 * admitted, 200 / rate))
        count = max(self.first_chunk, int(min(most, max(1000, 0.7 * pool) / rate)))
        return count if admitted + 1.3 * count < size else size


class Stage(NamedTuple):
    """Batches of subproblems that are solved alike, `at_once` of them side by side.

    Attributes
    ----------
    row_bytes, table_bytes, storage_bytes : what a batch has for the rows of a block, for the table
        of a block (none if rows come straight from the operator), and for its `storage`
    """

    batches: list[Indices]
    method: Method
    storage: Storage
    dtype: np.dtype
    sizes: Sizes
    at_once: int
    row_bytes: int
    table_bytes: int = 0
    storage_bytes: int = 0

    def __str__(self) -> str:
        megabytes = (self.row_bytes + self.table_bytes + self.storage_bytes) / 2**20
        return (
            f"Subproblems: {sum(map(len, self.batches)):,}, each {self.method.value}, in "
            f"{self.dtype} with {self.storage.value}. Batches: {len(self.batches):,}, up to "
            f"{min(self.at_once, len(self.batches))} at once with {megabytes:,.1f} MB each. "
            f"Blocks: up to {self.sizes.block:,} variables."
        )


class Plan(NamedTuple):
    """The `stages`, in order. If it `tabulates`, they all read one table of the whole matrix."""

    stages: list[Stage]
    tabulates: bool = False

    def __str__(self) -> str:
        table = ["Compute the whole kernel matrix first."] * self.tabulates
        return "\n".join([*table, *map(str, self.stages)])


class _Demand(NamedTuple):
    """Some subproblems, and a guess at the kernel entries that they need."""

    subproblems: Indices
    largest: int  # variables
    products: float  # Σ rows × support vectors
    vector_squares: float  # Σ support vectors²
    squares: float  # Σ rows²


class _Matrix(NamedTuple):
    """What a stage has to know of its operator."""

    cost: float
    features: int  # of the points that single rows are computed from
    has_float32: bool = False
    is_cached: bool = False


def make_plan(qp: DualQP, operator: KernelOperator, memory: float) -> Plan:
    """Return the plan that should be quickest, with `memory` bytes for kernel values."""
    is_small, everyone = qp.sizes <= LARGEST_BLOCK, np.arange(qp.n_subproblems)
    groups = [everyone] if is_small.all() else [everyone[~is_small], everyone[is_small]]
    demands = [_demand(qp, operator, group) for group in groups if len(group)]
    whole = 8 * operator.size**2
    if not operator.is_stored and whole <= _TABLE_SHARE * memory:
        computing = sum(min(_by_rows(d, operator), _by_working_sets(d, operator)) for d in demands)
        reading = sum(_by_table(d, operator, 0) for d in demands)
        writing = (
            0 if TableOperator in operator.derived else whole / 16 * (operator.cost + _WRITING)
        )
        if writing + reading < computing:
            stored = _Matrix(READING, 0)
            return Plan([_stage(qp, d, stored, memory - whole) for d in demands], tabulates=True)
    return Plan([_untabulated_stage(qp, demand, operator, memory) for demand in demands])


def table_pays(operator: KernelOperator, rows: int, fits: int, memory: float) -> bool:
    """Tell whether so many `fits`, each to so many `rows`, repay computing the whole matrix."""
    if isinstance(operator, TableOperator) or 8 * operator.size**2 > _TABLE_SHARE * memory:
        return False
    products = fits * rows * min(0.7 * rows, 10 * math.sqrt(rows))
    saving = 2 * (operator.cost - READING)  # an entry serves the solver, and then the certificate
    return products * saving > operator.size**2 / 2 * (operator.cost + _WRITING)


def _demand(qp: DualQP, operator: KernelOperator, subproblems: Indices) -> _Demand:
    sizes, regresses = qp.sizes[subproblems], qp.formulation.regresses
    rows = sizes / 2 if regresses else sizes.astype(np.float64)
    # Most rows become support vectors in text, in a regression, and at a large nu.
    is_text = operator.is_sparse and operator.n_features > WIDE
    if is_text or regresses or 3 * np.count_nonzero(qp.start) > len(qp.start):
        vectors = 0.7 * rows
    else:
        vectors = np.minimum(5 * np.sqrt(rows), 0.7 * rows)
    largest = int(np.maximum.reduce(sizes))
    return _Demand(subproblems, largest, rows.dot(vectors), vectors.dot(vectors), rows.dot(rows))


def _by_rows(demand: _Demand, operator: KernelOperator) -> float:
    """Return the cost of one block a subproblem, whose rows are computed as they are needed."""
    if demand.largest > LARGEST_BLOCK:
        return math.inf
    per_entry = operator.row_cost(demand.largest) + (0 if operator.is_linear else operator.cost)
    return demand.products * per_entry * (0.7 if operator.has_float32 else 1)


def _by_table(demand: _Demand, operator: KernelOperator, entries: float) -> float:
    """Return the cost of tabulating so many `entries`, and of solving from that table."""
    interpreter = _ROUND_TRIPS * len(demand.subproblems) * (demand.largest > LARGEST_BLOCK)
    return entries * (operator.cost + _WRITING) + 2 * READING * demand.products + interpreter


def _by_working_sets(demand: _Demand, operator: KernelOperator) -> float:
    if operator.is_linear:  # its products are nearly free, which leaves the blocks' tables
        entries = 0 if demand.largest > LARGEST_BLOCK else 4 * demand.vector_squares
    elif operator.has_float32:
        entries = 0.8 * demand.products + demand.vector_squares / 2
    else:
        entries = 1.6 * demand.products
    return entries * operator.cost + _ROUND_TRIPS * len(demand.subproblems)


def _untabulated_stage(
    qp: DualQP, demand: _Demand, operator: KernelOperator, memory: float
) -> Stage:
    by_rows, by_working_sets = _by_rows(demand, operator), _by_working_sets(demand, operator)
    is_stored = operator.is_stored
    if len(demand.subproblems) > 1 and demand.largest <= LARGEST_BLOCK and not is_stored:
        by_bands = _by_table(demand, operator, 0.3 * demand.squares)
        if by_bands < min(by_rows, by_working_sets) and (stage := _banded(qp, demand, memory)):
            return stage
    is_expensive = operator.cost > _EXPENSIVE * (2 if operator.has_float32 else 1)
    matrix = _Matrix(
        operator.cost,
        operator.n_features,
        operator.has_float32,
        is_cached=is_expensive and not operator.is_linear,
    )
    if by_rows <= by_working_sets or (is_stored and by_rows < math.inf):
        return _direct(qp, demand, matrix, memory)
    has_rows = operator.row_cost(LARGEST_BLOCK) < math.inf and not matrix.is_cached
    return _decomposed(qp, demand, matrix, has_rows, memory)


def _stage(qp: DualQP, demand: _Demand, stored: _Matrix, memory: float) -> Stage:
    if demand.largest <= LARGEST_BLOCK:
        return _direct(qp, demand, stored, memory)
    return _decomposed(qp, demand, stored, True, memory)


def _direct(qp: DualQP, demand: _Demand, matrix: _Matrix, memory: float) -> Stage:
    """Return a stage of batches that are each worth a thread, and over in a moment."""
    subproblems, size = demand.subproblems, demand.largest
    cost = demand.products * (2 * matrix.cost + 1) + 100 * math.sqrt(demand.squares)
    count = max(min(2 ** int(math.log2(max(cost / _BATCH, 1))), 4 * _MOST_AT_ONCE), int(cost / 1e8))
    batches = [subproblems[span] for span in spans(len(subproblems), -(-len(subproblems) // count))]
    # Float32 takes a second pass, in float64, whose overhead a tiny problem does not repay.
    gains = matrix.has_float32 and cost > _BATCH / 2
    dtype = FLOAT32 if gains and _noise(qp, size) <= _NOISE_IN_ONE_BLOCK else FLOAT64
    row_bytes = _row_bytes(size, matrix.features, memory / min(len(batches), _MOST_AT_ONCE))
    at_once = max(int(memory // row_bytes), 1)
    return Stage(batches, Method.DIRECT, Storage.NONE, dtype, Sizes(size), at_once, row_bytes)


def _banded(qp: DualQP, demand: _Demand, memory: float) -> Stage | None:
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
    table = 8 * min(2 * int(np.bincount(bands, counts).max()), len(qp.labels)) ** 2
    row_bytes = _row_bytes(demand.largest, 0, min(table, memory - table))
    at_once, sizes = max(int(memory // (table + row_bytes)), 1), Sizes(demand.largest)
    return Stage(
        batches, Method.DIRECT, Storage.TABLE, FLOAT64, sizes, at_once, row_bytes, 0, table
    )


def _decomposed(
    qp: DualQP, demand: _Demand, matrix: _Matrix, has_rows: bool, memory: float
) -> Stage:
    """Return a stage in which each subproblem is a batch, the largest first."""
    subproblems, size = demand.subproblems, demand.largest
    batches = list(subproblems[np.argsort(-qp.sizes[subproblems], kind="stable"), None])
    is_safe = matrix.has_float32 and _noise(qp, size) <= _NOISE_IN_DECOMPOSITION
    dtype, rows = FLOAT32 if is_safe else FLOAT64, size // 2 if qp.formulation.regresses else size
    wish = 2 * min(size / 3, LARGEST_BLOCK) ** 2 + matrix.is_cached * rows**2 / 2
    at_once = max(min(int(memory / (wish * dtype.itemsize)), len(batches), _MOST_AT_ONCE), 1)
    share = memory / at_once
    for_blocks = share / 4 if matrix.is_cached else share
    block = max(min(math.isqrt(int(for_blocks / 2 / dtype.itemsize)), LARGEST_BLOCK, size), 64)
    table_bytes = 0 if has_rows else block**2 * dtype.itemsize
    row_bytes = _row_bytes(block, matrix.features if has_rows else 0, for_blocks - table_bytes)
    cache = max(min(int(share - row_bytes - table_bytes), 8 * rows**2), 0) * matrix.is_cached
    # With room for the columns of a quarter of the rows, each entry is probably computed once.
    is_greedy = cache >= rows**2 / 4 * dtype.itemsize
    return Stage(
        batches,
        Method.GREEDY if is_greedy else Method.SWEEP,
        Storage.COLUMNS if cache else Storage.NONE,
        dtype,
        Sizes(block, is_frugal=is_greedy),
        at_once,
        row_bytes,
        table_bytes,
        cache,
    )


def _row_bytes(size: int, features: int, allowed: float) -> int:
    """Return room for a block's points, and if `allowed` for all its rows or a Newton step."""
    least, padded = 8 * panel_size(size, features + 4), size + 64
    wish = least + 8 * max(padded**2, 3 * min(padded, MOST_FREE) ** 2)
    return int(max(min(wish, allowed), least))


def _noise(qp: DualQP, size: int) -> float:
    widest = max(np.maximum.reduce(qp.variables.high), -np.minimum.reduce(qp.variables.low))
    return FLOAT32_UNIT * widest * math.sqrt(size)
