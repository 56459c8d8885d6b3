"""Weighted sums of a kernel over fixed vectors, for new rows: the work of prediction."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.run import Run
from dualgap.kernels.compressed import CompressedTiler
from dualgap.kernels.rough import Rounding, has_float32
from dualgap.kernels.tiles import Points, Tiler

_ROUGH_WIDTH = 256  # a float32 sum of this many terms is off by at most as many roundings
_BATCH_VALUES = 2**20  # the most sums, or features, that one batch of rows holds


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
        self.tiler, self.shape = tiler, (len(runs), len(weights))
        self.cost = len(columns) * (tiler.cost + len(weights) / 25) + 5 * len(runs) * len(weights)
        self.batch = max(min(256, _BATCH_VALUES // (len(runs) * len(weights))), 1)
        if len(runs) == 1 and self.cost < 500:
            self.batch = int(2e5 / self.cost)
        ends = np.cumsum(runs)
        self.panels: list[tuple[Points, list[_Piece]]] = []
        for span in spans(len(columns), self._width(len(columns))):
            pieces = []
            for run in range(
                ends.searchsorted(span.start, "right"), ends.searchsorted(span.stop) + 1
            ):
                first, last = max(ends[run] - runs[run], span.start), min(ends[run], span.stop)
                place = slice(first - span.start, last - span.start)
                pieces.append(_Piece(run, place, weights[:, first:last].T.copy()))
            self.panels.append((tiler.panel(tiler.points(vectors, columns[span])), pieces))

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`."""
        return self._sums(self.tiler.points(X, slice(None)), X.shape[0])

    def _width(self, columns: int) -> int:
        return columns if columns <= 1024 else self.tiler.panel_width

    def _sums(self, points: Points, rows: int) -> Floats:
        sums = np.zeros((self.shape[0], rows, self.shape[1]))
        for panel, pieces in self.panels:
            tile = self.tiler.tile(points, panel)
            for run, columns, weights in pieces:
                sums[run] += tile[:, columns] @ weights
        return sums.transpose(1, 0, 2)


class RoughExpansion(Expansion):
    """An `Expansion` of the RBF kernel in float32, with a bound on its error."""

    rounding: Rounding

    @classmethod
    def of(
        cls, exact: "Expansion | LinearExpansion", vectors: Rows, weights: Floats, runs: Indices
    ) -> "RoughExpansion | None":
        """Return the float32 counterpart of `exact`, if the kernel and the vectors allow one."""
        if not isinstance(exact, Expansion):
            return None
        tiler = CompressedTiler.where_faster(exact.tiler, vectors)
        if not has_float32(tiler) or len(weights) * 2 > 25 * tiler.cost:
            return None
        tiler, columns = tiler.in_float32(), np.arange(weights.shape[1])
        points = tiler.prepare_all(vectors, np.array_split(columns, len(columns) // 256 + 1), Run())
        rounding = Rounding.of(tiler.terms(points), points.norms, _ROUGH_WIDTH + 2)
        sizes, roughness = abs(weights).max(axis=0), rounding.roughness(points.norms)
        if not (np.isfinite(roughness).all() and 1e-6 < sizes.max() < 1e20):
            return None
        weights = np.vstack([weights, sizes * roughness]).astype(np.float32)
        rough = cls(tiler, vectors, columns, weights, runs)
        rough.rounding = rounding
        return rough

    def bounded_sums(self, X: Rows) -> tuple[Floats, Floats]:
        """Return the sums, and as rows × runs how far off each may be."""
        with np.errstate(invalid="ignore", over="ignore"):  # a row too far out gets no bound
            points = self.tiler.points(X, slice(None))
            sums = self._sums(points, X.shape[0])
            return sums[:, :, :-1], self.rounding.roughness(points.norms)[:, None] * sums[:, :, -1]

    def _width(self, columns: int) -> int:
        return _ROUGH_WIDTH


class LinearExpansion:
    """The sums of a linear kernel, which collapse to one weight vector per output."""

    def __init__(self, coef: Rows) -> None:
        self.coef = coef.T.tocsr() if sp.issparse(coef) else coef.T
        self.cost = coef.shape[0] * (5 + min(coef.shape[1], 1000) / 25) + min(coef.shape[1], 1000)
        self.batch = max(_BATCH_VALUES // max(2 * coef.shape[0], min(coef.shape[1], 1000)), 1)

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`, as one run."""
        sums = X @ self.coef
        return (sums.toarray() if sp.issparse(sums) else sums)[:, None]
