"""Tiles of a kernel matrix, for each kind of row: dense, sparse, precomputed or opaque."""

import copy
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.kernels import loops
from dualgap.kernels.functions import GAUSSIAN, PLAIN, Formula, Kernel, KernelOverflowError

FEW_ROWS = 128  # NumPy alone computes tiles with fewer rows, so a small prediction compiles nothing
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
        values, norms = self.prepare(X[rows])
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
            exponents = tile - points.norms[:, None] - panel.norms
            self._mend_far_pairs(exponents, points, panel)
            np.exp2(exponents, out=tile)
        else:
            _apply(self.formula, tile, points, panel)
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
        sizes = points.norms[:, None] + panel.norms
        rows, columns = np.nonzero((sizes > FAR) & (exponents > -60 - 1e-12 * sizes))
        left, right = (
            X[chosen].astype(float) for X, chosen in filter(None, (points.origin, panel.origin))
        )
        for span in spans(len(rows), 4096):
            difference = self.scale * (left[rows[span]] - right[columns[span]])
            difference = difference.tocsr() if sp.issparse(difference) else np.asarray(difference)
            exponents[rows[span], columns[span]] = -_half_squared_norms(difference)


class DenseTiler(ProductTiler):
    """Inner products by BLAS. The RBF kernel ignores a shift, so its rows are centred first."""

    dtype: type[np.floating] = np.float64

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

    def prepare_all(self, X: Rows, pieces: list[Indices], run: Run) -> Points:
        """Return the points of all `pieces` of `X`, without a float64 copy of the whole."""
        ends = np.cumsum([len(piece) for piece in pieces])
        values, norms = np.empty((ends[-1], X.shape[1]), self.dtype), np.empty(ends[-1], self.dtype)

        def place(k: int) -> None:
            span = slice(ends[k] - len(pieces[k]), ends[k])
            with np.errstate(over="ignore"):
                values[span], norms[span] = self.prepare(X[pieces[k]])

        run.map(place, range(len(pieces)))
        return Points(values, norms)

    def take(self, points: Points, places: Indices) -> Points:
        """Return some of `points`; a run of them is not copied."""
        if places[-1] - places[0] + 1 == len(places) and (places[1:] > places[:-1]).all():
            stretch = slice(places[0], places[-1] + 1)
            return Points(points.values[stretch], points.norms[stretch])
        return Points(points.values.take(places, axis=0), points.norms[places])

    def terms(self, points: Points) -> int:
        """Return the most non-zero terms that an inner product with one of `points` can have."""
        return len(self.centre)


class SparseTiler(ProductTiler):
    """Inner products of sparse rows, over only the features that `X` uses."""

    panel_width = 2048

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        super().__init__(kernel)
        self.features, counts = np.unique(X.indices, return_counts=True)
        self.cost = 8 + ((counts / max(X.shape[0], 1)) ** 2).sum()

    def prepare(self, rows: Rows) -> tuple[Any, Floats]:
        rows = rows if sp.issparse(rows) else sp.csr_array(rows)
        data = np.multiply(rows.data, self.scale, dtype=np.float64)
        shape = rows.shape[0], len(self.features) + 1
        values = sp.csr_array((data, self._places(rows), rows.indptr.astype(np.int32)), shape)
        return values, _half_squared_norms(values)

    def _places(self, rows: Rows) -> Indices:
        """Renumber the features. Those that `X` lacks share a last one, which no panel has."""
        if rows.shape[1] < 50 * len(rows.indices):
            table = np.full(rows.shape[1], len(self.features), np.int32)
            table[self.features] = np.arange(len(self.features))
            return table[rows.indices]
        places = self.features.searchsorted(rows.indices).astype(np.int32)
        is_known = (
            self.features.take(places, mode="clip") == rows.indices if len(self.features) else False
        )
        return np.where(is_known, places, np.int32(len(self.features)))

    def panel(self, points: Points) -> Points:
        return points._replace(values=points.values.T.tocsr())

    def products(self, points: Points, panel: Points) -> Floats:
        left, right = points.values, panel.values
        if _is_small(left.shape[0], right.shape[1]):
            return (left @ right).toarray()
        first, second = ((side.data, side.indices, side.indptr) for side in (left, right))
        return loops.sparse_product(first, second, right.shape[1])


