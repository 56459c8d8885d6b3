"""Nyström's features, on which a kernel SVM is a linear one.

With `RᵀR` the landmarks' kernel matrix, a row's features are `z = k(x, landmarks) R⁻¹`. Weights `w`
on them are the function `Σ βⱼ k(·, landmark j)` with `β = R⁻¹w`, and `‖w‖` is that function's norm.

Forming `z` costs rank² a row, and so it is all but never done: `R⁻¹` is applied to the weights
before a product with the kernel's values, and to the sums after one.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from dualgap.core.arrays import Floats, Mask, Rows, spans
from dualgap.core.blocks import RowBlock, StoredBlock
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.kernels.functions import Kernel, KernelOverflowError
from dualgap.problems.nystroem.factor import LEAST_PIVOT, factorise
from dualgap.problems.nystroem.model import NystroemModel

_SCALE_SAMPLE = 256  # rows


class FeatureMap:
    """The features that `kernel` and `rows` define. A row that others span is no landmark."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        table = Landmarks(kernel, rows).tile(rows, slice(None))
        self.largest = abs(table).max()
        if not self.largest < 1e140:
            raise KernelOverflowError
        self.factor = factorise(table)
        self.landmarks = Landmarks(kernel, rows[self.factor.kept])
        self.inverse = dtrtri(self.factor.upper[:, self.factor.kept], overwrite_c=True)[0]
        # How much of the rounding in a sum of squared kernel values reaches the features' sum.
        self.rounding = np.finfo(float).eps * np.linalg.norm(self.largest * self.inverse) ** 2

    @property
    def resolution(self) -> float:
        """The largest squared distance from the landmarks' span at which a row was dropped."""
        kept, offered = self.factor.upper.shape
        if self.landmarks.kernel.name == "linear":  # no more rows than features are independent
            offered = min(offered, self.landmarks.rows.shape[1])
        return LEAST_PIVOT * self.largest if kept < offered else 0.0

    def whiten(self, values: Floats) -> Floats:
        """Return `values @ R⁻¹`, skipping most of the triangle's zeros."""
        features = np.empty(values.shape)
        for span in spans(len(self.inverse), 128):
            np.matmul(values[:, : span.stop], self.inverse[: span.stop, span], features[:, span])
        return features

    def model(self, W: Floats) -> NystroemModel:
        """Return the functions that the weights `W` (parts × 1 × entries) stand for."""
        coef, intercept = W[:, 0, :-1] @ self.inverse.T, W[:, 0, -1].copy()
        return NystroemModel(self.landmarks.kernel, self.landmarks.rows, coef, intercept)

    def weights(self, model: NystroemModel) -> Floats:
        """Return the weights of a `model` on the rows that this map was made from."""
        W = model.coef @ self.factor.upper.T
        return np.ascontiguousarray(np.column_stack([W, model.intercept])[:, None])

    def nearest(self, model: NystroemModel) -> Floats:
        """Return the weights whose functions agree with `model` at the landmarks."""
        values = model.scores(self.landmarks.rows, n_jobs=1) - model.intercept
        return np.column_stack([self.whiten(values.T), model.intercept])[:, None]

    def of_block(self, block: RowBlock, budget: float, run: Run) -> StoredBlock:
        """Return `block` with features for its rows, keeping `budget` bytes of kernel values."""
        columns = Columns(self.landmarks, block.X, budget, run)
        return StoredBlock(Features(self, columns), block.y, block.costs)


class Features:
    """Rows of features and then a 1, as the `Products` that Newton's method asks for."""

    def __init__(self, feature_map: FeatureMap, columns: Columns) -> None:
        self.map, self.columns = feature_map, columns

    def multiply(self, W: Floats, live: Mask) -> Floats:
        """Return the scores of every row under the `live` parts of `W`, and 0 for the others."""
        model = self.map.model(W[live])
        scores = np.zeros((len(W), self.columns.X.shape[0], 1))
        scores[live, :, 0] = self.columns.times(model.coef) + model.intercept[:, None]
        return scores

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        """Return the sum of the rows, weighted by the `amounts` of each `live` part."""
        sums, amounts = np.zeros((len(live), 1, len(self.map.inverse) + 1)), amounts[live, :, 0]
        sums[live, 0, :-1] = self.map.whiten(self.columns.weighted_sum(amounts))
        sums[live, 0, -1] = amounts.sum(axis=1)
        return sums

    def hessian(self, amounts: Floats, chosen: Mask, deadline: float = np.inf) -> Floats:
        """Return `Σ amount · z zᵀ`. Every entry is `chosen`, since `column_squares` is above 0."""
        amounts, rank = amounts[:, 0], len(self.map.inverse)
        # The penalty adds 1 to the diagonal, so rounding far below that does no harm.
        if np.count_nonzero(amounts) < 2 * rank or abs(amounts).sum() * self.map.rounding > 0.01:
            return self.columns.square(amounts, self.map.whiten)
        total = self.columns.square(amounts)
        total[:, :-1] = self.map.whiten(total[:, :-1])
        total[:-1] = self.map.whiten(total[:-1].T).T
        return total

    def product(self, amounts: Floats, V: Floats) -> Floats:
        """Return the product of that Hessian and `V`."""
        live = np.ones(1, bool)
        return self.accumulate(amounts * self.multiply(V[None], live), live)[0]

    def column_squares(self, amounts: Floats) -> Floats:
        """Estimate that Hessian's diagonal from a few rows. It only scales the solver's steps."""
        squares, rows = np.ones((1, len(self.map.inverse) + 1)), amounts[:, 0].nonzero()[0]
        if len(rows):
            features = self.map.whiten(self.columns.tile(rows[:: len(rows) // _SCALE_SAMPLE + 1]))
            squares[0, :-1] = np.maximum((features**2).mean(axis=0), 1e-100)
        return amounts.sum() * squares
