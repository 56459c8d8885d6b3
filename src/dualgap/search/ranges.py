"""Ranges of parameters that suit the data, for people who do not know what to try."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dualgap.core.data import Data
from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.choice import USED_PARAMETERS, entry_variance

_SHARES = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5]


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


def first_grid(estimator: Estimator, data: Data) -> dict[str, list[float]]:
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


def grid_around(best: Mapping[str, Any]) -> dict[str, list[float]]:
    """Return the cells next to `best`, a factor of two away."""
    fixed = ("nu", "epsilon")
    return {
        name: [value] if name.rpartition("__")[2] in fixed else [value / 2, value, value * 2]
        for name, value in best.items()
    }


def _feature_variance(data: Data) -> float:
    """Return the features' mean variance, each about its own mean."""
    means = np.asarray(data.weights @ data.X).ravel() / data.weights.sum()
    return max(entry_variance(data) - means.var(), 1e-12 * entry_variance(data)) or 1.0


def _power_of_two(value: float) -> float:
    return float(2.0 ** np.round(np.log2(value)))
