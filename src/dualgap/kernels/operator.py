"""The kernel matrix as an operator: all that the problems and the solver know of a kernel."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.lazy import lazy
from dualgap.core.rows import RowMatrix
from dualgap.core.run import Run
from dualgap.kernels.functions import Formula
from dualgap.kernels.loops.source import Source
from dualgap.kernels.request import Placement, Request
from dualgap.kernels.rounding import UNDERFLOW

Result = TypeVar("Result")

_TASK = 1.5e5  # nanoseconds of work that repay waking a thread
_PIECE = 2e7  # nanoseconds between looks at the clock and for Ctrl-C
_FIXED_TASKS = 32
_MIRRORING = 1.0  # nanoseconds; a cheaper entry is sooner computed twice than mirrored
_TILE_SIDE = 2048
_FACTS = (
    "size",
    "dtype",
    "cost",
    "diagonal",
    "error_scales",
    "has_relative_errors",
    "cutoff",
    "is_exact",
    "uses_symmetry",
)


class KernelBlock(NamedTuple):
    """Part of the matrix for compiled code: row `i` of the block is `places[i]` in `source`."""

    source: Source
    places: Indices


class KernelOperator:
    """The matrix `K[i, j] = kernel(X[i], X[j])`, which is never formed unless that is asked for.

    A back end needs `entries`, `diagonal` and `error_scales`. The other methods then work by
    tiles, and it overrides those that it can do sooner.

    Attributes
    ----------
    size : the number of rows
    dtype : the precision of the entries
    cost : about the nanoseconds that an entry takes, among many
    overhead : about the nanoseconds that a call takes besides, on another device or machine
    error_scales, has_relative_errors : see `rounding`
    cutoff : entries below this may be left out of products
    """

    size: int
    dtype: np.dtype = np.dtype(np.float64)
    cost: float
    diagonal: Floats
    error_scales: Floats
    overhead = 0.0
    n_features = 0
    cutoff = 0.0
    has_float32 = False
    has_relative_errors = False
    is_linear = False
    is_sparse = False
    is_stored = False
    uses_symmetry = False

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        """Return `K[rows, columns]`."""
        raise NotImplementedError

    def against(self, X: Rows) -> Floats:
        """Return the kernel between the new rows `X` and this operator's."""
        raise NotImplementedError

    def matvec(self, request: Request, weights: Floats, run: Run) -> tuple[Floats, Floats]:
        """Return `K[rows, columns] @ weights` for each segment, and a bound on each error."""
        sizes = abs(weights) * self.error_scales[request.columns]
        if self.has_relative_errors:
            values, errors = self.products(request, np.array([weights, sizes]), run)
            errors += UNDERFLOW * (request.totals(sizes) + 1)
        else:
            values, errors = self.products(request, weights[None], run)[0], request.totals(sizes)
        errors = errors * self.error_scales[request.rows]
        return values, errors + self.cutoff * request.totals(
            abs(weights)
        ) if self.cutoff else errors

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        """Return `weights @ K[rows, columns].T` for each segment, as outputs × rows in float64."""
        rows, columns, row_bounds, column_bounds, _ = request
        sums = np.zeros((len(weights), len(rows)))

        def add_tiles(pieces: Iterator[range]) -> None:
            for piece in pieces:
                ends = row_bounds.clip(piece.start, piece.stop)
                for segment in np.flatnonzero(ends[1:] > ends[:-1]):
                    own = slice(*ends[segment : segment + 2])
                    start, end = column_bounds[segment : segment + 2]
                    for first in range(start, end, _TILE_SIDE):
                        span = slice(first, min(first + _TILE_SIDE, end))
                        sums[:, own] += weights[:, span] @ self.entries(rows[own], columns[span]).T

        share(add_tiles, len(rows), request.entries * self.cost, run, is_fixed=True)
        return sums

    def expand(self, X: Rows, weights: Floats, bounds: Indices) -> Floats:
        """Return `Σ weight·k(x, row)` over each run of rows, as outputs × runs × new rows `X`."""
        entries = self.against(X).T
        runs = map(slice, bounds[:-1], bounds[1:])
        return np.stack([weights[:, own] @ entries[own] for own in runs], axis=1)

    def write(self, table: Floats, placement: Placement, run: Run) -> None:
        """Write some entries into `table`, which has this operator's `dtype`."""
        rows, columns, top, left, mirror = placement

        def write_tiles(pieces: Iterator[range]) -> None:
            for piece in pieces:
                own = slice(left + piece.start, left + piece.stop)
                height = piece.stop if mirror and top == left else len(rows)
                for span in spans(height, _TILE_SIDE):
                    tile = self.entries(rows[span], columns[piece.start : piece.stop])
                    table[top + span.start : top + span.stop, own] = tile
                    if mirror:
                        table[own, top + span.start : top + span.stop] = tile.T

        share(write_tiles, len(columns), len(rows) * len(columns) * self.cost, run, is_fixed=True)

    def write_square(self, table: Floats, rows: Indices, first: int, run: Run) -> None:
        """Write `K[rows, rows]` on the diagonal of `table`, from its row `first` on."""
        self.write(table, Placement(rows, rows, first, first, self.cost > _MIRRORING), run)

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        """Return `K[rows, rows]` for compiled code, which gets each row when it needs it."""
        raise NotImplementedError

    def row_cost(self, length: int) -> float:
        """Return `cost` within a `block` of this `length`; infinite if that needs a cache."""
        return np.inf

    def prepared(self, dtype: np.dtype, run: Run) -> "KernelOperator":
        """Return the same matrix, ready for many products. It is in float32 if it `has_float32`."""
        return self

    @lazy
    def is_exact(self) -> bool:
        """Whether its products are as accurate as float64 allows."""
        return self.dtype == np.float64

    def focus(self, rows: Indices, run: Run) -> None:
        """Hear that the next blocks and products will be among these `rows`."""

    def radius(self, rows: Indices) -> float:
        """Return half the largest distance between `rows` in feature space, to within a half."""
        farthest, distance = rows[:1], 0.0
        for _ in range(2):
            products = self.products(Request.of(rows, farthest), np.ones((1, 1)), Run())[0]
            distances = self.diagonal[rows] + self.diagonal[farthest] - 2 * products
            farthest, distance = rows[[distances.argmax()]], distances.max()
        return float(np.sqrt(max(distance, 0))) / 2

    @lazy
    def derived(self) -> dict[object, Any]:
        """The other forms of this matrix that have been made, so that later fits find them."""
        return {}


