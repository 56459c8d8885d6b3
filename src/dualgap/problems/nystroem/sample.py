"""A random sample of the distinct rows, which their order and their blocks do not affect.

Each row's key is a seeded hash of its values and target, and the lowest keys are taken. Copies of a
row share its key, so they count once, with the sum of their costs.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.blocks import Blocks, RowBlock, StoredBlock, Sums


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
        by_class = labels.argsort(kind="stable")
        ranks = np.arange(len(keys)) - labels[by_class].searchsorted(labels[by_class])
        kept = np.union1d(by_class[ranks < self.quota], np.arange(min(self.size, len(keys))))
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
    return StoredBlock(X[order].astype(np.float64, copy=False), lowest.labels, costs)


def _rank(block: RowBlock, _: None, message: tuple[int, int, int]) -> tuple[Indices, Sums]:
    size, quota, seed = message
    X, y, counted = block.X, block.y, block.costs > 0
    keys = np.empty(len(y), np.uint64)
    for rows in spans(len(y), 2**15 * len(y) // max(X.size, 1)):
        targets = _mix(_hashes(y[rows, None], seed) + ~np.uint64(seed))
        keys[rows] = _mix(_hashes(X[rows], seed) + targets)
    return keys, (_Lowest(keys[counted], y[counted], size, quota).trimmed(),)


def _collect(block: RowBlock, keys: Indices, wanted: Indices) -> tuple[None, Sums]:
    """Sum each wanted key's costs, and list one row for each that this block has."""
    places = np.minimum(wanted.searchsorted(keys), len(wanted) - 1)
    rows = np.flatnonzero((wanted[places] == keys) & (block.costs > 0))
    costs = np.bincount(places[rows], block.costs[rows], len(wanted))
    found, firsts = np.unique(places[rows], return_index=True)
    return None, (costs, [(found, block.X[rows[firsts]])])


def _hashes(X: Rows, seed: int) -> Indices:
    """Return a number for each row. A zero adds nothing, so sparse and dense rows agree."""
    values, features = (X.data, X.indices) if sp.issparse(X) else (X, np.arange(X.shape[1]))
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # the sum makes −0 into 0
    bits ^= bits >> 32
    factors = _mix(features.astype(np.uint64) + np.uint64(seed << 32)) | 1
    if not sp.issparse(X):
        return bits @ factors
    return np.diff(np.append(np.uint64(0), bits * factors).cumsum()[X.indptr])


def _mix(words: Indices) -> Indices:
    """Scramble 64-bit words one to one, with the finaliser of SplitMix64."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31
