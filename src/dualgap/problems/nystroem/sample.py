"""A random sample of the distinct rows, which their order and their blocks do not affect.

Each row's key is a seeded hash of its values and target, and the lowest keys are taken. Copies of a
row share its key, so they count once, with the sum of their costs.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices
from dualgap.core.blocks import Blocks, RowBlock, StoredBlock, Sums
from dualgap.problems.hashing import ranks_within, row_keys


@dataclass(frozen=True)
class _Lowest:
    """Ascending keys: the lowest `size`, and the lowest `quota` of each class. `+` merges."""

    keys: Indices
    labels: Floats
    size: int
    quota: int

    def trimmed(self) -> "_Lowest":
        keys, places = np.unique(self.keys, return_index=True)
        labels = self.labels[places]
        kept = (ranks_within(labels) < self.quota) | (np.arange(len(keys)) < self.size)
        return _Lowest(keys[kept], labels[kept], self.size, self.quota)

    def __add__(self, other: "_Lowest") -> "_Lowest":
        keys, labels = np.append(self.keys, other.keys), np.append(self.labels, other.labels)
        return _Lowest(keys, labels, self.size, self.quota).trimmed()


def draw(blocks: Blocks, size: int, quota: int, seed: int) -> StoredBlock:
    """Return `size` rows in a random order, and then those that bring each class to `quota`."""
    (lowest,) = blocks.reduce(_rank, (size, quota, seed))
    costs, pieces = blocks.reduce(_collect, lowest.keys)
    places, rows = zip(*pieces, strict=True)
    X = sp.vstack(rows, "csr") if sp.issparse(rows[0]) else np.concatenate(rows)
    order = np.unique(np.concatenate(places), return_index=True)[1]
    return StoredBlock(X[order], lowest.labels, costs)


def _rank(block: RowBlock, _: None, message: tuple[int, int, int]) -> tuple[Indices, Sums]:
    size, quota, seed = message
    X, y, counted = block.X, block.y, block.costs > 0
    keys = row_keys(X, y, seed)
    return keys, (_Lowest(keys[counted], y[counted], size, quota).trimmed(),)


def _collect(block: RowBlock, keys: Indices, wanted: Indices) -> tuple[None, Sums]:
    """Sum each wanted key's costs, and list one row for each that this block has."""
    places = np.minimum(wanted.searchsorted(keys), len(wanted) - 1)
    rows = np.flatnonzero((wanted[places] == keys) & (block.costs > 0))
    costs = np.bincount(places[rows], block.costs[rows], len(wanted))
    found, firsts = np.unique(places[rows], return_index=True)
    return None, (costs, [(found, block.X[rows[firsts]])])
