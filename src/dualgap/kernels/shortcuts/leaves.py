"""Rows grouped into the leaves of a k-d tree, whose boxes bound the RBF kernel between groups."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices

_LEAF = 384  # rows at most, so that a typical leaf fills a few strips
_MOST_LEAVES = 1024  # about; beyond that they grow, so that the table of pairs stays small
_SAMPLE = 64  # rows from which a node's widest feature is judged


class Leaves(NamedTuple):
    """The rows of each leaf, the leaf of each row, and the boxes' corners as leaves × features."""

    members: list[Indices]
    owners: Indices
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, X: Floats) -> "Leaves":
        """Split the dense rows `X` at the mean of the widest feature, again and again."""
        largest, pending = max(_LEAF, 2 * len(X) // _MOST_LEAVES), [np.arange(len(X))]
        members: list[Indices] = []
        while pending:
            rows = pending.pop()
            if len(rows) <= largest:
                members.append(rows)
                continue
            sample = X[rows[:: len(rows) // _SAMPLE]].astype(np.float64)
            widest = abs(sample - sample.mean(axis=0)).mean(axis=0).argmax()
            is_below = X[rows, widest] < sample[:, widest].mean()
            if is_below.all() or not is_below.any():
                is_below = np.arange(len(rows)) < len(rows) // 2
            pending += [rows[~is_below], rows[is_below]]
        corners = np.array([box_of(X[rows]) for rows in members], np.float64)
        owners = np.empty(len(X), np.int64)
        owners[np.concatenate(members)] = np.arange(len(members)).repeat([*map(len, members)])
        return cls(members, owners, corners[:, 0].copy(), corners[:, 1].copy())

    def exponents(self, low: Floats, high: Floats, scale: float) -> Floats:
        """Return a bound on the base-2 logarithm of each leaf's kernel with any point of a box."""
        gaps = scale * np.maximum(np.maximum(self.lows - high, low - self.highs), 0)
        return -0.5 * np.einsum("ij,ij->i", gaps, gaps)


def box_of(X: Floats) -> tuple[Floats, Floats]:
    """Return the lowest and the highest corner of the box around the rows `X`."""
    return X.min(axis=0), X.max(axis=0)
