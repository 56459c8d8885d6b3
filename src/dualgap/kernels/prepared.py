"""A kernel matrix over a working copy of the rows, so that no tile prepares them again."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.run import Run
from dualgap.kernels.functions import GAUSSIAN
from dualgap.kernels.gram import Gram
from dualgap.kernels.rough import Rounding, has_float32
from dualgap.kernels.sparse import Compressed
from dualgap.kernels.tiles import FAR, DenseTiler, Points, ProductTiler


class PreparedGram(Gram):
    """The matrix of `gram` on the rows `order` alone, which are held as `tiler` takes them."""

    values: Floats | Compressed

    def __init__(self, gram: Gram, tiler: ProductTiler, order: Indices, run: Run) -> None:
        super().__init__(tiler, gram.X)
        self.diagonal, self.places = gram.diagonal, np.zeros(gram.size, np.intp)
        self.places[order] = np.arange(len(order))
        step = 2**16 // gram.X.shape[1] if isinstance(tiler, DenseTiler) else 2**14
        prepare = _dense_copy if type(tiler) is DenseTiler else _sparse_copy
        self.values, self.norms = prepare(tiler, gram.X, order, spans(len(order), step), run)

    def points(self, rows: Indices) -> Points:
        places = self.places[rows]
        if isinstance(self.values, Compressed):
            return Points(self.values.take(places), self.norms[places])
        if places[-1] - places[0] + 1 == len(places) and (places[1:] > places[:-1]).all():
            stretch = slice(places[0], places[-1] + 1)  # needs no copy
            return Points(self.values[stretch], self.norms[stretch])
        return Points(self.values.take(places, axis=0), self.norms[places])


def in_float32(gram: Gram, order: Indices, run: Run) -> PreparedGram | None:
    """Return `gram` on the rows `order` in float32, if its kernel and rows allow."""
    if not has_float32(gram.tiler):
        return None
    tiler = gram.tiler.in_float32()
    rough = PreparedGram(gram, tiler, order, run)
    rounding = Rounding.of(tiler.terms(Points(rough.values)), rough.norms)
    rough.roughness = rounding.roughness(rough.norms)[rough.places]
    return rough if np.isfinite(rough.roughness).all() else None


def in_float64(gram: Gram, order: Indices, run: Run) -> Gram:
    """Return `gram` on the rows `order`, prepared if that saves work and loses nothing."""
    tiler = gram.tiler
    if not isinstance(tiler, ProductTiler) or tiler.is_linear:
        return gram
    if type(tiler) is DenseTiler and not isinstance(gram.X, np.ndarray):
        return gram  # a dense copy of sparse rows could be 30 times their size
    prepared = PreparedGram(gram, tiler, order, run)
    return gram if tiler.formula.kind == GAUSSIAN and prepared.norms.max() > FAR else prepared


def _dense_copy(
    tiler: ProductTiler, X: Rows, order: Indices, cuts: list[slice], run: Run
) -> tuple[Floats, Floats]:
    values, norms = (
        np.empty((len(order), X.shape[1]), tiler.dtype),
        np.empty(len(order), tiler.dtype),
    )

    def place(cut: slice) -> None:
        with np.errstate(over="ignore"):
            values[cut], norms[cut] = tiler.prepare(X[order[cut]])

    run.map(place, cuts)
    return values, norms


def _sparse_copy(
    tiler: ProductTiler, X: Rows, order: Indices, cuts: list[slice], run: Run
) -> tuple[Compressed, Floats]:
    rows, norms = zip(*run.map(lambda cut: tiler.prepare(X[order[cut]]), cuts), strict=True)
    values, features, firsts, lasts = map(np.concatenate, zip(*rows, strict=True))
    starts = np.append(0, (lasts - firsts).cumsum())
    return Compressed.of(values, features, starts), np.concatenate(norms)
