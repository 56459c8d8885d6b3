"""What the commands found, as `--json` prints it. `report` puts the same into words."""

import json
import math
from typing import Any

from dualgap.problems.certificate import Certificate
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.dataset import Dataset
from dualgap.tables.importance import column_shares
from dualgap.tables.indexed import Indexed
from dualgap.tables.model import TableModel
from dualgap.tables.target import Label
from dualgap.tables.training import Recipe


def as_json(summary: dict[str, Any]) -> str:
    """Return `summary` as strict JSON, in which a number that is not finite is text."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(finite, value))
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(summary), indent=2, default=lambda number: number.item())


def of_certificate(certificate: Certificate) -> dict[str, Any]:
    """Return the figures that sum up `certificate`."""
    names = "status", "primal", "dual", "gap", "relative_gap", "kkt_violation"
    return {name: getattr(certificate, name) for name in names}


def of_training(
    data: Dataset, model: BaseTableModel, recipe: Recipe, held_out: dict[str, Any]
) -> dict[str, Any]:
    """Return what was read, what was fitted, and how good that is."""
    each = [_of_target(data, part, recipe) for part in model.parts]
    return {
        "read": {
            "file": data.source,
            "rows": len(data) + data.rows_without_target,
            "rows_without_target": data.rows_without_target,
            **_of_features(data, model),
            "left_out": data.left_out,
            "notes": data.notes,
        },
        **(each[0] if len(each) == 1 else {"targets": each}),
        "held_out": held_out,
        "certificate": of_certificate(model.certificate_),
    }


def _of_target(data: Dataset, part: TableModel, recipe: Recipe) -> dict[str, Any]:
    estimator, is_label = part.estimator, isinstance(part.target, Label)
    return {
        "task": data.task(part.target),
        "target": part.target.name,
        "classes": part.target.categories,
        "model": {
            "name": type(estimator).__name__,
            "parameters": estimator.get_params(),
            "tuned": recipe.tune,
            "support_vectors": len(estimator.support_) if hasattr(estimator, "support_") else None,
        },
        "importance": {} if is_label else column_shares(part, data, recipe.seed),
    }


def _of_features(data: Dataset, model: BaseTableModel) -> dict[str, Any]:
    features = data.features
    if isinstance(features, Indexed):
        return {"format": "libsvm", "features": data.X.shape[1], "sparse": not features.dense}
    columns: Any = features.columns
    pairs = zip(columns, features.without_terms(data.X).T, strict=True)
    gaps = {column.name: int((~column.is_present(values)).sum()) for column, values in pairs}
    dates = {column.name: ["trend"] for column in columns if column.kind == "dates"}
    for k, cycle in model.encoder.cycles_:
        dates[columns[k].name].append(cycle)
    return {
        "format": "table",
        "columns": features.width,
        "has_header": features.has_header,
        "numbers": [c.name for c in columns if c.kind == "numbers"],
        "categories": {c.name: len(c.categories) for c in columns if c.kind == "categories"},
        "dates": dates,
        "text": {text.name: sum(map(len, text.vocabularies)) for text in features.texts},
        "missing": {name: count for name, count in gaps.items() if count},
    }
