"""The kernel matrix of the training rows, computed tile by tile and never held whole."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.kernels import loops
from dualgap.kernels.choice import make_tiler
from dualgap.kernels.compressed import CompressedTiler
from dualgap.kernels.functions import Formula, Kernel, KernelOverflowError
from dualgap.kernels.opaque import StoredTiler
from dualgap.kernels.tiles import TILE_ENTRIES, DenseTiler, Points, ProductTiler, Tiler

_SHARED_WORK = 3e5  # nanoseconds of work that repay waking another thread
_MIRRORING = 2.0  # nanoseconds; a cheaper entry is sooner computed twice than mirrored
_MANY_ROWS = 2000  # fewer do not repay a look at whether they compress
_TEAMS = 16  # sums that threads build apart; fixed, so that the total's rounding is too
_NARROW = 2**16  # features × rows that stay in L2, so that a row is cheap to compute alone


class Source(NamedTuple):
    """Where compiled code gets kernel rows: a formula of inner products, computed or looked up."""

    formula: Formula
    values: Floats  # points, or a table
    table_factor: float  # what turns the table into the formula's inner products; 0 for points
    norms: Floats
    diagonal: Floats


def table_source(table: Floats) -> Source:
    """Return the source that looks its values up in `table`."""
    table = np.require(table, np.float64, ["C", "W"])
    return Source(Formula(), table, 1.0, np.zeros(len(table)), table.diagonal().copy())


def new_table(size: int, memory: Floats | None) -> Floats:
    """Return room for a square table. Reusing `memory` saves the system from clearing new pages."""
    return np.empty((size, size)) if memory is None else memory[: size * size].reshape(size, size)


class Gram:
    """The matrix `K[i, j] = kernel(X[i], X[j])`.

    Attributes
    ----------
    roughness : ndarray or None
        In float32, `K[i, j]` is off by at most `roughness[i]·roughness[j]` of itself.
    """

    roughness: Floats | None = None
    _tabulated: "TableGram | None" = None

    def __init__(self, tiler: Tiler, X: Rows) -> None:
        self.tiler, self.X, self.size = tiler, X, X.shape[0]

    @classmethod
    def of(cls, kernel: Kernel, X: Rows) -> "Gram":
        """Return the matrix of `kernel` on `X`, with the fastest tiles that suit them."""
        tiler = make_tiler(kernel, X, may_compile=True)
        return cls(CompressedTiler.where_faster(tiler, X) if X.shape[0] > _MANY_ROWS else tiler, X)

    def points(self, rows: Indices) -> Points:
        """Return `rows` as one side of a tile."""
        return self.tiler.points(self.X, rows)

    @lazy
    def diagonal(self) -> Floats:
        """`K[i, i]`. Asking for it checks that the kernel does not overflow."""
        with np.errstate(over="ignore", invalid="ignore"):
            diagonal = self.tiler.diagonal(self.X)
        if not abs(diagonal).max() < 1e290:
            raise KernelOverflowError
        return diagonal

    def multiply(self, rows: Indices, columns: Indices, weights: Floats, run: Run) -> Floats:
        """Return `K[rows, columns] @ weights.T`, for weights of shape outputs × columns."""
        tiler = self.tiler
        sums = np.zeros((len(rows), len(weights)))
        if len(columns) == 0 or len(rows) == 0:
            return sums
        if tiler.is_linear:
            return self._multiply_linear(rows, columns, weights, run)
        is_symmetric = isinstance(tiler, ProductTiler) and self.roughness is None
        if is_symmetric and np.array_equal(rows, columns):
            return self._multiply_symmetric(rows, weights, run)
        width, entries = tiler.sums_step()
        panels = [
            (tiler.panel(self.points(columns[span])), np.ascontiguousarray(weights[:, span]))
            for span in spans(len(columns), width)
        ]

        def add_rows(span: slice) -> None:
            points = self.points(rows[span])
            for panel, panel_weights in panels:
                run.out_of_time()  # passes Ctrl-C on
                tiler.add_sums(points, panel, panel_weights, sums[span])

        cuts = self._row_spans(len(rows), min(len(columns), width), entries)
        self._share(add_rows, cuts, len(rows) * len(columns), run)
        return sums

    def fill(self, out: Floats, rows: Indices, columns: Indices, run: Run) -> None:
        """Write `K[rows, columns]` into `out`."""
        tiler = self.tiler
        cuts = self._row_spans(len(rows), min(len(columns), tiler.panel_width), TILE_ENTRIES)
        points = [(cut, self.points(rows[cut])) for cut in cuts]

        def fill_columns(span: slice) -> None:
            panel = tiler.panel(self.points(columns[span]))
            for row_span, some_points in points:
                run.out_of_time()
                out[row_span, span] = tiler.tile(some_points, panel)

        self._share(fill_columns, spans(len(columns), tiler.panel_width), out.size, run)

    def table(self, rows: Indices, run: Run, memory: Floats | None = None) -> Floats:
        """Return `K[rows, rows]`: new and in float64, or else in `memory` and its precision."""
        tiler, table = self.tiler, new_table(len(rows), memory)
        is_direct = isinstance(tiler, CompressedTiler) and tiler.dtype == table.dtype
        if is_direct and tiler.cost < _MIRRORING:
            self._write(table, rows, run)
        else:
            self._mirror(table, rows, run)
        return table

    def source(self, rows: Indices, run: Run) -> Source:
        """Return `K[rows, rows]` for compiled code, as points where they serve, else as a table."""
        source = self._point_source(rows) if self.is_narrow(len(rows)) else None
        return source or table_source(self.table(rows, run))

    @property
    def is_table(self) -> bool:
        """Whether the matrix is stored already, in a form that compiled code can read."""
        X = self.X
        return isinstance(self.tiler, StoredTiler) and X.dtype == float and X.flags["CARRAY"]

    def is_narrow(self, length: int) -> bool:
        """Tell whether a kernel row of this `length` is cheap to compute alone."""
        return isinstance(self.tiler, DenseTiler) and length * self.X.shape[1] <= _NARROW

    @lazy
    def all_points(self) -> Source | None:
        """The whole matrix of narrow rows for compiled code, unless they lie too far apart."""
        return self._point_source(slice(None))

    def _point_source(self, rows: Indices | slice) -> Source | None:
        tiler, diagonal = cast(DenseTiler, self.tiler), self.diagonal[rows]
        values, norms, is_far = DenseTiler(tiler.kernel, tiler.centre).points(self.X, rows)
        return None if is_far else Source(tiler.formula, values, 0.0, norms, diagonal)

    def tabulated(self, order: Indices, run: Run) -> "TableGram":
        """Return the same matrix computed whole, and laid out with its rows in `order`."""
        if self._tabulated is None and isinstance(self.tiler, StoredTiler):
            self._tabulated = TableGram(table_source(self.X), np.arange(self.size))
        elif self._tabulated is None:
            self._tabulated = TableGram(table_source(self.table(order, run)), order.argsort())
        return self._tabulated

    def radius(self, rows: Indices) -> float:
        """Return half the largest distance between `rows` in feature space, to within a half."""
        farthest, distance = rows[:1], 0.0
        for _ in range(2):
            products = self.multiply(rows, farthest, np.ones((1, 1)), Run())[:, 0]
            distances = self.diagonal[rows] + self.diagonal[farthest] - 2 * products
            farthest, distance = rows[[distances.argmax()]], distances.max()
        return float(np.sqrt(max(distance, 0))) / 2

    def _write(self, table: Floats, rows: Indices, run: Run) -> None:
        """Compute every entry in its place."""
        tiler = cast(CompressedTiler, self.tiler)
        panel, cuts = tiler.panel(self.points(rows)), spans(len(rows), max(2**20 // len(rows), 64))

        def write_rows(cut: slice) -> None:
            tiler.write(self.points(rows[cut]), panel, table[cut])

        self._share(write_rows, cuts, table.size, run)

    def _mirror(self, table: Floats, rows: Indices, run: Run) -> None:
        """Compute each mirrored pair of tiles once."""
        tiler, cuts = self.tiler, spans(len(rows), max(384, self.tiler.panel_width // 4))
        points = [self.points(rows[cut]) for cut in cuts]

        def fill_strip(k: int) -> None:
            panel = tiler.panel(points[k])
            for cut, some_points in zip(cuts[k:], points[k:], strict=True):
                run.out_of_time()
                loops.place_mirrored(
                    tiler.tile(some_points, panel), cut.start, cuts[k].start, table
                )

        self._share(fill_strip, range(len(cuts)), table.size // 2, run)

    def _multiply_symmetric(self, rows: Indices, weights: Floats, run: Run) -> Floats:
        """Use each tile for its mirror image too."""
        tiler, cuts = self.tiler, spans(len(rows), 320)
        points = [self.points(rows[cut]) for cut in cuts]

        def sums_of_strips(first: int) -> Floats:
            sums = np.zeros((len(rows), len(weights)))
            for k in range(first, len(cuts), _TEAMS):
                panel = tiler.panel(points[k])
                for cut, some_points in zip(cuts[k:], points[k:], strict=True):
                    run.out_of_time()
                    tile = tiler.tile(some_points, panel)
                    sums[cut] += tile @ weights[:, cuts[k]].T
                    if cut != cuts[k]:
                        sums[cuts[k]] += (weights[:, cut] @ tile).T
            return sums

        teams = range(min(_TEAMS, len(cuts)))
        return np.sum(self._share(sums_of_strips, teams, len(rows) ** 2 // 2, run), axis=0)

    def _multiply_linear(
        self, rows: Indices, columns: Indices, weights: Floats, run: Run
    ) -> Floats:
        """Collapse the columns to one vector per output: all that a linear kernel needs."""
        X = self.X
        step = self.size if sp.issparse(X) else 2**16 // X.shape[1]
        vectors = sum(weights[:, span] @ X[columns[span]] for span in spans(len(columns), step))
        return np.concatenate(
            run.map(lambda s: X[rows[s]] @ np.transpose(vectors), spans(len(rows), step))
        )

    def _row_spans(self, rows: int, width: int, entries: int) -> list[slice]:
        return spans(rows, max(256, entries // max(width, int(50 * self.tiler.cost))))

    def _share(self, task: Callable[[Any], Any], items: Sequence, entries: int, run: Run) -> list:
        return (run if entries * self.tiler.cost > _SHARED_WORK else Run()).map(task, items)


class TableGram(Gram):
    """A matrix that is a table, or a formula of one. `places` gives each row's place in it.

    With the table in order of class, a pair of classes reads two stretches of each of its rows.
    """

    def __init__(self, whole: Source, places: Indices) -> None:
        super().__init__(StoredTiler(whole.formula, whole.table_factor), whole.values)
        self.whole, self.places, self.size = whole, places, len(places)
        self.diagonal = whole.diagonal[places]

    def points(self, rows: Indices) -> Points:
        places = self.places[rows]
        return Points((self.X, places), self.whole.norms[places])

    def tabulated(self, order: Indices, run: Run) -> "TableGram":
        return self
