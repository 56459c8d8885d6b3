"""Writing the predictions for a file, batch by batch."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import IO, Any

import numpy as np

from dualgap.cli.saved_model import Batch
from dualgap.cli.terminal import printable
from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted, readings
from dualgap.tables.schema import UNSEEN, Columns
from dualgap.tables.scores import new_score
from dualgap.tables.small_jobs import uncompiled_if_small

_FORMULA = re.compile(r"[\s\0]*(=|[-+@][-+]*[^-+])")


@dataclass(frozen=True)
class Extras:
    """What is written beside the predictions, and whether all of it goes to a terminal."""

    keep: Sequence[str]
    probabilities: bool
    decision: bool
    terminal: bool


def write_predictions(
    batches: Iterable[Batch], extras: Extras, stream: IO[str], tell: Callable[[str], None]
) -> dict[str, Any]:
    """Write one line of CSV per row, and return the summary that `--json` prints."""
    writer = csv.writer(stream, lineterminator="\n")
    rows, score = 0, None
    notes: list[str] = []
    unseen: Counter[str] = Counter()
    for batch in batches:
        model = batch.model
        encoded = model.encode(batch.X)
        vectors = len(getattr(model.estimator, "support_", ()))
        predicted = uncompiled_if_small(model.predict_encoded, encoded, vectors)
        columns = _columns(batch, encoded, predicted, extras)
        if score is None:
            score = new_score(model.target)
            writer.writerow(_as_text(name, extras) for name in columns)
        writer.writerows(zip(*columns.values(), strict=True))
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
        "notes": notes,
    }


def _columns(
    batch: Batch, encoded: Rows, predicted: np.ndarray, extras: Extras
) -> dict[str, list[Any]]:
    estimator, classes = batch.model.estimator, batch.model.target.categories
    if classes is not None:
        predicted = np.array([_as_text(name, extras) for name in classes], object)[predicted]
    results = {"prediction": predicted.tolist()}
    if extras.probabilities:
        if classes is None or not hasattr(estimator, "predict_proba"):
            raise InputError("This model has no probabilities: train a classifier --probability.")
        names = [f"probability_{name}" for name in classes]
        results |= zip(names, estimator.predict_proba(encoded).T.tolist(), strict=True)
    if extras.decision:
        if classes is None:
            raise InputError("A regression has no decision values beyond its predictions.")
        values = estimator.decision_function(encoded).reshape(len(predicted), -1)
        names = [f"decision_{name}" for name in classes] if len(classes) > 2 else ["decision"]
        if len(classes) > 2 and getattr(estimator, "decision_function_shape", None) == "ovo":
            names = [f"decision_{a}_vs_{b}" for a, b in combinations(classes, 2)]
        results |= zip(names, values.T.tolist(), strict=True)
    kept = {}
    for position in map(batch.table.find, extras.keep):
        name = batch.table.names[position]
        cells = batch.table.cells[:, position].tolist()
        kept[f"{name} (input)" if name in results else name] = [_as_text(c, extras) for c in cells]
    return kept | results


def _as_text(cell: str, extras: Extras) -> str:
    """Return `cell` so that a spreadsheet does not run it as a formula, nor a terminal as codes."""
    if extras.terminal:
        return printable(cell)
    return f"'{cell}" if _FORMULA.match(cell) and not readings(cell) else cell
