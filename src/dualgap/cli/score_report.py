"""Scores, in words."""

from collections.abc import Sequence
from typing import Any

from dualgap.cli.layout import grid, shortened
from dualgap.cli.terminal import printable

_MAX_CLASSES_IN_A_MATRIX = 12
_MEASURES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "mean accuracy per class",
    "auc": "area under the ROC curve",
    "f1": "F1 of {rare}",
    "average_precision": "average precision of {rare}",
    "exact_match": "rows with every label right",
    "f1_micro": "F1 over all labels",
    "f1_macro": "mean F1",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "r2": "R²",
}
_ON_REQUEST = "f1", "average_precision", "f1_macro"

Score = dict[str, Any]


def scores(
    rows: str, score: Score, baseline: Score | None, classes: Any, metric: str | None = None
) -> str:
    """Return the scores on some `rows`, beside any `baseline`'s, with `metric` first.

    With several targets, `classes` holds those of each by its name.
    """
    if "exact_match" in score:
        shown = ["exact_match", "f1_micro", "f1_macro"]
        return f"Scores on {rows}\n{_table(shown, score, baseline, 'commonest', '')}"
    if "targets" not in score:
        return _of_target(f"Scores on {rows}", score, baseline, classes, metric)
    return "\n\n".join(
        _of_target(
            printable(f"Scores of {name} on {rows}"),
            each,
            baseline and baseline["targets"][name],
            classes[name],
            metric,
        )
        for name, each in score["targets"].items()
    )


def _of_target(
    title: str,
    score: Score,
    baseline: Score | None,
    classes: Sequence[str] | None,
    metric: str | None,
) -> str:
    usual = [key for key in _MEASURES if key in score and key not in (*_ON_REQUEST, metric)]
    shown = [metric, *usual] if metric else usual
    if not classes:
        return f"{title}\n{_table(shown, score, baseline, 'the mean', '')}"
    rare = shortened(classes[score.get("rarer_class", 0)], 20)
    table = _table(shown, score, baseline, "commonest class", rare)
    return f"{title}\n{table}\n\n{_confusion(score, classes)}"


def _table(shown: list[str], score: Score, baseline: Score | None, trivial: str, rare: str) -> str:
    rows = [["", "model", trivial]] if baseline else []
    for key in shown:
        values = [each[key] for each in (score, baseline) if each]
        figures = ("-" if v is None else _figure(v, key in ("rmse", "mae")) for v in values)
        rows.append([_MEASURES[key].format(rare=rare), *figures])
    return grid(rows)


def _figure(value: float, any_size: bool) -> str:
    if not any_size:
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:.4g}"


def _confusion(score: Score, classes: Sequence[str]) -> str:
    counts, is_matrix = score["confusion"], len(classes) <= _MAX_CLASSES_IN_A_MATRIX
    names = [shortened(name, 20 if is_matrix else 42) for name in classes]
    if is_matrix:
        rows = [[name, *(f"{n:,}" for n in row)] for name, row in zip(names, counts, strict=True)]
        text = "Confusion matrix (rows are true, columns predicted)\n" + grid([["", *names], *rows])
    else:
        errors = [(n, i, j) for i, row in enumerate(counts) for j, n in enumerate(row) if i != j]
        worst = sorted(errors, key=lambda error: -error[0])[:10]
        rows = [[names[i], names[j], f"{n:,}"] for n, i, j in worst if n]
        text = "Commonest confusions\n" + grid([["true", "predicted", "rows"], *rows])
    if new := score["rows_of_new_classes"]:
        text += f"\n  Rows with a class that training never saw, all counted as errors: {new:,}"
    return text
