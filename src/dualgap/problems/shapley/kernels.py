"""Shapley values of `Σ coefficient · k(x, vector)`, a tile of vectors and of rows at a time."""

from functools import partial

import numpy as np

from dualgap.core.arrays import Floats, Mask, Rows, as_dense, spans
from dualgap.core.run import Run
from dualgap.kernels.functions import Kernel
from dualgap.problems.shapley.quadrature import LANES, Factors, Rules, Scratch, add_shapley_values

SEPARABLE_KERNELS = ("rbf", "laplacian", "chi2")
"""The kernels `exp(−gamma · Σ distance(xⱼ, vⱼ))`, which are products over the features."""

_ROWS = 32  # explained rows at a time
_BACKGROUND_ENTRIES = 2**17  # factors at a time, so that they stay in the processor's cache
_PIECES = 16  # the most partial sums, whatever the number of threads


def kernel_shapley_values(
    kernel: Kernel, vectors: Rows, coefficients: Rows, X: Rows, background: Rows, run: Run
) -> Floats:
    """Return rows × features × functions, for `coefficients` of vectors × functions."""
    values = np.zeros((*X.shape, coefficients.shape[1]))
    tiles = [slice(start, start + LANES) for start in range(0, vectors.shape[0], LANES)]
    pieces = [tiles[piece] for piece in spans(len(tiles), -(-len(tiles) // _PIECES))]
    low, high = (
        as_dense(ends).ravel() for ends in (background.min(axis=0), background.max(axis=0))
    )
    for batch in spans(X.shape[0], _ROWS):
        rows = as_dense(X[batch])
        varies = ((rows != low) | (rows != high)).any(axis=0)
        if varies.any():
            rules = Rules.for_features(int(varies.sum()))
            add_up = partial(
                _add_up, kernel, vectors, coefficients, rows, background, varies, rules
            )
            values[batch, varies] = sum(run.map(partial(add_up, run), pieces))
    return values / background.shape[0]


def _add_up(
    kernel: Kernel,
    vectors: Rows,
    coefficients: Rows,
    rows: Floats,
    background: Rows,
    varies: Mask,
    rules: Rules,
    run: Run,
    tiles: list[slice],
) -> Floats:
    """Return the sums over some `tiles` of vectors and the background, for features that vary."""
    background, features = background[:, varies], int(varies.sum())
    scratch, total = (
        Scratch.for_features(features),
        np.zeros((len(rows), features, coefficients.shape[1])),
    )
    for tile in tiles:
        some = as_dense(vectors[tile])
        lanes = np.zeros((len(varies), LANES))
        lanes[:, : len(some)] = some.T
        explained = _factors(kernel, rows[:, varies], lanes[varies])
        sums = np.zeros(explained.values.shape)
        for span in spans(background.shape[0], _BACKGROUND_ENTRIES // (features * LANES)):
            run.out_of_time()  # passes Ctrl-C on
            others = _factors(kernel, as_dense(background[span]), lanes[varies])
            add_shapley_values(explained, others, rules, scratch, sums)
        sums *= _factors(kernel, rows[:1, ~varies], lanes[~varies]).values.prod(axis=1)
        total += sums[:, :, : len(some)] @ as_dense(coefficients[tile])
    return total


def _factors(kernel: Kernel, rows: Floats, lanes: Floats) -> Factors:
    rows = np.ascontiguousarray(rows, np.float64)
    distances = rows[:, :, None] - lanes
    with np.errstate(over="ignore"):
        (np.abs if kernel.name == "laplacian" else np.square)(distances, out=distances)
        if kernel.name == "chi2":
            distances /= np.maximum(rows[:, :, None] + lanes, np.finfo(float).tiny)
        distances *= -kernel.gamma
    return Factors(rows, np.exp(distances, out=distances))
