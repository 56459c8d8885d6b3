"""The picture of `dualgap train --plot`."""

from copy import copy
from pathlib import Path

from dualgap.plot import save_fit_summary
from dualgap.tables.dataset import Dataset
from dualgap.tables.model import TableModel


def draw(path: Path, model: TableModel, data: Dataset) -> None:
    """Write the picture of the first target's `model` to `path`, with that target as typed."""
    if model.target.categories is None:
        estimator, y = model.in_the_targets_units(), data.ys[0]
    elif data.finds_anomalies:
        estimator, y = model.estimator, None
    else:
        estimator = copy(model.estimator).adopt(classes_=model.classes_)
        y = model.spelled(data.ys[0])
    names = model.feature_names()
    numbers = len(model.encoder.numeric_)
    names[:numbers] = [f"{name} (scaled)" for name in names[:numbers]]
    save_fit_summary(path, estimator, model.encode(data.X), y, names)
