"""What the commands found, as `--json` prints it. `report` puts the same into words."""

import json
import math
from pathlib import Path
from typing import Any

from dualgap.problems.certificate import Certificate
from dualgap.tables.dataset import Dataset
from dualgap.tables.schema import Indexed


def as_json(summary: dict[str, Any]) -> str:
    """Return `summary` as strict JSON, in which a number that is not finite is text."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(summary), indent=2, default=lambda number: number.item())


def of_certificate(certificate: Certificate) -> dict[str, Any]:
    """Return the figures that sum up `certificate`."""
    names = "status", "primal", "dual", "gap", "relative_gap", "kkt_violation"
    return {name: getattr(certificate, name) for name in names}


def of_training(
    data: Dataset, estimator: Any, tuned: bool, held_out: dict[str, Any], output: Path | None
) -> dict[str, Any]:
    """Return what was read, what was fitted, and how good that is."""
    return {
        "read": {
            "file": data.source,
            "rows": len(data.y) + data.rows_without_target,
            "rows_without_target": data.rows_without_target,
            **_of_features(data),
            "left_out": data.left_out,
            "notes": data.notes,
        },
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
        "certificate": of_certificate(estimator.certificate_),
        "saved": output and str(output),
    }


def _of_features(data: Dataset) -> dict[str, Any]:
    if isinstance(data.features, Indexed):
        return {"format": "libsvm", "features": data.X.shape[1], "sparse": not data.features.dense}
    columns = data.features.columns
    gaps = ((~c.is_present(values)).sum() for c, values in zip(columns, data.X.T, strict=True))
    return {
        "format": "table",
        "columns": data.features.width,
        "has_header": data.features.has_header,
        "numbers": [c.name for c in columns if c.categories is None],
        "categories": {c.name: len(c.categories) for c in columns if c.categories is not None},
        "missing": {c.name: int(count) for c, count in zip(columns, gaps, strict=True) if count},
    }
