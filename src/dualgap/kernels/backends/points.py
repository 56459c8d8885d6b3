"""A kernel that is a formula in the inner products of dense or sparse points."""

from collections.abc import Iterator

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.kernels.backends.encoding import Points, entry_cost
from dualgap.kernels.functions import GAUSSIAN, PLAIN, KernelOverflowError
from dualgap.kernels.loops.panels import NO_SLOTS, WIDE, panel_size
from dualgap.kernels.loops.products import add_linear_products
from dualgap.kernels.loops.registers import STRIP_BYTES
from dualgap.kernels.loops.source import Source
from dualgap.kernels.loops.tiles import SPARE_STRIPS, Scratch, add_products, write_entries
from dualgap.kernels.operator import KernelBlock, KernelOperator, share
from dualgap.kernels.request import Placement, Request
from dualgap.kernels.rounding import Rounding

_L1_BYTES, _L2_BYTES = 2**15, 2**20
_MOST_STRIPS = 24  # enough work for each streamed row to hide the fetching of the next
_ALONE = Run()


class PointsOperator(KernelOperator):
    """The matrix of `points`, computed by `loops.tiles`.

    Until it is `prepared`, it holds no copy of the rows, and encodes those that each call needs.
    """

    uses_symmetry = True

    def __init__(self, points: Points, source: Source | None = None) -> None:
        self.points, self.source, self.size = points, source, len(points.norms)
        self.formula, self.is_sparse = points.encoding.formula, not points.encoding.is_dense
        self.is_linear = self.formula.kind == PLAIN
        self.is_dense_rbf = self.formula.kind == GAUSSIAN and isinstance(points.X, np.ndarray)
        self.has_float32 = self.is_linear or self.formula.kind == GAUSSIAN
        self.n_features = points.X.shape[1]
        if source is not None:
            self.dtype = source.norms.dtype
        self.has_relative_errors = self.dtype == np.float32 and not self.is_linear
        cost = entry_cost(points.encoding.terms, 0 if self.is_sparse else self.n_features)
        self.cost = cost * self.dtype.itemsize / 8

    @lazy
    def diagonal(self) -> Floats:
        """`K[i, i]`. Asking for it checks that the kernel does not overflow."""
        if self.formula.kind == GAUSSIAN:
            return np.ones(self.size)
        norms = self.points.norms
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = self.formula.apply(2 * norms, norms, norms)
        if not (norms.max() < 1e290 and abs(diagonal).max() < 1e290):
            raise KernelOverflowError
        return diagonal

    @lazy
    def rounding(self) -> Rounding:
        """The bound on the error of products."""
        return Rounding.of(self.formula, self.points.norms, self.points.chains, self.dtype)

    @lazy
    def error_scales(self) -> Floats:
        return self.rounding.scales(self.points.norms, self.points.chains)

    def prepared(self, dtype: np.dtype, run: Run) -> "PointsOperator":
        if self.source is not None and self.dtype == dtype:
            return self
        if dtype not in self.derived:
            self.derived[dtype] = PointsOperator(self.points, self.points.source(dtype, run))
        return self.derived[dtype]

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        left, rows = self._encoded(request.rows, run)
        right, columns = self._encoded(request.columns, run)
        request = Request(rows, columns, *request[2:])
        return self._products(left, right, request, weights, self._depth, run)

    def matvec_with(
        self, X: Rows, request: Request, weights: Floats, run: Run
    ) -> tuple[Floats, Floats]:
        """Do `matvec` in float64, where the request's columns are among the new rows `X`."""
        new, (left, rows) = self.measured(X), self._encoded(request.rows, run)
        sizes = abs(weights) * self.rounding.scales(new.norms, new.chains)[request.columns]
        right, encoded = new.source(self.dtype, run), request._replace(rows=rows)
        values = self._products(left, right, encoded, weights[None], self._depth, run)[0]
        return values, request.totals(sizes) * self.error_scales[request.rows]

    def expand(self, X: Rows, weights: Floats, bounds: Indices) -> Floats:
        return self.expand_points(self.measured(X), weights, bounds)

    def measured(self, X: Rows) -> Points:
        """Return the new rows `X` as points like this operator's."""
        return Points.of(X, self.points.encoding, _ALONE)

    def expand_points(
        self, new: Points, weights: Floats, bounds: Indices, chosen: Indices | None = None
    ) -> Floats:
        """Do `expand` for rows that have been measured, perhaps with only `chosen` columns."""
        (right, columns), count = self._encoded(self._everyone, _ALONE), len(new.norms)
        places = np.arange(count * (len(bounds) - 1) + 1)
        if chosen is not None:
            columns, weights, bounds = chosen, weights[:, chosen], chosen.searchsorted(bounds)
        request = Request(places[:-1] % count, columns, places[::count].copy(), bounds)
        left = new.source(self.dtype, _ALONE)
        sums = self._products(left, right, request, weights, _panel_depth(new), _ALONE)
        return sums.reshape(len(weights), -1, count)

    def against(self, X: Rows) -> Floats:
        left = self.measured(X).source(self.dtype, _ALONE)
        right, columns = self._encoded(self._everyone, _ALONE)
        table = np.empty((X.shape[0], self.size), self.dtype)
        self._write(left, right, Placement(np.arange(len(table)), columns), table, _ALONE)
        return table

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        table = np.empty((len(rows), len(columns)), self.dtype)
        self.write(table, Placement(rows, columns), _ALONE)
        return table

    def write(self, table: Floats, placement: Placement, run: Run) -> None:
        left, rows = self._encoded(placement.rows, run)
        right, columns = self._encoded(placement.columns, run)
        self._write(left, right, Placement(rows, columns, *placement[2:]), table, run)

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        return KernelBlock(*self._encoded(rows, run))

    def row_cost(self, length: int) -> float:
        """Allow single rows only if the block's points, which each reads, stay in the L2 cache."""
        if self.n_features > WIDE or 4 * length * self.n_features > 1.5 * _L2_BYTES:
            return np.inf
        return self.cost * (1.2 if self.is_sparse else 1.5 + self.n_features / 256)

    def _encoded(self, rows: Indices, run: Run) -> tuple[Source, Indices]:
        """Return a source that has `rows`, and their places in it."""
        if self.source is not None:
            return self.source, rows
        if 2 * len(rows) > self.size or self.dtype in self.derived:
            return self.prepared(self.dtype, run)._encoded(rows, run)
        return self.points.source(self.dtype, run, rows), np.arange(len(rows))

    def _products(
        self, left: Source, right: Source, request: Request, weights: Floats, depth: int, run: Run
    ) -> Floats:
        sums = np.zeros((len(weights), len(request.rows)))
        if self.is_linear:
            w = np.zeros(self.n_features)
            for own_weights, own_sums in zip(weights, sums, strict=True):
                add_linear_products(left.rows, right.rows, request, own_weights, own_sums, w)
            return sums
        weights = np.ascontiguousarray(weights, self.dtype)

        def add(pieces: Iterator[range]) -> Floats:
            scratch = self._scratch(depth)
            mirrored = np.zeros(sums.shape) if request.is_symmetric else sums
            for piece in pieces:
                first, last = piece.start, piece.stop
                add_products(left, right, request, weights, first, last, sums, mirrored, scratch)
            return mirrored

        work = request.entries * (self.cost + len(weights) / 40)
        mirror_images = share(add, len(request.rows), work, run, is_fixed=request.is_symmetric)
        if request.is_symmetric:
            for mirrored in mirror_images:
                sums += mirrored
        return sums

    def _write(
        self, left: Source, right: Source, placement: Placement, table: Floats, run: Run
    ) -> None:
        rows, columns, top, offset, mirror = placement
        # The columns are packed, which takes as long as a few dozen rows of entries.
        is_swapped = 2 * len(rows) < min(len(columns), self.n_features) and not mirror
        if is_swapped:
            left, right, placement = right, left, Placement(columns, rows, offset, top, True)

        def write(pieces: Iterator[range]) -> None:
            scratch = self._scratch(self._depth)
            for piece in pieces:
                own, first, last = placement, piece.start, piece.stop
                if is_swapped:
                    own = own._replace(rows=columns[first:last], top=offset + first)
                    first, last = 0, len(rows)
                write_entries(left, right, own, first, last, is_swapped, table, scratch)

        share(write, len(columns), len(columns) * len(rows) * self.cost, run)

    def _scratch(self, depth: int) -> Scratch:
        """Return room for strips that stay near the core: in L1 if sparse rows pick from them."""
        lanes, room = (
            STRIP_BYTES // self.dtype.itemsize,
            _L1_BYTES if self.is_sparse else _L2_BYTES // 2,
        )
        strips = min(max(room // STRIP_BYTES // (depth + 8), 1), _MOST_STRIPS)
        capacity = lanes * (1 if self.is_sparse and self.n_features > WIDE else strips)
        memory = np.empty(panel_size(capacity, depth) + SPARE_STRIPS * lanes, self.dtype)
        slots = np.zeros(self.n_features, np.uint32) if self.is_sparse else NO_SLOTS
        return Scratch(memory, slots, capacity)

    @lazy
    def _depth(self) -> int:
        return _panel_depth(self.points)

    @lazy
    def _everyone(self) -> Indices:
        return np.arange(self.size)


def _panel_depth(points: Points) -> int:
    """Return the most features that a strip of `points` can need slots for."""
    n_features, lanes = points.X.shape[1], STRIP_BYTES // 4
    if points.encoding.is_dense or n_features <= WIDE:
        return n_features
    # A strip may repeat a row, which then needs no further slots.
    return min(int(np.sort(points.counts)[-lanes:].sum()), n_features) + 1
