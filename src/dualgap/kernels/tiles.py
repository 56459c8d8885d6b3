"""Tiles of a kernel matrix: what every kind of row must offer, and how dense rows do."""

import copy
from typing import Any, NamedTuple, Self, cast

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, as_dense, spans
from dualgap.kernels import loops
from dualgap.kernels.functions import GAUSSIAN, PLAIN, Formula, Kernel, KernelOverflowError

FEW_ROWS = 128  # NumPy alone computes tiles with fewer rows, so a small prediction compiles nothing
_FEW_ENTRIES = 2**15
TILE_ENTRIES = 2**17  # a tile stays in a core's L2 cache between the product and the formula
FAR = 1e4  # beyond this half squared norm, distances from inner products are off by over 1e-12


class Points(NamedTuple):
    """Some rows, made ready to be one side of a tile."""

    values: Any
    norms: Floats = np.empty(0)  # half squared
    origin: tuple[Rows, Indices | slice] | None = None  # only for rows beyond `FAR`


class Tiler:
    """Computes tiles of one kernel between `points` (rows) and a `panel` (columns)."""

    cost: float
    """Roughly the nanoseconds that one float64 entry takes."""
    panel_width = 512
    is_linear = False

    def points(self, X: Rows, rows: Indices | slice) -> Points:
        """Prepare `X[rows]` to be a tile's rows."""
        return Points(X[rows])

    def panel(self, points: Points) -> Points:
        """Prepare `points` to be a tile's columns."""
        return points

    def tile(self, points: Points, panel: Points) -> Floats:
        """Return the kernel's values as a new C-ordered array."""
        raise NotImplementedError

    def sums_step(self) -> tuple[int, int]:
        """Return the most columns, and about the entries, to give `add_sums` at a time."""
        return self.panel_width, TILE_ENTRIES

    def add_sums(self, points: Points, panel: Points, weights: Floats, sums: Floats) -> None:
        """Add `tile(points, panel) @ weights.T` to `sums`, in float64."""
        sums += self.tile(points, panel) @ weights.T

    def diagonal(self, X: Rows) -> Floats:
        """Return each row's kernel value with itself."""
        groups = (self.points(X, rows) for rows in spans(X.shape[0], 256))
        return np.concatenate([self.tile(each, self.panel(each)).diagonal() for each in groups])


class ProductTiler(Tiler):
    """A kernel that is a formula in inner products."""

    dtype: type[np.floating] = np.float64

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.formula, self.scale = kernel, kernel.formula, kernel.scale
        self.is_linear = self.formula.kind == PLAIN

    def prepare(self, rows: Rows) -> tuple[Any, Floats]:
        """Return the scaled rows as `products` takes them, and their half squared norms."""
        raise NotImplementedError

    def products(self, points: Points, panel: Points) -> Floats:
        """Return the inner products."""
        raise NotImplementedError

    def points(self, X: Rows, rows: Indices | slice) -> Points:
        is_whole = isinstance(rows, slice) and rows == slice(None)  # SciPy would copy them
        values, norms = self.prepare(X if is_whole else X[rows])
        largest = np.maximum.reduce(norms, initial=0)
        if norms.dtype == np.float64 and not largest < 1e300:
            raise KernelOverflowError
        is_far = self.formula.kind == GAUSSIAN and largest > FAR
        return Points(values, norms, (X, rows) if is_far else None)

    def tile(self, points: Points, panel: Points) -> Floats:
        tile = self.products(points, panel)
        if tile.dtype == np.float32:
            nothing = np.empty((0, tile.shape[1])), np.empty((len(tile), 0))
            loops.add_gaussian_sums(tile, points.norms, panel.norms, *nothing)
        elif points.origin and panel.origin:
            tile -= points.norms[:, None]
            tile -= panel.norms
            self._mend_far_pairs(tile, points, panel)
            np.exp2(np.maximum(tile, -400, out=tile), out=tile)  # underflow would be slow
            tile -= 2.0**-400
        else:
            apply_formula(self.formula, tile, points, panel)
        return tile

    def add_sums(self, points: Points, panel: Points, weights: Floats, sums: Floats) -> None:
        if points.norms.dtype == np.float32:
            tile = self.products(points, panel)
            loops.add_gaussian_sums(tile, points.norms, panel.norms, weights, sums)
        else:
            super().add_sums(points, panel, weights, sums)

    def diagonal(self, X: Rows) -> Floats:
        if self.formula.kind == GAUSSIAN:
            return np.ones(X.shape[0])
        norms = np.concatenate([self.points(X, rows).norms for rows in spans(X.shape[0], 1024)])
        return self.formula.apply(2 * norms, norms, norms)

    def _mend_far_pairs(self, exponents: Floats, points: Points, panel: Points) -> None:
        """Subtract the rows themselves where they are near each other but far from the centre."""
        rounding = 1e-12 * (points.norms + panel.norms.max())
        near = np.flatnonzero(exponents > -60 - rounding[:, None])
        rows, columns = np.divmod(near, exponents.shape[1])
        is_far = points.norms[rows] + panel.norms[columns] > FAR
        rows, columns = rows[is_far], columns[is_far]
        for span in spans(len(rows), 1024):
            difference = self.scale * (
                _rows_of(points, rows[span]) - _rows_of(panel, columns[span])
            )
            difference = difference.tocsr() if sp.issparse(difference) else np.asarray(difference)
            exponents[rows[span], columns[span]] = -_half_squared_norms(difference)


