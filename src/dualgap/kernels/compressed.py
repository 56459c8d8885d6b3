"""Tiles for rows in which most features have their usual value."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.functions import GAUSSIAN
from dualgap.kernels.lanes import multiply_strip, new_strips
from dualgap.kernels.tiles import DenseTiler, Points, Tiler, as_dense, sample_of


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
        return _multiply(points.values, panel.values, len(panel.norms))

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
def _multiply(rows: Compressed, strips: Floats, width: int) -> Floats:
    values, features, firsts, lasts = rows
    lanes = strips.shape[2]
    tile = np.empty(len(firsts) * width + lanes, values.dtype)
    # The last strip spills into the next row, so it goes first and the others write over that.
    for s in range(len(strips) - 1, -1, -1):
        for i in range(len(firsts)):
            multiply_strip(
                values, features, firsts[i], lasts[i], strips, s, tile, i * width + s * lanes
            )
    return tile[: len(firsts) * width].reshape(len(firsts), width)
