"""The steps of `dualgap train`: from a table to training rows, and from a fit to its summary."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.cli import report
from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.model import TableModel
from dualgap.tables.schema import ABSENT, Column, Columns, Indexed, choose_columns
from dualgap.tables.table import Table
from dualgap.tables.target import describe_target, is_present
from dualgap.tables.training import Recipe


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns."""

    target: str | None
    task: str | None
    drop: list[str]
    use: list[str]
    categorical: list[str]
    missing: list[str]


@dataclass(frozen=True)
class Prepared:
    """The rows that have a target, and an account of what was `read`."""

    features: Columns | Indexed
    target: Column
    X: Rows
    y: np.ndarray
    read: dict[str, Any]

    @property
    def task(self) -> str:
        """Classification or regression."""
        return "regression" if self.target.categories is None else "classification"


def prepare(table: Table, roles: Roles) -> Prepared:
    """Return the features and the target of `table`."""
    if table.indexed is None and roles.target is None:
        raise InputError(f"Give --target, the column to predict. {table.describe_names()}")
    if table.indexed is not None and (roles.drop or roles.use or roles.categorical):
        raise InputError(f"{table.source} is LIBSVM text, which has no columns to choose from.")
    position = table.find(roles.target or "1")
    missing = tuple(sorted({word.strip().lower() for word in roles.missing}))
    drop, use, categorical = (
        {table.find(column) for column in columns}
        for columns in (roles.drop, roles.use, roles.categorical)
    )
    target = describe_target(table, position, roles.task, missing, position in categorical)
    y = target.read(table, position)
    present = is_present(target, y)
    if present.sum() < 2:
        raise InputError(f"{table.source}: training needs two or more rows that have a target.")
    if not present.all():
        table, y = table.select(present), y[present]

    features: Columns | Indexed
    if table.indexed is None:
        candidates = [k for k in range(len(table.names)) if k != position and k not in drop]
        features, left_out = choose_columns(table, candidates, categorical, use, missing)
    else:
        features, left_out = Indexed.of(table.indexed), {}
    X = features.read(table, position)
    if X.shape[1] == 0:
        reasons = "".join(f" {quoted(name)}: {why}." for name, why in list(left_out.items())[:9])
        cure = " --use keeps a column." if left_out else ""
        raise InputError(f"{table.source} has no column to learn from.{reasons}{cure}")
    read = {
        "file": table.source,
        "rows": len(present),
        "rows_without_target": int((~present).sum()),
        **_account(features, X),
        "left_out": left_out | {table.names[k]: "--drop" for k in sorted(drop - {position})},
        "notes": [*table.notes],
    }
    return Prepared(features, target, X, y, read)


def _account(features: Columns | Indexed, X: Rows) -> dict[str, Any]:
    if isinstance(features, Indexed):
        return {"format": "libsvm", "features": X.shape[1], "sparse": not features.dense}
    gaps = {
        column.name: int(
            (np.isnan(values) if column.categories is None else values == ABSENT).sum()
        )
        for column, values in zip(features.columns, X.T, strict=True)
    }
    return {
        "format": "table",
        "columns": features.width,
        "has_header": features.has_header,
        "numbers": [column.name for column in features.columns if column.categories is None],
        "categories": {
            column.name: len(column.categories)
            for column in features.columns
            if column.categories is not None
        },
        "missing": {name: count for name, count in gaps.items() if count},
    }


def summary(
    data: Prepared, model: TableModel, tuned: bool, held_out: dict[str, Any], output: Path | None
) -> dict[str, Any]:
    """Return the report of a training, as `--json` prints it."""
    estimator = model.estimator
    return {
        "read": data.read,
        "task": data.task,
        "target": data.target.name,
        "classes": data.target.categories,
        "model": {
            "name": type(estimator).__name__,
            "parameters": estimator.get_params(),
            "tuned": tuned,
            "support_vectors": len(estimator.support_) if hasattr(estimator, "support_") else None,
        },
        "held_out": held_out,
        "certificate": report.certificate_fields(estimator.certificate_),
        "saved": output and str(output),
    }


def fit(recipe: Recipe, data: Prepared, tell: Callable[[str], None]) -> tuple[TableModel, Any]:
    """Return the model of all rows, and the held-out scores."""
    try:
        tell("Fitting all rows (the first fit after installing also compiles)")
        model = recipe.fit(data.X, data.y)
        with warnings.catch_warnings(action="ignore"):  # the fit above has given them
            return model, recipe.evaluate(data.X, data.y, tell)
    except ValueError as error:  # scikit-learn's checks raise no error of ours
        cause = " ".join(str(error).strip().splitlines()[:2])
        raise InputError(f"Cannot fit {data.read['file']}: {cause}") from error


def draw(path: Path, model: TableModel, data: Prepared) -> None:
    """Write the picture that suits `model` to `path`, with the target as it was typed."""
    from dualgap.plot import save_fit_summary

    estimator, y = copy(model.estimator), data.y
    if model.target.categories is not None:
        labels = np.array(model.target.categories, object)
        estimator.classes_, y = labels, labels[y]
    else:
        fitted = estimator.model_
        weights = "dual_coef" if hasattr(fitted, "dual_coef") else "coef"
        estimator.model_ = replace(
            fitted,
            intercept=fitted.intercept * model.scale + model.offset,
            **{weights: getattr(fitted, weights) * model.scale},
        )
        if hasattr(estimator, "epsilon"):
            estimator.epsilon *= model.scale
    names = model.feature_names()
    numbers = len(model.encoder.numeric_)
    names[:numbers] = [f"{name} (scaled)" for name in names[:numbers]]
    save_fit_summary(path, estimator, model.encode(data.X), y, names)
