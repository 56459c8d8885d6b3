"""Writing the predictions for a file, batch by batch."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from dualgap.cli.outputs import Output, Results
from dualgap.cli.saved_model import Batch
from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.schema import UNSEEN, Columns
from dualgap.tables.scores import new_score
from dualgap.tables.small_jobs import uncompiled_if_small


@dataclass(frozen=True)
class Extras:
    """What is written beside the predictions."""

    keep: Sequence[str]
    probabilities: bool
    decision: bool


def write_predictions(
    batches: Iterable[Batch], extras: Extras, output: Output, tell: Callable[[str], None]
) -> dict[str, Any]:
    """Write one row of results per row, and return the summary that `--json` prints."""
    rows, score = 0, None
    notes: list[str] = []
    unseen: Counter[str] = Counter()
    for batch in batches:
        model = batch.model
        encoded = model.encode(batch.X)
        vectors = len(getattr(model.estimator, "support_", ()))
        predicted = uncompiled_if_small(model.predict_encoded, encoded, vectors)
        output.write(_columns(batch, encoded, predicted, extras))
        score = score or new_score(model.target)
        if batch.y is not None:
            present = model.target.is_present(batch.y)
            score.add(batch.y[present], predicted[present])
        if isinstance(model.features, Columns):
            for column, values in zip(model.features.columns, batch.X.T, strict=True):
                if column.categories is not None:
                    unseen[column.name] += int((values == UNSEEN).sum())
        notes += batch.table.notes
        rows += len(predicted)
        tell(f"Predicted {rows:,} rows")
    assert score is not None  # a file has at least one batch
    notes += [
        f"Rows whose {quoted(name)} is a category that training never saw: {count:,}."
        for name, count in (+unseen).items()
    ]
    return {
        "rows": rows,
        "classes": model.target.categories,
        "scored_rows": score.rows,
        "score": score.summary() if score.rows else None,
        "notes": notes + output.notes(),
    }


def _columns(batch: Batch, encoded: Rows, predicted: np.ndarray, extras: Extras) -> Results:
    estimator, classes = batch.model.estimator, batch.model.target.categories
    results = {"prediction": predicted if classes is None else np.array(classes, object)[predicted]}
    if extras.probabilities:
        if classes is None or not hasattr(estimator, "predict_proba"):
            raise InputError("This model has no probabilities: train a classifier --probability.")
        names = [f"probability_{name}" for name in classes]
        results |= zip(names, estimator.predict_proba(encoded).T, strict=True)
    if extras.decision:
        if classes is None:
            raise InputError("A regression has no decision values beyond its predictions.")
        values = estimator.decision_function(encoded).reshape(len(predicted), -1)
        names = [f"decision_{name}" for name in classes] if len(classes) > 2 else ["decision"]
        if len(classes) > 2 and getattr(estimator, "decision_function_shape", None) == "ovo":
            names = [f"decision_{a}_vs_{b}" for a, b in combinations(classes, 2)]
        results |= zip(names, values.T, strict=True)
    kept = {}
    for position in map(batch.table.find, extras.keep):
        name = batch.table.names[position]
        kept[f"{name} (input)" if name in results else name] = batch.table.columns[position]
    return {**kept, **results}
