"""Reading fitted models through their public attributes, also inside a Pipeline or a search."""

from contextlib import suppress
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.errors import InputError

_MOST_POINTS = 3000


def final_estimator(model: Any) -> Any:
    """Return the estimator at the end of any searches and Pipelines."""
    while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
        model = model.best_estimator_ if hasattr(model, "best_estimator_") else model.steps[-1][1]
    return model


def weight_names(model: Any) -> Any:
    """Return the names of the features that reach the final estimator, or None if unknown."""
    model = getattr(model, "best_estimator_", model)
    if len(getattr(model, "steps", ())) > 1:
        with suppress(AttributeError):  # a step that does not name its output
            return model[:-1].get_feature_names_out()
    return getattr(final_estimator(model), "feature_names_in_", None)


def dense(array: Any) -> Floats:
    """Return a dense float array."""
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=float)


def class_indices(model: Any, y: Any) -> Indices:
    """Return the place of each label among the model's classes."""
    places = {label: i for i, label in enumerate(model.classes_.tolist())}
    try:
        return np.array([places[label] for label in np.ravel(y).tolist()], dtype=np.intp)
    except KeyError as error:
        raise InputError(f"y holds {error}, which is not one of the model's classes.") from None


def targets(y: Any, count: int) -> np.ndarray:
    """Return `y` as a vector, after checking that it has a value for each of `count` rows."""
    if y is None or np.size(y) != count:
        raise InputError(f"This picture needs y, with one value for each of the {count:,} rows.")
    return np.ravel(y)


def rows_to_draw(count: int) -> Indices:
    """Return all rows, or a fixed random sample if they would only blot each other out."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, _MOST_POINTS, replace=False))


def margin_width(model: Any) -> float:
    """Return the score that the loss asks of every row."""
    return float(getattr(final_estimator(model), "delta", 1.0))
