"""Fitting to a Dask array, whose chunks are checked where they lie.

An estimator's `fit_shards` gets a summary in the form of `Data`. Its `X` is the shards, whose costs
are the sample weights. Its `y` and `weights` have one entry per class: enough to build any problem.
"""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from dualgap.core.arrays import Floats, Rows
from dualgap.core.blocks import RowBlock, StoredBlock, Sums
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.estimators.deferred import aligned, computed, dask_rows, is_dask
from dualgap.estimators.inputs import check_data, check_rows, check_weights
from dualgap.estimators.kernel.choice import entry_variance
from dualgap.problems.linear.problem import LinearProblem

_CHECKED_ROWS = 1000  # of a chunk, by which to tell that it was computed again as it first was


class _Summary(NamedTuple):
    """What the client learns of a chunk. A regressor's rows all have the label 0."""

    is_sparse: bool
    labels: np.ndarray
    totals: np.ndarray
    checksums: Floats


class _Chunk(NamedTuple):
    X: Rows
    y: np.ndarray
    weights: Floats
    summary: _Summary


def fit_dask(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Data:
    """Fit `estimator` on the current cluster, or here if there is none. Return what it saw."""
    from dualgap.cluster.tasks import current_client

    if is_outlier_detector(estimator):
        y = None
    elif y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but y is None.")
    if (client := current_client()) is None:
        data, fit = check_data(estimator, *computed(X, y, sample_weight)), estimator.fit_data
    else:
        data, fit = _shard(estimator, client, X, y, sample_weight), estimator.fit_shards
    with estimator.start_run() as run:
        fit(data, run)
    return data


def _shard(estimator: Any, client: Any, X: Any, y: Any, sample_weight: Any) -> Data:
    from dualgap.cluster.shards import Shards
    from dualgap.cluster.tasks import gather, start_on_chunks

    X, y, sample_weight = aligned(X, y, sample_weight)
    X = _with_known_sizes(dask_rows(estimator, X, reset=True))
    if X.shape[0] == 0:
        raise InputError("X has no rows.")
    X = X if all(X.chunks[0]) else X.blocks[np.flatnonzero(X.chunks[0])]
    columns = _cut(y, X.chunks[0], "y"), _cut(sample_weight, X.chunks[0], "sample_weight")
    chunks = start_on_chunks(
        client, partial(_check_chunk, clone(estimator), X.shape[1]), X, *columns
    )
    summaries = gather(client, client.map(attrgetter("summary"), chunks, pure=False))

    labels, totals = _join(summaries)
    labels, totals, left_out = labels[totals > 0], totals[totals > 0], labels[totals == 0]
    classes = labels if is_classifier(estimator) else np.empty(0)
    if len(classes) == 1:
        raise InputError("The number of classes has to be greater than one; got 1 class.")
    builders = [partial(_to_block, classes, summary.checksums) for summary in summaries]
    shards = Shards.of(client, chunks, X.chunks[0], X.shape[1], builders)
    return Data(shards, np.arange(len(labels)), totals, classes, left_out)


def is_sharded(data: Data) -> bool:
    """Tell whether `data` is the summary of rows on a cluster."""
    return getattr(data.X, "is_remote", False)


def build_on_shards(estimator: Any, summary: Data) -> tuple[LinearProblem, Any]:
    """Return the problem that a linear `estimator` builds, and the shards, now with its costs."""
    problem, costs = estimator.build_problem(summary)
    summary.X.transform(_weigh, costs / summary.weights)
    return problem, summary.X


def by_row(summary: Data) -> Data:
    """Return the data with each row's target and weight, and with `X` still on the workers."""
    from dualgap.cluster.rows import RemoteRows

    X = RemoteRows(summary.X)
    y, weights = np.hstack(X.collect(attrgetter("y", "costs")))
    y = y.astype(np.intp) if len(summary.classes) else y
    return replace(summary, X=X, y=y, weights=weights)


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


def _with_known_sizes(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _cut(values: Any, sizes: tuple[int, ...], name: str) -> Any:
    """Return `values` in chunks of `sizes`. One value alone stands for every row, and is kept."""
    import dask.array as da

    if values is None or np.isscalar(values):
        return values
    if is_dask(values):
        values = values.to_dask_array() if hasattr(values, "to_dask_array") else values
    else:
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    values = _with_known_sizes(values)
    if values.shape not in ((sum(sizes),), (sum(sizes), 1)):
        raise InputError(f"{name} has shape {values.shape}, but X has {sum(sizes)} rows.")
    return (values[:, 0] if values.ndim == 2 else values).rechunk((sizes,))


def _check_chunk(estimator: Any, features: int, X: Any, y: Any, weights: Any) -> _Chunk:
    classifies = is_classifier(estimator)
    try:
        X = check_rows(clone(estimator).adopt(n_features_in_=features), X)
        y, kind = np.zeros(X.shape[0]) if y is None else y, None if classifies else np.float64
        y = check_array(column_or_1d(y), ensure_2d=False, dtype=kind, input_name="y")
        if len(y) != X.shape[0]:
            raise InputError(f"y has {len(y)} entries, but X has {X.shape[0]} rows.")
        weightless = weights is not None and not np.any(weights)
        weights = np.zeros(len(y)) if weightless else check_weights(weights, len(y))
        labels, owners = np.unique(y if classifies else np.zeros(len(y)), return_inverse=True)
        check_classification_targets(labels.repeat(2))  # it warns of labels that are all different
    except ValueError as error:
        raise InputError(f"In one chunk of the data: {error}") from error
    X = X if sp.issparse(X) else np.ascontiguousarray(X)
    totals, stride = np.bincount(owners, weights), len(y) // _CHECKED_ROWS + 1
    checksums = np.append(totals, [abs(X[::stride]).sum(), 0 if classifies else abs(y).sum()])
    return _Chunk(X, y, weights, _Summary(sp.issparse(X), labels, totals, checksums))


def _join(summaries: list[_Summary]) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of all chunks, and the weight of each."""
    if len({summary.is_sparse for summary in summaries}) > 1:
        raise InputError("Some chunks of X are sparse and some are dense. Make them all alike.")
    labels, owners = np.unique(np.concatenate([s.labels for s in summaries]), return_inverse=True)
    totals = np.bincount(owners, np.concatenate([s.totals for s in summaries]))
    if not totals.any():
        raise InputError("Every sample_weight is zero; at least one must be above zero.")
    return labels, totals


def _to_block(classes: np.ndarray, checksums: Floats, chunk: _Chunk) -> StoredBlock:
    X, y, weights, summary = chunk
    if len(checksums) != len(summary.checksums) or not np.allclose(
        checksums, summary.checksums, rtol=1e-7, atol=0
    ):
        raise InputError(
            "A worker was lost, and its rows came out differently when they were computed again, "
            "so there is no model. Seed what is random, and leave the files alone during a fit."
        )
    if len(classes):
        y = np.minimum(classes.searchsorted(y), len(classes) - 1)
    return StoredBlock(X, y.astype(np.float64), weights)


def _weigh(block: RowBlock, factors: Floats) -> StoredBlock:
    factor = factors[block.y.astype(np.intp)] if len(factors) > 1 else factors
    return StoredBlock(block.X, block.y, factor * block.costs)
