"""The kernel's values between many rows and a few landmarks, reached only through products."""

from collections.abc import Callable

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.functions import Kernel, KernelOverflowError

_PIECES = 64  # the most partial sums, whatever the number of threads
_PARTIAL_SUMS = 2**24  # the most entries in them all
# A Dask worker hands each freed array back to the system, and then pays for fresh pages. NumPy asks
# for huge ones from 4 MB upward, which makes tiles of this many entries over twice as fast there.
_TILE = 600_000
_TALL = 1200  # the fewest rows whose square is worth a pass over the sum


class Landmarks:
    """Some rows, prepared to be the columns of every tile."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.kernel, self.rows, self.count = kernel, rows, rows.shape[0]
        self.operator = kernel_operator(kernel, rows, Run())

    def tile(self, X: Rows, rows: Indices | slice) -> Floats:
        """Return the kernel between `X[rows]` and the landmarks."""
        return self.operator.against(X[rows])


class Columns:
    """The matrix `K[i, j] = kernel(X[i], landmark j)`.

    Its first rows are kept, as far as `budget` bytes go. The others are recomputed by tiles.
    """

    def __init__(self, landmarks: Landmarks, X: Rows, budget: float, run: Run) -> None:
        self.landmarks, self.X, self.run = landmarks, X, run
        self.step = max(_TILE // max(landmarks.count, X.shape[1]), 256)
        self.kept = np.empty((int(min(X.shape[0], budget / 8 / landmarks.count)), landmarks.count))

        def keep(rows: slice) -> None:
            self.kept[rows] = landmarks.tile(X, rows)

        run.map(keep, spans(len(self.kept), self.step))

    def tile(self, rows: Indices) -> Floats:
        """Return `K[rows]`, for ascending `rows`. It may be a view: never write to it."""
        first, last = rows[0], rows[-1]
        chosen = slice(first, last + 1) if last - first + 1 == len(rows) else rows
        return self.kept[chosen] if last < len(self.kept) else self.landmarks.tile(self.X, chosen)

    def times(self, weights: Floats) -> Floats:
        """Return `weights @ K.T`, for weights of shape outputs × landmarks."""
        products = np.empty((len(weights), self.X.shape[0]))

        def fill(span: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                products[:, span] = weights @ self.tile(np.arange(span.start, span.stop)).T

        self.run.map(fill, spans(self.X.shape[0], self.step))
        if not np.isfinite(products).all():
            raise KernelOverflowError
        return products

    def weighted_sum(self, amounts: Floats) -> Floats:
        """Return `amounts @ K`. A row whose amounts are all 0 is not computed."""
        wanted = np.logical_or.reduce(amounts != 0)
        if 2 * np.count_nonzero(wanted[: len(self.kept)]) > len(self.kept):
            wanted[: len(self.kept)] = True  # reading them all is faster than picking
        shape = len(amounts), self.landmarks.count
        return self._sum(
            lambda rows: amounts[:, rows] @ self.tile(rows), wanted.nonzero()[0], self.step, shape
        )

    def square(self, amounts: Floats, change: Callable[[Floats], Floats] | None = None) -> Floats:
        """Return `Σ amount · z zᵀ`, where `z` is a row of `K`, or of `change(K)`, and then a 1."""
        size = self.landmarks.count + 1

        def term(rows: Indices) -> Floats:
            tile, scaled = self.tile(rows), np.empty((len(rows), size))
            scaled[:, -1] = roots = np.sqrt(abs(amounts[rows]))
            np.multiply(change(tile) if change else tile, roots[:, None], out=scaled[:, :-1])
            return scaled.T @ scaled  # NumPy sees the symmetry, and does half the work

        step = max(self.step, _TALL)
        total = self._sum(term, np.flatnonzero(amounts > 0), step, (size, size))
        total -= self._sum(term, np.flatnonzero(amounts < 0), step, (size, size))
        return total

    def add_up(self, term: Callable[[Indices], Floats], shape: tuple[int, int]) -> Floats:
        """Return the sum of `term` over all rows, which it gets a tile at a time."""
        return self._sum(term, np.arange(self.X.shape[0]), self.step, shape)

    def _sum(
        self, term: Callable[[Indices], Floats], rows: Indices, step: int, shape: tuple[int, int]
    ) -> Floats:
        """Add up `term` of `step` rows at a time, in an order that no thread affects."""
        if len(rows) == 0:
            return np.zeros(shape)
        tiles = spans(len(rows), step)

        def add_up(piece: slice) -> Floats:
            total = term(rows[tiles[piece.start]])
            for span in tiles[piece][1:]:
                self.run.out_of_time()  # passes Ctrl-C on
                total += term(rows[span])
            return total

        pieces = max(min(_PIECES, _PARTIAL_SUMS // (shape[0] * shape[1])), 2)
        total, *others = self.run.map(add_up, spans(len(tiles), -(-len(tiles) // pieces)))
        for other in others:
            total += other
        return total
