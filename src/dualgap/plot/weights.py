"""A linear model's weights."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import Axes

_PER_ROW = 5


def weight_images(
    model: Any, shape: tuple[int, ...] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each class's weights as an image: the template that the class looks for.

    Parameters
    ----------
    model : fitted linear estimator, Pipeline or search
    shape : (height, width) or (height, width, 3), optional
        How a row of `X` folds into an image. The default is a square.
    ax : matplotlib Axes, optional
    """
    weights, titles = _weights(model)
    shape = tuple(shape or 2 * [math.isqrt(weights.shape[1])])
    if math.prod(shape) != weights.shape[1] or len(shape) < 2 or shape[2:] not in ((), (3,)):
        raise InputError(
            f"{weights.shape[1]:,} weights do not fold into an image of shape {shape}: give shape "
            "as (height, width) or (height, width, 3)."
        )
    ax, largest = style.axes_or_new(ax), abs(weights).max() or 1
    height, gap = shape[0] / shape[1], 0.3
    for k, (row, title) in enumerate(zip(weights, titles, strict=True)):
        left, top = 1.1 * (k % _PER_ROW), -(height + gap) * (k // _PER_ROW)
        pixels = row.reshape(shape) if len(shape) == 2 else (row.reshape(shape) / largest + 1) / 2
        extent = left, left + 1, top - height, top
        image = ax.imshow(pixels, cmap="RdBu_r", vmin=-largest, vmax=largest, extent=extent)
        ax.text(left + 0.5, top + 0.03, title, ha="center", va="bottom", fontsize="small")
    ax.set(xlim=(0, 1.1 * min(len(weights), _PER_ROW) - 0.1), ylim=(top - height, gap))
    ax.set_axis_off()
    if len(shape) == 2:
        ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.025, 0.9)), label="weight")
    return ax


def largest_weights(
    model: Any,
    count: int = 15,
    *,
    label: Any = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the `count` features with the largest weights, with a marker for each class.

    Parameters
    ----------
    model : fitted linear estimator, Pipeline or search
    count : int, default=15
    label : class label, optional
        Draw only the weights that speak for or against this class.
    feature_names : sequence of str, optional
        By default, the names that the model saw, or that a Pipeline's earlier steps give.
    ax : matplotlib Axes, optional
    """
    weights, titles = _weights(model) if label is None else _weights_for(model, label)
    order = np.argsort(-abs(weights).max(axis=0), kind="stable")[:count]
    given = models.weight_names(model) if feature_names is None else feature_names
    names = style.names_of(weights.shape[1], given)
    ax, places = style.axes_or_new(ax), np.arange(len(order))
    for k, (row, title) in enumerate(zip(weights, titles, strict=True)):
        ax.hlines(places, 0, row[order], color="#cccccc", linewidth=1, zorder=1)
        ax.scatter(
            row[order], places, 25, color=style.colour(k), marker=style.marker(k), label=title
        )
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.set_yticks(places, [names[j] for j in order], fontsize="small")
    ax.set(xlabel="weight", ylim=(len(order) - 0.5, -0.5))
    style.add_legend(ax)
    return ax


def _weights_for(model: Any, label: Any) -> tuple[Floats, list[str]]:
    """Return one class's weights, signed so that a positive one speaks for it."""
    weights, final = _weights(model)[0], models.final_estimator(model)
    classes = list(getattr(final, "classes_", ()))
    if label not in classes:
        raise InputError(f"label is {label!r}, which is not one of the model's classes.")
    k = classes.index(label)
    if len(classes) == 2:
        return (2 * k - 1) * weights, [style.literal(label)]
    if hasattr(final, "support_"):
        raise InputError("This model has weights for pairs of classes only. Use LinearSVC.")
    return weights[[k]], [style.literal(label)]


def _weights(model: Any) -> tuple[Floats, list[str]]:
    """Return the rows of `coef_`, and what each speaks for."""
    final = models.final_estimator(model)
    if not hasattr(final, "coef_"):
        raise InputError(
            f"This {type(final).__name__} has no weights: it must be linear, and fitted."
        )
    weights = np.atleast_2d(models.dense(final.coef_))
    classes = [style.literal(label) for label in getattr(final, "classes_", ())]
    if len(classes) <= 2:
        return weights, [" against ".join(classes[::-1])]
    if hasattr(final, "support_"):
        return weights, [" against ".join(pair) for pair in combinations(classes, 2)]
    return weights, classes
