"""Ranges of parameters that suit the data, for people who do not know what to try."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import ParameterError
from dualgap.engine.heads import sample_reaching
from dualgap.engine.job import Sample
from dualgap.engine.plan import is_ours
from dualgap.estimators.base import Estimator
from dualgap.estimators.inputs import check_data
from dualgap.estimators.kernel.choice import USED_PARAMETERS, entry_variance

_SHARES = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5]
_REFINEMENTS = 4  # rounds around the best cell; each can also step past the grid's edge
_ON_DEMAND = 3  # of the weakest regularisations, which cost the most: tried while the scores rise

Candidates = list[dict[str, Any]]
Grid = dict[str, list[float]]


def automatic_grid(estimator: Any, sample: Sample) -> Grid:
    """Return a coarse grid for the one estimator of ours that `estimator` is or holds."""
    held = {"": estimator} if is_ours(estimator) else estimator.get_params()
    names = [name for name, value in held.items() if is_ours(value)]
    if len(names) != 1 or callable(getattr(held[names[0]], "kernel", None)):
        raise ParameterError(
            'param_grid="auto" needs an estimator of dualgap\'s with a named kernel, alone or as '
            "the only one inside a Pipeline or another wrapper."
        )
    name, final = names[0], held[names[0]]
    X, y, params = sample_reaching(estimator, name, sample) if name else sample
    grid = _coarse_grid(final, check_data(clone(final), X, y, params.get("sample_weight")))
    return {f"{name}__{key}" if name else key: values for key, values in grid.items()}


def explore(grid: Grid, evaluate: Callable[[Candidates], Floats]) -> None:
    """Try `grid` until its scores flatten, and then the cells around the best one.

    `evaluate` scores some new candidates, and returns the mean scores of all so far.
    """
    tried: Candidates = []
    scores = np.empty(0)

    def best_after(cells: Grid) -> dict[str, Any]:
        nonlocal scores
        if new := [each for each in ParameterGrid(cells) if each not in tried]:
            tried.extend(new)
            scores = np.nan_to_num(evaluate(new), nan=-np.inf)
        return tried[scores.argmax()]

    name = next((key for key in grid if _own_name(key) in ("C", "reg")), "")
    levels = grid.get(name, [])
    first = max(len(levels) - _ON_DEMAND, _ON_DEMAND)
    best = best_after(grid | {name: levels[:first]} if name else grid)
    for last, level in pairwise(levels[first - 1 :]):
        if (
            best[name] != last and scores.max() > scores.min()
        ):  # equal scores have not begun to rise
            break
        best = best_after(grid | {name: [level]})
    for _ in range(_REFINEMENTS):
        best = best_after(_grid_around(best))


def natural_strength(estimator: Estimator, data: Data) -> float:
    """Return the `C` or `reg` that plays the part of `C=1` on standardised data."""
    kernel = getattr(estimator, "kernel", "linear")
    C = 1.0
    if kernel == "linear":
        C /= max(data.X.shape[1] * _feature_variance(data) / 16, 1e-300)
    elif kernel == "precomputed":
        C /= abs(data.X.diagonal()).mean() or 1.0
    if len(data.y) and not len(data.classes):
        C *= data.y.std() or 1.0
    return _power_of_two(1 / (2 * C * data.weights.sum()) if "reg" in estimator.rules else C)


def _coarse_grid(estimator: Estimator, data: Data) -> Grid:
    """Return a coarse grid, in steps of four around the values that the data suggest."""
    grid, strength = {}, natural_strength(estimator, data)
    kernel = getattr(estimator, "kernel", "linear")
    if "C" in estimator.rules:
        grid["C"] = strength * 4.0 ** (np.arange(-4, 4) if kernel == "linear" else np.arange(-1, 4))
    if "reg" in estimator.rules:
        grid["reg"] = strength * 4.0 ** np.arange(5, -3, -1)
    if isinstance(kernel, str) and kernel in USED_PARAMETERS:
        spread = entry_variance(data) ** (1 if kernel in ("rbf", "poly", "sigmoid") else 0.5)
        steps = np.arange(-2, 3) if kernel == "rbf" else np.arange(-2, 1)
        grid["gamma"] = _power_of_two(1 / (data.X.shape[1] * spread or 1)) * 4.0**steps
    if "epsilon" in estimator.rules:
        grid["epsilon"] = _power_of_two(data.y.std() or 1.0) * np.array([1 / 16, 1 / 4])
    if "nu" in estimator.rules and "C" not in estimator.rules:
        totals = np.sort(np.bincount(data.y, data.weights)) if len(data.classes) else np.ones(2)
        grid["nu"] = np.array(_SHARES) * 2 * totals[0] / (totals[0] + totals[-1])
    return {name: values.tolist() for name, values in grid.items()}


def _grid_around(best: Mapping[str, Any]) -> Grid:
    """Return the cells next to `best`, a factor of two away."""
    fixed = ("nu", "epsilon")
    return {
        name: [value] if _own_name(name) in fixed else [value / 2, value, value * 2]
        for name, value in best.items()
    }


def _own_name(parameter: str) -> str:
    return parameter.rpartition("__")[2]


def _feature_variance(data: Data) -> float:
    """Return the features' mean variance, each about its own mean."""
    means = np.asarray(data.weights @ data.X).ravel() / data.weights.sum()
    return max(entry_variance(data) - means.var(), 1e-12 * entry_variance(data)) or 1.0


def _power_of_two(value: float) -> float:
    return float(2.0 ** np.round(np.log2(value)))
