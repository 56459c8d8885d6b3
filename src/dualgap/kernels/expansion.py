"""Weighted sums of a kernel over fixed vectors, for new rows: the work of prediction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, as_dense, spans
from dualgap.core.lazy import lazy
from dualgap.core.run import start_run
from dualgap.kernels.compressed import CompressedTiler
from dualgap.kernels.rough import Rounding, has_float32
from dualgap.kernels.tiles import FEW_ROWS, DenseTiler, Points, Tiler

_BATCH_VALUES = 2**21  # the most sums, or features, that one batch of rows holds
_LONE_WORK = 5e4  # nanoseconds of work below which BLAS wakes no threads of its own
_SHARED_WORK = 5e5  # nanoseconds of work that repay waking another thread
_BULK_WORK = 4e6  # nanoseconds of work that repay preparing the vectors a second way
_SHORT_RUN = 2**14  # multiplications, below which a run's product is mostly the cost of the call


class _Piece(NamedTuple):
    """The part of one run of vectors that lies in one panel."""

    run: int
    columns: slice
    weights: Floats  # columns × outputs


class Expansion:
    """`sums[row, run, output] = Σ weights[output, j]·k(row, vector j)`, over each run of vectors.

    Attributes
    ----------
    cost : roughly the nanoseconds that a row takes
    batch : how many rows to pass at a time
    """

    def __init__(
        self, tiler: Tiler, vectors: Rows, columns: Indices, weights: Floats, runs: Indices
    ) -> None:
        self.tiler, self.vectors, self.columns = tiler, vectors, columns
        self.weights, self.runs, self.ends = weights, runs, runs.cumsum()
        self.cost = len(columns) * (tiler.cost + len(weights) / 25) + 5 * len(runs) * len(weights)
        most = max(2 * FEW_ROWS, int(2e5 / self.cost))
        self.batch = max(min(most, _BATCH_VALUES // (len(runs) * len(weights))), 1)

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`."""
        points = self.tiler.points(X, slice(None))
        if len(self.runs) > 16 and 0 < X.shape[0] * self.weights.size < _SHORT_RUN * len(self.runs):
            tile = np.hstack([self.tiler.tile(points, panel) for panel, _ in self._panels])
            return self._sum_runs(tile)
        sums = np.zeros((len(self.runs), X.shape[0], len(self.weights)))
        for panel, pieces in self._panels:
            tile = self.tiler.tile(points, panel)
            for run, columns, weights in pieces:
                sums[run] += tile[:, columns] @ weights
        return sums.transpose(1, 0, 2)

    def suited_to(self, rows: int) -> "Expansion":
        """Return the fastest float64 way to the same sums, for so many rows."""
        return self._in_bulk if self._is_bulk(rows) else self

    def rough_for(self, rows: int) -> "RoughExpansion | None":
        """Return a float32 way to the sums, if there is one and it pays for so many rows."""
        return self._in_bulk._rough if self._is_bulk(rows) else None

    def _sum_runs(self, tile: Floats) -> Floats:
        """Sum all runs in one sparse product, which beats a dense one for each if they are many."""
        rows, size = tile.shape
        starts = np.append(0, (self.ends + size * np.arange(rows)[:, None]).ravel())
        by_run = sp.csr_array((tile.ravel(), np.tile(np.arange(size), rows), starts))
        return (by_run @ self._weights_by_vector).reshape(rows, len(self.runs), -1)

    @lazy
    def _weights_by_vector(self) -> Floats:
        return self.weights.T.copy()

    def _is_bulk(self, rows: int) -> bool:
        return rows >= FEW_ROWS and rows * self.cost > _BULK_WORK

    @lazy
    def _panels(self) -> list[tuple[Points, list[_Piece]]]:
        size, ends, panels = len(self.columns), self.ends, []
        for span in spans(size, size if size <= 1024 else self.tiler.panel_width):
            pieces = []
            for run in range(
                ends.searchsorted(span.start, "right"), ends.searchsorted(span.stop) + 1
            ):
                first, last = max(ends[run] - self.runs[run], span.start), min(ends[run], span.stop)
                place = slice(first - span.start, last - span.start)
                pieces.append(_Piece(run, place, self.weights[:, first:last].T.copy()))
            points = self.tiler.points(self.vectors, self.columns[span])
            panels.append((self.tiler.panel(points), pieces))
        return panels

    @lazy
    def _in_bulk(self) -> "Expansion":
        tiler = CompressedTiler.where_faster(self.tiler, self.vectors)
        if tiler is self.tiler:
            return self
        return Expansion(tiler, self.vectors, self.columns, self.weights, self.runs)

    @lazy
    def _rough(self) -> "RoughExpansion | None":
        # Each output's sum is still in float64, so many outputs would use up the gain.
        if not has_float32(self.tiler) or len(self.weights) > 10 * self.tiler.cost:
            return None
        return RoughExpansion(self, self.tiler.in_float32())


