"""Coordinates for the span of a few wide rows, from a pivoted Cholesky factor of their products."""

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from dualgap.core.arrays import Floats, Rows, spans
from dualgap.core.blocks import total
from dualgap.core.run import Run
from dualgap.problems.linear.frame import Frame

_TILE = 512


class RowSpan:
    """Narrow `rows`, with the `products` that those of `X` have in `frame`."""

    def __init__(self, X: Rows, products: Floats, frame: Frame) -> None:
        self.wide = frame._replace(bias=0.0).products(X)
        factor, order, rank, _ = dpstrf(products, lower=True)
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


def row_products(X: Rows, frame: Frame, run: Run) -> Floats:
    """Return the inner products of the rows in `frame`, or some of their terms if time runs out."""
    n_rows, n_features = X.shape
    if not isinstance(X, np.ndarray):
        X, products = frame.centred_sparse(X).astype(np.float64), np.zeros((n_rows, n_rows))
        columns = X.T.tocsr()

        def of_rows(rows: slice) -> None:
            if not run.out_of_time():
                products[rows] = (X[rows] @ columns).toarray()

        run.map(of_rows, spans(n_rows, _TILE // 2))
        return products

    def of_columns(columns: slice) -> tuple[Floats]:
        some, mean, products = X[:, columns], frame.centre[columns], np.zeros((n_rows, n_rows))
        for at in spans(len(mean), _TILE):
            if run.out_of_time():
                break
            tile = some[:, at] - mean[at]
            products += tile @ tile.T
        return (products,)

    return total(run.map(of_columns, spans(n_features, max(n_features // 4 + 1, 4096))))[0]
