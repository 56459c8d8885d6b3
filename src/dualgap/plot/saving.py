"""Writing pictures to files, with no window and none of pyplot's state."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.core.errors import InputError, import_extra
from dualgap.files.atomic import atomic_write, check_output
from dualgap.plot import models
from dualgap.plot.boundary import decision_boundary
from dualgap.plot.fits import margins, predictions
from dualgap.plot.style import Axes
from dualgap.plot.tuning import search_heatmap
from dualgap.plot.weights import largest_weights

_FORMATS = ("png", "svg", "pdf")


def check_picture_path(path: str | os.PathLike[str]) -> None:
    """Raise an error now if a picture could not be saved to `path` after a long computation."""
    if _format(path) not in _FORMATS:
        raise InputError(f"Cannot tell the picture format of {path}: end it in .png, .svg or .pdf.")
    check_output(Path(path))
    import_extra("matplotlib", "plot")


def save_picture(path: str | os.PathLike[str], *panels: Callable[[Axes], object]) -> None:
    """Draw side by side, each function on its own axes, and write a PNG, SVG or PDF atomically."""
    check_picture_path(path)
    size = 5.6 * len(panels), 4.6
    figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
    for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(ax)
    with atomic_write(path, "wb") as stream:
        figure.savefig(stream, format=_format(path), dpi=130)


def save_fit_summary(
    path: str | os.PathLike[str],
    model: Any,
    X: Any,
    y: Any = None,
    feature_names: Sequence[str] | None = None,
) -> None:
    """Save the pictures that suit a fitted model.

    They are a regressor's predictions, a boundary over two features, or else the margins; the
    largest weights of a linear model; and the heat map of a search.
    """
    features, final = np.shape(X)[1], models.final_estimator(model)
    panels: list[Callable[[Axes], object]] = []
    if not hasattr(final, "decision_function"):
        panels.append(lambda ax: predictions(model, X, y, feature_names=feature_names, ax=ax))
    elif features == 2:
        panels.append(lambda ax: decision_boundary(model, X, y, feature_names=feature_names, ax=ax))
    else:
        panels.append(lambda ax: margins(model, X, y, ax=ax))
    if features > 2 and hasattr(final, "coef_"):
        panels.append(lambda ax: largest_weights(model, feature_names=feature_names, ax=ax))
    if hasattr(model, "cv_results_"):
        panels.append(lambda ax: search_heatmap(model, ax=ax))
    save_picture(path, *panels)


def _format(path: str | os.PathLike[str]) -> str:
    return Path(path).suffix[1:].lower()
