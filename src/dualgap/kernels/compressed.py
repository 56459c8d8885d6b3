"""Tiles for rows in which most features have their usual value."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.compiled import compiled, leaf
from dualgap.kernels.functions import GAUSSIAN, Formula
from dualgap.kernels.lanes import multiply_strip, new_strips
from dualgap.kernels.loops import apply_formula, apply_gaussian, copy, dot
from dualgap.kernels.sparse import Compressed
from dualgap.kernels.tiles import DenseTiler, Points, Tiler, sample_of

_HEIGHT, _WIDTH = 64, 512  # of a tile that compiled code makes and sums
_NOTHING = np.empty((0, 0))


class CompressedTiler(DenseTiler):
    """Centres dense rows on their medians, and skips the zeros that leaves."""

    @classmethod
    def where_faster(cls, tiler: Tiler, X: Rows) -> Tiler:
        """Return a compressing counterpart of `tiler` if `X` suits one, and otherwise `tiler`."""
        if type(tiler) is not DenseTiler or tiler.is_linear or X.shape[1] > 4096:
            return tiler
        sample = np.sort(sample_of(X, 64), axis=0)
        centre = sample[len(sample) // 2] if tiler.formula.kind == GAUSSIAN else 0 * sample[0]
        entries = np.count_nonzero(sample != centre) / len(sample)
        compressing = cls(tiler.kernel, centre.astype(np.float64))
        compressing.cost = 0.6 + entries / 16
        return compressing if compressing.cost < tiler.cost else tiler

    def prepare(self, rows: Rows) -> tuple[Compressed, Floats]:
        dense = np.subtract(as_dense(rows), self.centre, order="C")
        values = np.empty(np.count_nonzero(dense != 0) + 1, self.dtype)
        features, ends = np.empty(len(values), np.uint16), np.zeros(len(dense) + 1, np.int64)
        norms = np.empty(len(dense), self.dtype)
        _compress(dense, self.scale, values, features, ends, norms)
        return Compressed.of(values[:-1], features[:-1], ends), norms

    def panel(self, points: Points) -> Points:
        return points._replace(values=_transpose(points.values, len(self.centre)))

    def products(self, points: Points, panel: Points) -> Floats:
        products = np.empty((len(points.norms), len(panel.norms)))
        _through_tiles(Formula(), *points[:2], *panel[:2], _NOTHING, _NOTHING, products)
        return products

    def tile(self, points: Points, panel: Points) -> Floats:
        tile = np.empty((len(points.norms), len(panel.norms)), self.dtype)
        self.write(points, panel, tile)
        return tile

    def write(self, points: Points, panel: Points, out: Floats) -> None:
        if points.origin and panel.origin:
            out[:] = super().tile(points, panel)
        else:
            _through_tiles(self._formula, *points[:2], *panel[:2], _NOTHING, _NOTHING, out)

    def add_sums(self, points: Points, panel: Points, weights: Floats, sums: Floats) -> None:
        if points.origin and panel.origin:
            super().add_sums(points, panel, weights, sums)
        else:
            nowhere = np.empty((0, 0), self.dtype)
            _through_tiles(self._formula, *points[:2], *panel[:2], weights, sums, nowhere)

    def sums_step(self) -> tuple[int, int]:
        return 8192, 2**20  # threads queue for the interpreter between calls, so make few

    @property
    def _formula(self) -> Formula | None:
        return None if self.dtype == np.float32 else self.formula

    def terms(self, points: Points) -> int:
        return int((points.values.lasts - points.values.firsts).max())


@compiled
def _compress(
    dense: Floats, scale: float, values: Floats, features: Indices, ends: Indices, norms: Floats
) -> None:
    count = 0
    for i in range(len(dense)):
        square = 0.0
        for feature in range(dense.shape[1]):
            value = scale * dense[i, feature]
            values[count], features[count] = value, feature
            count += dense[i, feature] != 0
            square += value * value
        ends[i + 1], norms[i] = count, square / 2


@compiled
def _transpose(rows: Compressed, width: int) -> Floats:
    values, features, firsts, lasts = rows
    strips = new_strips(len(firsts), width, values)
    for i in range(len(firsts)):
        strip, lane = divmod(i, strips.shape[2])
        for k in range(firsts[i], lasts[i]):
            strips[strip, features[k], lane] = values[k]
    return strips


@compiled
def _through_tiles(
    formula: Formula | None,
    rows: Compressed,
    left: Floats,
    strips: Floats,
    right: Floats,
    weights: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    """Add the kernel times `weights.T` to `sums`, and write it to `out`. Either may be empty.

    No `formula` stands for the RBF kernel, and spares float32 the compiling of the others.
    """
    tile, norms = np.empty((_HEIGHT, _WIDTH), left.dtype), np.zeros(_WIDTH, left.dtype)
    for first in range(0, len(right), _WIDTH):
        columns = slice(first, min(first + _WIDTH, len(right)))
        copy(right[columns], norms)
        for top in range(0, len(left), _HEIGHT):
            height = min(_HEIGHT, len(left) - top)
            _fill_tile(formula, rows, left, top, strips, norms, columns, tile[:height])
            _use_tile(tile[:height], top, columns, weights, sums, out)


@leaf
def _fill_tile(
    formula: Formula | None,
    rows: Compressed,
    left: Floats,
    top: int,
    strips: Floats,
    right: Floats,
    columns: slice,
    tile: Floats,
) -> None:
    """Compute whole strips, beyond the last column too: a loop's remainder is not vectorised."""
    (values, features, firsts, lasts), lanes = rows, strips.shape[2]
    first, count = columns.start // lanes, -(-(columns.stop - columns.start) // lanes)
    for s in range(count):
        for i in range(len(tile)):
            start, end = firsts[top + i], lasts[top + i]
            multiply_strip(values, features, start, end, strips, first + s, tile[i], s * lanes)
    for i in range(len(tile)):
        if formula is None:
            apply_gaussian(tile[i, : count * lanes], left[top + i], right)
        else:
            apply_formula(formula, tile[i, : count * lanes], left[top + i], right)


@leaf
def _use_tile(
    tile: Floats, top: int, columns: slice, weights: Floats, sums: Floats, out: Floats
) -> None:
    first, last = columns.start, columns.stop
    for i in range(len(tile)):
        for output in range(len(weights)):
            sums[top + i, output] += dot(weights[output, first:last], tile[i])
        if len(out):
            copy(tile[i, : last - first], out[top + i, first:last])
