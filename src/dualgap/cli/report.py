"""The reports of the commands, in words."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from dualgap.cli.terminal import printable
from dualgap.estimators.kernel.choice import USED_PARAMETERS
from dualgap.problems.certificate import Certificate
from dualgap.tables.cells import readings

_MAX_CLASSES_IN_A_MATRIX = 12
_MAX_LISTED = 20


def training(summary: dict[str, Any], certificate: Certificate) -> str:
    """Return the report of `dualgap train`."""
    held_out, classes = summary["held_out"], summary["classes"]
    task = f"regression of {summary['target']} (--task classification overrides)"
    if classes:
        task = (
            f"classification of {summary['target']} into {len(classes)} classes: {_list(classes)}"
        )
    if classes and len(classes) > 2 and all(map(readings, classes)):
        task += " (--task regression overrides)"
    if held_out["folds"] > 1:
        method = f"{held_out['folds']}-fold cross-validation"
    else:
        method = f"{held_out['rows']:,} held-out rows"
    saved = summary["saved"]
    parts = [
        _fields([*_reading(summary["read"]), ("Task", task), ("Model", _model(summary["model"]))]),
        scores(f"Scores on {method}", held_out["score"], held_out["baseline"], classes),
        _advice(held_out["score"], held_out["baseline"], summary["model"]),
        repr(certificate),
        printable(f"Saved to {saved}." if saved else "Not saved: give -o MODEL to keep the model."),
    ]
    return "\n\n".join(filter(None, parts))


def scores(
    title: str,
    score: dict[str, Any],
    baseline: dict[str, Any] | None,
    classes: Sequence[str] | None,
) -> str:
    """Return a table of scores, beside those of the `baseline` if there is one, and the errors."""
    if classes:
        trivial = "commonest class"
        measures = {"accuracy": "accuracy", "balanced_accuracy": "mean accuracy per class"}
    else:
        trivial = "the mean"
        measures = {"rmse": "root mean squared error", "mae": "mean absolute error", "r2": "R²"}
    rows = [["", "model", trivial]] if baseline else []
    for key, label in measures.items():
        values = [each[key] for each in (score, baseline) if each]
        rows.append(
            [label, *("-" if v is None else _figure(v, key in ("rmse", "mae")) for v in values)]
        )
    text = f"{title}\n{grid(rows)}"
    return f"{text}\n\n{_confusion(score, classes)}" if classes else text


def grid(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` in indented columns: the first flush left, the others flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [row[0] + pads[0], *map(str.__add__, pads[1:], row[1:])]
        lines.append("  " + "   ".join(cells).rstrip())
    return "\n".join(lines)


def _advice(score: dict[str, Any], baseline: dict[str, Any], model: dict[str, Any]) -> str:
    if "rmse" in score:
        return "The model does no better than the mean." * (score["rmse"] >= baseline["rmse"])
    if score["balanced_accuracy"] < baseline["balanced_accuracy"] + 0.05:
        sizes = [sum(row) for row in score["confusion"]]
        uneven = max(sizes) > 1.5 * min(sizes) and not model["parameters"].get("class_weight")
        untried = ["--tune"] * (not model["tuned"]) + ["--balanced"] * uneven
        cure = f"{' or '.join(untried)} may help." if untried else "It may need other columns."
        return f"The model hardly tells the classes apart. {cure}"
    return ""


def _figure(value: float, any_size: bool) -> str:
    if not any_size:
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:.4g}"


def _confusion(score: dict[str, Any], classes: Sequence[str]) -> str:
    counts, names = score["confusion"], [_short(name, 20) for name in classes]
    if len(classes) <= _MAX_CLASSES_IN_A_MATRIX:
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


def _reading(read: dict[str, Any]) -> Iterator[tuple[str, str]]:
    start = f"{read['file']}: {read['rows']:,} rows"
    if read["format"] == "libsvm":
        yield "Read", f"{start} of LIBSVM text"
        scaling = "sparse, scaled to at most 1 in size" if read["sparse"] else "standardised"
        yield "Features", f"{read['features']:,}, {scaling}"
    else:
        header = "" if read["has_header"] else ", no header"
        yield "Read", f"{start}, {read['columns']:,} columns{header}"
        yield "Numbers", _list(read["numbers"])
        yield "Categories", _list([f"{name} ({n:,})" for name, n in read["categories"].items()])
        yield "Filled in", _list([f"{name} ({n:,} missing)" for name, n in read["missing"].items()])
    left_out = [f"{name} ({reason})" for name, reason in read["left_out"].items()]
    if count := read["rows_without_target"]:
        left_out.insert(0, f"{count:,} row{'s' * (count > 1)} with no target")
    yield "Left out", _list(left_out)
    yield "Note", " ".join(read["notes"])


def _model(model: dict[str, Any]) -> str:
    parameters = model["parameters"]
    shown = ["kernel", "penalty", "C", "nu", "reg", "epsilon"]
    shown += USED_PARAMETERS.get(parameters.get("kernel"), ())
    settings = ", ".join(
        f"{name}={value:.4g}" if isinstance(value := parameters[name], float) else f"{name}={value}"
        for name in shown
        if name in parameters
    )
    count = model["support_vectors"]
    vectors = "" if count is None else f", with {count:,} support vectors"
    return f"{model['name']}({settings}){', tuned' * model['tuned']}{vectors}"


def _fields(fields: Sequence[tuple[str, str]]) -> str:
    return "\n".join(
        textwrap.fill(
            printable(text),
            100,
            initial_indent=f"{label:<12}",
            subsequent_indent=" " * 12,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in fields
        if text
    )


def _list(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(_short(item, 80) for item in items[:_MAX_LISTED]) + more


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
