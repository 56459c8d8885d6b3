"""What a low-rank estimator asks of a cluster's shards, beyond a linear model."""

from typing import Any

import numpy as np

from dualgap.core.blocks import RowBlock, StoredBlock, Sums
from dualgap.core.data import Data
from dualgap.core.run import Run
from dualgap.estimators.kernel.choice import entry_variance
from dualgap.problems.nystroem.features import FeatureMap


def shard_features(block: RowBlock, message: tuple[FeatureMap, float]) -> StoredBlock:
    """Return `block` with features for its rows, given the bytes that each may keep."""
    feature_map, bytes_per_row = message
    return feature_map.of_block(block, bytes_per_row * len(block.y), Run())


def shard_variance(summary: Data) -> float:
    """Return the `entry_variance` of all the shards' rows, before a problem is posed on them."""
    weight = summary.weights.sum()
    mean = summary.X.reduce(_entry_sum, None)[0] / weight
    return float(summary.X.reduce(_spread_around, mean)[0] / weight)


def _entry_sum(block: RowBlock, state: Any, _: None) -> tuple[Any, Sums]:
    return state, (np.sum(block.costs @ block.X) / block.X.shape[1],)


def _spread_around(block: RowBlock, state: Any, mean: float) -> tuple[Any, Sums]:
    if (weight := block.costs.sum()) == 0:
        return state, (0.0,)
    own_mean = _entry_sum(block, state, None)[1][0] / weight
    within = entry_variance(Data(block.X, block.y, block.costs, np.empty(0)))
    return state, (weight * (within + (own_mean - mean) ** 2),)
