"""A classifier's regions in the plane, with its margins, support vectors and slacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import INK, Axes

_RESOLUTION = 250
_MOST_SLACKS = 150


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the regions of a classifier or one-class model that was fitted to two features.

    With two classes, the margins are dashed, and a line joins each row that has slack to the
    nearest point of its own margin. Support vectors are ringed if `X` is the training data.

    Parameters
    ----------
    model : fitted estimator, Pipeline or search
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,)
        Not needed for a one-class model.
    feature_names : sequence of str, optional
    ax : matplotlib Axes, optional
    """
    if np.shape(X)[1:] != (2,):
        raise InputError(f"A decision boundary needs two features, and X has shape {np.shape(X)}.")
    if not hasattr(model, "decision_function"):
        raise InputError(
            "A decision boundary needs a classifier; for a regressor, see predictions."
        )
    points, fitted = models.dense(X), model.predict(X)
    has_classes = hasattr(model, "classes_")
    labels = model.classes_ if has_classes else ["outlier", "inlier"]
    groups = (
        models.class_indices(model, models.targets(y, len(points))) if has_classes else fitted > 0
    )
    low, high = points.min(axis=0), points.max(axis=0)
    padding = 0.12 * np.where(high > low, high - low, 1)
    mesh = np.meshgrid(*np.linspace(low - padding, high + padding, _RESOLUTION).T)
    grid = np.column_stack([axis.ravel() for axis in mesh])
    if hasattr(X, "iloc"):
        grid = type(X)(grid, columns=X.columns)

    ax, shown = style.axes_or_new(ax), models.rows_to_draw(len(points))
    size = 22 if len(shown) < 500 else 7
    for k, label in enumerate(labels):
        look = {"color": style.colour(k), "marker": style.marker(k), "linewidths": 0, "zorder": 3}
        name = style.literal(label if isinstance(label, str) else f"class {label}")
        ax.scatter(*points[shown][groups[shown] == k].T, size, label=name, **look)
    if len(labels) == 2:
        scores = model.decision_function(grid).reshape(mesh[0].shape)
        ax.contourf(*mesh, scores, [-np.inf, 0, np.inf], colors=style.COLOURS[:2], alpha=0.12)
        _contour(ax, mesh, scores, 0, "solid")
        if has_classes:
            width, own_scores = models.margin_width(model), model.decision_function(X)[shown]
            _margins(ax, mesh, scores, width, points[shown], groups[shown], own_scores)
    else:
        regions = models.class_indices(model, model.predict(grid)).reshape(mesh[0].shape)
        for k in np.unique(regions):
            ax.contourf(*mesh, regions == k, [0.5, 1.5], colors=[style.colour(k)], alpha=0.14)
    final = models.final_estimator(model)
    if hasattr(final, "support_") and final.shape_fit_[0] == len(points):
        ring = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.7, "zorder": 3}
        support = points[np.intersect1d(final.support_, shown)]
        ax.scatter(*support.T, 4 * size, label="support vector", **ring)
    names = style.names_of(2, feature_names, model)
    ax.set(xlabel=names[0], ylabel=names[1])
    style.add_legend(ax, columns_below=3)
    return ax


def _margins(
    ax: Axes,
    mesh: Sequence[Floats],
    scores: Floats,
    width: float,
    points: Floats,
    groups: np.ndarray,
    own_scores: Floats,
) -> None:
    segments = []
    for group, side in enumerate((-1, 1)):
        line = _contour(ax, mesh, scores, side * width, "dashed")
        short = points[(groups == group) & (side * own_scores < width * (1 - 1e-2))]
        if len(line) and len(short) <= _MOST_SLACKS:
            unit = np.ptp(mesh, axis=(1, 2))  # nearest as the eye sees it, whatever the scales
            nearest = (((short[:, None] - line) / unit) ** 2).sum(axis=2).argmin(axis=1)
            segments += [
                (a, b, (np.nan, np.nan)) for a, b in zip(short, line[nearest], strict=True)
            ]
    ax.plot([], [], color=INK, linestyle="dashed", linewidth=0.9, label="margin")
    if segments:
        ax.plot(*np.concatenate(segments).T, color=style.GREY, linewidth=0.9, label="slack")


def _contour(ax: Axes, mesh: Sequence[Floats], scores: Floats, level: float, dashes: str) -> Floats:
    """Draw one level of the scores, and return the points along it."""
    if not scores.min() < level < scores.max():
        return np.empty((0, 2))
    width = 0.9 if level else 1.6
    lines = ax.contour(*mesh, scores, [level], colors=INK, linestyles=dashes, linewidths=width)
    return lines.get_paths()[0].vertices