class StoredTiler(Tiler):
    """A precomputed kernel: `X` is the matrix, or the `factor`th part of a formula's products."""

    cost = 1.0
    panel_width = 4096

    def __init__(self, formula: Formula | None = None, factor: float = 1.0) -> None:
        self.formula, self.factor = formula or Formula(), factor

    def points(self, X: Rows, rows: Indices | slice) -> Points:
        return Points((X, np.arange(*rows.indices(len(X))) if isinstance(rows, slice) else rows))

    def tile(self, points: Points, panel: Points) -> Floats:
        (matrix, rows), (_, columns) = points.values, panel.values
        if _is_small(len(rows), len(columns)):
            tile = np.multiply(matrix[rows[:, None], columns], self.factor, dtype=np.float64)
        else:
            tile = loops.gather(matrix, rows, columns, self.factor)
        return _apply(self.formula, tile, points, panel)

    def diagonal(self, X: Rows) -> Floats:
        return X.diagonal().astype(np.float64)


class CallableTiler(Tiler):
    """A kernel known only as a function of two sets of rows."""

    cost = 30.0
    panel_width = 2048

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def tile(self, points: Points, panel: Points) -> Floats:
        values = self.function(points.values, panel.values)
        tile = np.array(as_dense(values), np.float64, order="C")
        expected = points.values.shape[0], panel.values.shape[0]
        if tile.shape != expected:
            raise InputError(f"The kernel returned shape {tile.shape} where {expected} was due.")
        if not np.isfinite(tile).all():
            raise InputError("The kernel returned NaN or infinity.")
        return tile


def make_tiler(kernel: Kernel, X: Rows) -> Tiler:
    """Return the tiler that suits `kernel` when the panels are rows of `X`."""
    if kernel.name == "precomputed":
        return StoredTiler()
    if kernel.function is not None:
        return CallableTiler(partial(_call_alone, kernel.function))
    if kernel.name in ("laplacian", "chi2"):
        return CallableTiler(partial(_call_by_name, kernel))
    if sp.issparse(X) and X.shape[1] > 1024 and 30 * X.nnz <= X.shape[0] * X.shape[1]:
        return SparseTiler(kernel, X)  # narrower or fuller rows are made dense, a tile at a time
    if kernel.name != "rbf" or X.shape[0] == 0:
        return DenseTiler(kernel, np.zeros(X.shape[1]))
    sample = sample_of(X, 64)
    return DenseTiler(kernel, np.add.reduce(sample, dtype=np.float64) / len(sample))


def sample_of(X: Rows, rows: int) -> Floats:
    """Return at most `rows` evenly spaced rows of `X`, dense."""
    return as_dense(X[:: X.shape[0] // rows + 1])


def as_dense(X: Rows) -> Floats:
    """Return `X` as a dense array."""
    return X.toarray() if sp.issparse(X) else X


def _apply(formula: Formula, products: Floats, points: Points, panel: Points) -> Floats:
    if _is_small(*products.shape) or formula.kind == PLAIN:
        return formula.apply(products, points.norms[:, None], panel.norms)
    loops.apply_to_tile(formula, products, points.norms, panel.norms)
    return products


def _is_small(rows: int, columns: int) -> bool:
    return rows < FEW_ROWS or rows * columns < 2**15


def _half_squared_norms(rows: Rows) -> Floats:
    if isinstance(rows, np.ndarray):
        return 0.5 * np.einsum("ij,ij->i", rows, rows)
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return 0.5 * np.bincount(owners, rows.data**2, rows.shape[0])


_USERS_CODE = threading.RLock()


def _call_alone(function: Callable[[Any, Any], Any], left: Rows, right: Rows) -> Any:
    """Call the user's kernel from one thread at a time: it may not be safe otherwise."""
    with _USERS_CODE:
        return function(left, right)


def _call_by_name(kernel: Kernel, left: Rows, right: Rows) -> Floats:
    from sklearn.metrics import pairwise

    sides = [side.astype(np.float64) for side in (left, right)]
    if kernel.name == "laplacian":
        for side in filter(sp.issparse, sides):  # copies; scikit-learn wants 32-bit indices
            side.indices, side.indptr = side.indices.astype(np.int32), side.indptr.astype(np.int32)
        return pairwise.laplacian_kernel(*sides, gamma=kernel.gamma)
    return pairwise.chi2_kernel(*map(as_dense, sides), gamma=kernel.gamma)
