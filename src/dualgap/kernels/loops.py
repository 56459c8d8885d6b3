"""Compiled passes over tiles of a kernel matrix."""

import math

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled, leaf
from dualgap.kernels.exponential import exp2
from dualgap.kernels.functions import GAUSSIAN, POLYNOMIAL, SIGMOID, TANIMOTO, Formula


@leaf
def dot(first: Floats, second: Floats) -> float:
    """Return `first @ second[: len(first)]`, summed in float64."""
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@leaf
def copy(source: Floats, target: Floats) -> None:
    """Do `target[: len(source)] = source`, without the checks that are slow to compile."""
    for k in range(len(source)):
        target[k] = source[k]


@leaf
def apply_gaussian(row: Floats, left: float, right: Floats) -> None:
    """Turn one row of inner products into values of the RBF kernel."""
    for k in range(len(row)):
        row[k] = exp2(row[k] - left - right[k])


@leaf
def apply_formula(formula: Formula, row: Floats, left: float, right: Floats) -> None:
    """Do `Formula.apply` to one row, in loops that vectorise on any processor."""
    kind, degree, coef0 = formula
    if kind == GAUSSIAN:
        apply_gaussian(row, left, right)
    elif kind == POLYNOMIAL and degree < 16:
        for k in range(len(row)):
            square, value = row[k] + coef0, 1.0
            for bit in range(4):
                value *= square if degree >> bit & 1 else 1.0
                square *= square
            row[k] = value
    elif kind == POLYNOMIAL:
        for k in range(len(row)):
            row[k] = math.pow(row[k] + coef0, float(degree))
    elif kind == SIGMOID:
        for k in range(len(row)):
            decay = exp2(-2 / math.log(2) * abs(row[k] + coef0))
            row[k] = math.copysign((1 - decay) / (1 + decay), row[k] + coef0)
    elif kind == TANIMOTO:
        for k in range(len(row)):
            union = 2 * (left + right[k]) - row[k]
            row[k] = row[k] / union if union > 0 else 1.0


@compiled
def apply_to_tile(formula: Formula, tile: Floats, left: Floats, right: Floats) -> None:
    """Turn a float64 tile of inner products into kernel values."""
    for i in range(len(tile)):
        apply_formula(formula, tile[i], left[i], right)


@compiled
def add_gaussian_sums(
    tile: Floats, left: Floats, right: Floats, weights: Floats, sums: Floats
) -> None:
    """Turn a float32 tile into RBF values, and add `tile @ weights.T` to `sums` in float64."""
    for i in range(len(tile)):
        row = tile[i]
        apply_gaussian(row, left[i], right)
        for output in range(len(weights)):
            sums[i, output] += dot(weights[output], row)


@compiled
def gather(matrix: Floats, rows: Indices, columns: Indices, factor: float) -> Floats:
    """Return `factor * matrix[np.ix_(rows, columns)]` in float64, several times sooner."""
    block = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for k in range(len(columns)):
            block[i, k] = factor * source[np.uint64(columns[k])]
    return block


@compiled
def place_mirrored(tile: Floats, top: int, left: int, table: Floats) -> None:
    """Write `tile` into `table` from row `top` and column `left`, and its mirror image too."""
    rows, columns = tile.shape
    for i in range(rows):
        copy(tile[i], table[top + i, left:])
    for k in range(columns if top != left else 0):
        target = table[left + k, top:]
        for i in range(rows):
            target[i] = tile[i, k]
