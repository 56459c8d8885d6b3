"""Folds for cross-validation."""

from collections.abc import Iterator

import numpy as np

from dualgap.core.arrays import Indices

FOLDS = 5


def folds(
    y: np.ndarray, count: int, seed: int = 0, groups: Indices | None = None
) -> Iterator[tuple[Indices, Indices]]:
    """Yield training and held-out rows for up to `count` folds, each with its share of all `y`.

    Unlike scikit-learn's stratified folds, these take quantities, and classes of any size. The rows
    of each of the `groups` stay together.
    """
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        y = np.bincount(groups, y) / np.bincount(groups)
    count = min(count, len(y))
    shuffled = np.random.default_rng(seed).random(len(y)).argsort()
    dealt = np.empty(len(y), np.min_scalar_type(count))
    dealt[shuffled[y[shuffled].argsort(kind="stable")]] = np.arange(len(y)) % count
    if groups is not None:
        dealt = dealt[groups]
    for k in range(count):
        yield np.flatnonzero(dealt != k), np.flatnonzero(dealt == k)