class RoughExpansion:
    """An `Expansion` of the RBF kernel in float32, with a bound on its error."""

    def __init__(self, exact: Expansion, tiler: DenseTiler) -> None:
        self.tiler, self.cost, self.batch = tiler, exact.cost / 2, exact.batch
        self.shape = len(exact.runs), len(exact.weights) + 1
        pieces = [
            (run, np.arange(end - size, end)[span])
            for run, (size, end) in enumerate(zip(exact.runs, exact.ends, strict=True))
            for span in spans(size, tiler.sums_step()[0])
        ]
        with np.errstate(over="ignore", invalid="ignore"):
            points = [tiler.points(exact.vectors, columns) for _, columns in pieces]
            norms = np.concatenate([each.norms for each in points])
            self.rounding = Rounding.of(max(map(tiler.terms, points)), norms)
            bounds = abs(exact.weights).max(axis=0) * self.rounding.roughness(norms)
        weights = np.vstack([exact.weights, bounds])
        self.underflow = 1e-23 * abs(exact.weights).sum()  # smaller entries become 0
        self.panels = [
            (run, tiler.panel(each), weights.take(columns, axis=1))
            for (run, columns), each in zip(pieces, points, strict=True)
        ]

    def bounded_sums(self, X: Rows) -> tuple[Floats, Floats]:
        """Return the sums, and as rows × runs how far off each may be: without limit if far out."""
        sums = np.zeros((self.shape[0], X.shape[0], self.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            points = self.tiler.points(X, slice(None))
            for run, panel, weights in self.panels:
                self.tiler.add_sums(points, panel, weights, sums[run])
            errors = self.rounding.roughness(points.norms) * sums[:, :, -1]
        return sums[:, :, :-1].transpose(1, 0, 2), errors.T + self.underflow


class LinearExpansion:
    """The sums of a linear kernel, which collapse to one weight vector per output."""

    def __init__(self, coef: Rows) -> None:
        self.coef = coef.T.tocsr() if sp.issparse(coef) else coef.T
        outputs, features = coef.shape[0], min(coef.shape[1], 1000)
        self.cost = outputs * (5 + features / 25) + features / 2
        self.batch = max(_BATCH_VALUES // max(2 * outputs, features), 1)

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`, as one run."""
        return as_dense(X @ self.coef)[:, None]

    def suited_to(self, rows: int) -> "LinearExpansion":
        """Return itself: there is no faster way."""
        return self

    def rough_for(self, rows: int) -> None:
        """Return nothing: reading the rows is the whole cost."""


def map_batches(
    function: Callable[[Rows], Any],
    X: Rows,
    expansion: Expansion | RoughExpansion | LinearExpansion,
    n_jobs: int | None,
) -> Any:
    """Apply `function` to `X` in batches that suit `expansion`, and join the results."""
    if X.shape[0] <= expansion.batch and X.shape[0] * expansion.cost < _LONE_WORK:
        return function(X)
    with start_run(1 if X.shape[0] * expansion.cost < _SHARED_WORK else n_jobs) as run:
        batches = spans(X.shape[0], expansion.batch)
        return np.concatenate(run.map(lambda batch: function(X[batch]), batches))
