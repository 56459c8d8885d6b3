"""The picture of `dualgap train --plot`."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualgap.plot import save_fit_summary
from dualgap.tables.dataset import Dataset
from dualgap.tables.model import TableModel


def draw(path: Path, model: TableModel, data: Dataset) -> None:
    """Write the picture of the first target's `model` to `path`, with that target as typed."""
    if model.target.categories is None:
        estimator, y = _in_the_targets_units(model), data.ys[0]
    elif data.finds_anomalies:
        estimator, y = model.estimator, None
    else:
        estimator = copy(model.estimator).adopt(classes_=model.classes_)
        y = model.spelled(data.ys[0])
    names = model.feature_names()
    numbers = len(model.encoder.numeric_)
    names[:numbers] = [f"{name} (scaled)" for name in names[:numbers]]
    save_fit_summary(path, estimator, model.encode(data.X), y, names)


def _in_the_targets_units(model: TableModel) -> Any:
    estimator, fitted = copy(model.estimator), model.estimator.model_
    if hasattr(estimator, "epsilon"):
        estimator.epsilon *= model.scale
    weights = "dual_coef" if hasattr(fitted, "dual_coef") else "coef"
    scaled = {weights: getattr(fitted, weights) * model.scale}
    intercept = fitted.intercept * model.scale + model.offset
    return estimator.adopt(model_=replace(fitted, intercept=intercept, **scaled))
