"""Coordinates for the span of a few wide rows, from a pivoted Cholesky factor of their products."""

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from dualgap.core.arrays import Floats, Rows, spans
from dualgap.core.blocks import total
from dualgap.core.run import Run
from dualgap.problems.linear.frame import Frame


class RowSpan:
    """Narrow `rows`, with the products that those of `X` have in `frame`."""

    def __init__(self, X: Rows, frame: Frame, run: Run) -> None:
        self.wide = frame._replace(bias=0.0).products(X)
        factor, order, rank, _ = dpstrf(_products(X, frame.centre, run), lower=True)
        factor = np.tril(factor[:, :rank]) if rank else np.eye(len(order), 1) * 1e-100
        self.basis, self.triangle = order[: factor.shape[1]] - 1, factor[: factor.shape[1]]
        self.rows = np.empty(factor.shape)
        self.rows[order - 1] = factor

    def narrow(self, W: Floats) -> Floats:
        """Return the weights that give `rows` the scores that `W` gives `X`."""
        subproblems, width, entries = W.shape
        stacked = W.reshape(1, subproblems * width, entries)
        scores = self.wide.multiply(stacked, np.ones(1, bool))[0, self.basis]
        narrow = dtrtrs(self.triangle, scores, lower=True)[0].T.reshape(subproblems, width, -1)
        return np.concatenate([narrow, W[..., -1:]], axis=-1)

    def widen(self, W: Floats) -> Floats:
        """Undo `narrow`."""
        subproblems, width, entries = W.shape
        amounts = np.zeros((1, len(self.rows), subproblems * width))
        stacked = W.reshape(-1, entries)[:, :-1].T
        amounts[0, self.basis] = dtrtrs(self.triangle, stacked, lower=True, trans=1)[0]
        wide = self.wide.accumulate(amounts, np.ones(1, bool)).reshape(subproblems, width, -1)
        wide[..., -1] = W[..., -1]
        return wide


def _products(X: Rows, centre: Floats, run: Run) -> Floats:
    if not isinstance(X, np.ndarray):
        X = X.astype(np.float64, copy=False)
        return (X @ X.T).toarray()

    def of_columns(columns: slice) -> tuple[Floats]:
        some, mean, products = X[:, columns], centre[columns], np.zeros((len(X), len(X)))
        for at in spans(len(mean), 512):
            tile = some[:, at] - mean[at]
            products += tile @ tile.T
        return (products,)

    return total(run.map(of_columns, spans(X.shape[1], max(X.shape[1] // 4 + 1, 4096))))[0]
