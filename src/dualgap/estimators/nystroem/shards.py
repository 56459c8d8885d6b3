"""What a low-rank estimator asks of a cluster's shards, beyond a linear model."""

from dualgap.core.blocks import RowBlock, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.nystroem.features import FeatureMap


def shard_features(block: RowBlock, message: tuple[FeatureMap, float]) -> StoredBlock:
    """Return `block` with features for its rows, given the bytes that each may keep."""
    feature_map, bytes_per_row = message
    return feature_map.of_block(block, bytes_per_row * len(block.y), Run())