class Wrapper(KernelOperator):
    """The matrix of another `operator`, some of whose work a subclass does in a quicker way."""

    def __init__(self, operator: KernelOperator) -> None:
        self.operator = operator
        for name in _FACTS:
            setattr(self, name, getattr(operator, name))

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        return self.operator.entries(rows, columns)

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        return self.operator.products(request, weights, run)

    def write(self, table: Floats, placement: Placement, run: Run) -> None:
        self.operator.write(table, placement, run)

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        return self.operator.block(rows, run)


def share(
    task: Callable[[Iterator[range]], Result],
    length: int,
    nanoseconds: float,
    run: Run,
    is_fixed: bool = False,
) -> list[Result]:
    """Deal `range(length)` in pieces to some calls of `task`, which idle threads help with.

    Where the result depends on the cuts, make them `is_fixed`: then it does not on the threads.
    """
    if nanoseconds < 2 * _TASK:
        return [task(iter([range(length)] if length else []))]
    count = int(min(nanoseconds / _TASK, _FIXED_TASKS if is_fixed else 8 * run.threads - 7))
    step = 64 * int(np.ceil(length / 64 / max(count, nanoseconds / _PIECE)))  # whole strips
    starts = range(0, length, step)[::-1]  # in a triangle, the last pieces are the longest
    tasks, pending = min(count if is_fixed else run.threads, len(starts)), iter(starts)

    def pieces(turn: int) -> Iterator[range]:
        for start in starts[turn::tasks] if is_fixed else pending:
            run.check_deadline()
            yield range(start, min(start + step, length))

    return run.map(lambda turn: task(pieces(turn)), range(tasks))


def square_in(memory: Floats, side: int, dtype: np.dtype) -> Floats:
    """Return a square table at the start of `memory`."""
    return memory.view(dtype)[: side * side].reshape(side, side)


def table_source(table: Floats) -> Source:
    """Return the source that looks its entries up in `table`."""
    return Source(
        Formula(), RowMatrix.of(table), np.zeros(max(table.shape), table.dtype), table_factor=1.0
    )
