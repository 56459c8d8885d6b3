"""Shapley values, feature by feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import Axes


def shapley_summary(
    values: Any,
    X: Any,
    count: int = 15,
    *,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's Shapley value for the `count` features that matter most.

    Parameters
    ----------
    values : array-like of shape (n_samples, n_features)
        From `shapley_values`. Of several outputs, pass one: `values[:, :, k]`.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows that were explained. A point's colour is its value in that feature.
    count : int, default=15
    feature_names : sequence of str, optional
        By default, the columns of `X`.
    ax : matplotlib Axes, optional
    """
    names = getattr(X, "columns", None) if feature_names is None else feature_names
    values, X = np.asarray(values), X.tocsr() if sp.issparse(X) else np.asarray(X)
    if values.shape != X.shape:
        raise InputError(
            f"values has shape {values.shape}, but X has {X.shape}. "
            "Of several outputs, pass one: values[:, :, k]."
        )
    order = np.argsort(-abs(values).mean(axis=0), kind="stable")[:count]
    shown = models.rows_to_draw(len(values))
    values, levels = values[shown][:, order].T, models.dense(X[shown][:, order]).T
    heights = np.arange(len(order))[:, None] + np.random.default_rng(0).uniform(
        -0.25, 0.25, len(shown)
    )
    ax = style.axes_or_new(ax)
    ax.axvline(0, color=style.INK, linewidth=0.8, zorder=0)
    points = ax.scatter(values, heights, 10, _low_to_high(levels), cmap="viridis", vmin=0, vmax=1)
    labels = style.names_of(X.shape[1], names)
    ax.set_yticks(range(len(order)), [labels[j] for j in order], fontsize="small")
    ax.set(xlabel="Shapley value: the change in the decision value", ylim=(len(order) - 0.5, -0.5))
    bar = ax.figure.colorbar(points, ax=ax, label="the feature's value", aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
    return ax


def _low_to_high(levels: Floats) -> Floats:
    """Map each feature to [0, 1], so that a few extreme rows do not take up the whole scale."""
    low, high = np.percentile(levels, [5, 95], axis=1, keepdims=True)
    return ((levels - low) / np.maximum(high - low, 1e-200)).clip(0, 1)
