"""Writing the predictions for a file, batch by batch."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

import numpy as np

from dualgap.cli.outputs import Output, Results
from dualgap.cli.saved_model import Batch
from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.model import TableModel
from dualgap.tables.schema import UNSEEN, Columns
from dualgap.tables.scores import Scores
from dualgap.tables.target import Label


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
    rows, scores = 0, None
    notes: list[str] = []
    unseen: Counter[str] = Counter()
    for batch in batches:
        parts, encoded = batch.model.parts, batch.model.encode(batch.X)
        predictions = [part.predict_encoded(encoded) for part in parts]
        output.write(_results(batch, encoded, predictions, extras))
        scores = scores or Scores([part.target for part in parts])
        rankings = [
            part.estimator.decision_function(encoded) if y is not None and part.is_binary else None
            for part, y in zip(parts, batch.ys, strict=True)
        ]
        scores.add(batch.ys, predictions, rankings)
        if isinstance(features := batch.model.features, Columns):
            plain = features.without_terms(batch.X)
            for column, values in zip(features.columns, plain.T, strict=True):
                if column.kind == "categories":
                    unseen[column.name] += int((values == UNSEEN).sum())
        notes += batch.table.notes
        rows += len(batch.table)
        tell(f"Predicted {rows:,} rows")
    assert scores is not None  # a file has at least one batch
    notes += [
        f"Rows whose {quoted(name)} is a category that training never saw: {count:,}."
        for name, count in (+unseen).items()
    ]
    classes = {target.name: target.categories for target in scores.targets}
    return {
        "rows": rows,
        "classes": classes if len(classes) > 1 else scores.targets[0].categories,
        "scored_rows": scores.rows,
        "score": scores.summary() if scores.rows else None,
        "notes": notes + output.notes(),
    }


def _results(batch: Batch, X: Rows, predictions: list[np.ndarray], extras: Extras) -> Results:
    """Return the columns to write. With several targets, each name says which it is about."""
    parts = batch.model.parts
    endings = [f"_{part.target.name}" if len(parts) > 1 else "" for part in parts]
    results: dict[str, np.ndarray] = {}
    if isinstance(parts[0].target, Label):
        labels = [part.target.name for part in parts]
        sets = [",".join(compress(labels, row)) for row in np.transpose(predictions).tolist()]
        results["prediction"] = np.array(sets, object)
    else:
        for part, ending, predicted in zip(parts, endings, predictions, strict=True):
            results[f"prediction{ending}"] = part.spelled(predicted)
    classifiers = [
        pair for pair in zip(parts, endings, strict=True) if hasattr(pair[0], "classes_")
    ]
    if extras.probabilities:
        if not (classifiers and hasattr(classifiers[0][0], "predict_proba")):
            raise InputError("This model has no probabilities: train a classifier --probability.")
        for part, ending in classifiers:
            results |= _probabilities(part, X, f"probability{ending}")
    if extras.decision:
        if not classifiers:
            raise InputError("A regression has no decision values beyond its predictions.")
        for part, ending in classifiers:
            results |= _decisions(part, X, f"decision{ending}")
    kept = {}
    for position in map(batch.table.find, extras.keep):
        name = batch.table.names[position]
        kept[f"{name} (input)" if name in results else name] = batch.table.columns[position]
    return {**kept, **results}


def _probabilities(part: TableModel, X: Rows, stem: str) -> dict[str, np.ndarray]:
    columns = part.estimator.predict_proba(X).T
    if isinstance(part.target, Label):
        return {stem: columns[1]}
    return dict(zip((f"{stem}_{label}" for label in part.classes_), columns, strict=True))


def _decisions(part: TableModel, X: Rows, stem: str) -> dict[str, np.ndarray]:
    values = part.estimator.decision_function(X)
    if part.is_binary:
        return {stem: values}
    names = [f"{stem}_{label}" for label in part.classes_]
    if getattr(part.estimator, "decision_function_shape", None) == "ovo":
        names = [f"{stem}_{a}_vs_{b}" for a, b in combinations(part.classes_, 2)]
    return dict(zip(names, values.T, strict=True))