class DenseTiler(ProductTiler):
    """Inner products by BLAS. The RBF kernel ignores a shift, so its rows are centred first."""

    def __init__(self, kernel: Kernel, centre: Floats) -> None:
        super().__init__(kernel)
        self.centre, self.cost = centre, 1 + len(centre) / 25

    def prepare(self, rows: Rows) -> tuple[Any, Floats]:
        if self.scale == 1 and not self.centre.any():  # as they are, if they can be
            values = np.require(as_dense(rows), np.float64, ["C", "W", "E"])
        else:
            values = np.subtract(as_dense(rows), self.centre, order="C")
            values *= self.scale
        norms = _half_squared_norms(values)
        return values.astype(self.dtype, copy=False), norms.astype(self.dtype, copy=False)

    def products(self, points: Points, panel: Points) -> Floats:
        return points.values @ panel.values.T

    def in_float32(self) -> Self:
        """Return this tiler in float32, which serves for the RBF kernel only."""
        rough = copy.copy(self)
        rough.dtype = np.float32
        return rough

    def terms(self, points: Points) -> int:
        """Return the most non-zero terms that an inner product with one of `points` can have."""
        return len(self.centre)


def sample_of(X: Rows, rows: int) -> Floats:
    """Return at most `rows` evenly spaced rows of `X`, dense."""
    return as_dense(X[:: X.shape[0] // rows + 1])


def apply_formula(formula: Formula, products: Floats, points: Points, panel: Points) -> Floats:
    """Turn a float64 tile of inner products into kernel values, in place."""
    if is_small(*products.shape) or formula.kind == PLAIN:
        return formula.apply(products, points.norms[:, None], panel.norms)
    loops.apply_to_tile(formula, products, points.norms, panel.norms)
    return products


def is_small(rows: int, columns: int) -> bool:
    """Tell whether a tile of this shape is left to NumPy."""
    return rows < FEW_ROWS or rows * columns < _FEW_ENTRIES


def _rows_of(points: Points, chosen: Indices) -> Rows:
    X, rows = cast(tuple, points.origin)
    return X[chosen + (rows.start or 0) if isinstance(rows, slice) else rows[chosen]].astype(float)


def half_squared_sums(values: Floats, starts: Indices) -> Floats:
    """Return half of each sparse row's squared norm."""
    owners = np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])
    return 0.5 * np.bincount(owners, values**2, len(starts) - 1)


def _half_squared_norms(rows: Rows) -> Floats:
    if isinstance(rows, np.ndarray):
        return 0.5 * np.einsum("ij,ij->i", rows, rows)
    return half_squared_sums(rows.data, rows.indptr)
