"""Tiles for rows in which most features have their usual value."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.functions import GAUSSIAN, Formula
from dualgap.kernels.lanes import multiply_strip, new_strips
from dualgap.kernels.loops import apply_formula, apply_gaussian, copy, dot
from dualgap.kernels.tiles import DenseTiler, Points, Tiler, as_dense, sample_of

_HEIGHT, _WIDTH = 64, 512  # of a tile that compiled code makes and sums
_NOTHING = np.empty((0, 0))


class Compressed(NamedTuple):
    """Sparse rows. Row `i` has the entries from `firsts[i]` up to `lasts[i]`."""

    values: Floats
    features: Indices
    firsts: Indices
    lasts: Indices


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
        return Compressed(values[:-1], features[:-1], ends[:-1], ends[1:]), norms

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

    def prepare_all(self, X: Rows, pieces: list[Indices], run: Run) -> Points:
        rows, norms = zip(*run.map(lambda piece: self.prepare(X[piece]), pieces), strict=True)
        values, features, firsts, lasts = map(np.concatenate, zip(*rows, strict=True))
        ends = np.cumsum(lasts - firsts)
        return Points(
            Compressed(values, features, ends - (lasts - firsts), ends), np.concatenate(norms)
        )

    def take(self, points: Points, places: Indices) -> Points:
        values, features, firsts, lasts = points.values
        return Points(
            Compressed(values, features, firsts[places], lasts[places]), points.norms[places]
        )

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
    (values, features, firsts, lasts), lanes = rows, strips.shape[2]
    tile = np.empty(_HEIGHT * _WIDTH, values.dtype)
    for first in range(0, len(right), _WIDTH):
        last = min(first + _WIDTH, len(right))
        for top in range(0, len(left), _HEIGHT):
            bottom = min(top + _HEIGHT, len(left))
            for column in range(first, last, lanes):
                for i in range(top, bottom):
                    place = (i - top) * _WIDTH + column - first
                    multiply_strip(
                        values, features, firsts[i], lasts[i], strips, column // lanes, tile, place
                    )
            for i in range(top, bottom):
                row = tile[(i - top) * _WIDTH :][: last - first]
                if formula is None:
                    apply_gaussian(row, left[i], right[first:last])
                else:
                    apply_formula(formula, row, left[i], right[first:last])
                for output in range(len(weights)):
                    sums[i, output] += dot(weights[output, first:last], row)
                if len(out):
                    copy(row, out[i, first:last])
