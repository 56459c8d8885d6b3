"""A random order of the distinct rows, which depends on their values and not on their places."""

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Indices, Rows, spans


def row_keys(X: Rows, y: np.ndarray, seed: int) -> Indices:
    """Return a seeded 64-bit hash of each row and its target."""
    keys = np.empty(len(y), np.uint64)
    for rows in spans(len(y), 2**15 * len(y) // max(X.size, 1)):
        targets = _mix(_hashes(y[rows, None], seed) + ~np.uint64(seed))
        keys[rows] = _mix(_hashes(X[rows], seed) + targets)
    return keys


def ranks_within(labels: np.ndarray) -> Indices:
    """Return how many entries before each have the same label."""
    order, ranks = labels.argsort(kind="stable"), np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - labels[order].searchsorted(labels[order])
    return ranks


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
