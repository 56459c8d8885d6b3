"""The report of `dualgap train`, in words."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from dualgap.cli.layout import labelled, listed
from dualgap.cli.score_report import scores
from dualgap.cli.terminal import printable
from dualgap.estimators.kernel.choice import USED_PARAMETERS
from dualgap.problems.certificate import Certificate
from dualgap.tables.cells import readings

_MAX_IMPORTANT = 5


def training(summary: dict[str, Any], certificate: Certificate) -> str:
    """Return the report that `summary` stands for."""
    saved = summary["saved"]
    parts = [
        labelled([*_reading(summary["read"]), *_tasks(summary)]),
        *_held_out(summary),
        repr(certificate),
        printable(f"Saved to {saved}." if saved else "Not saved: give -o MODEL to keep the model."),
    ]
    return "\n\n".join(filter(None, parts))


def _tasks(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    targets = summary.get("targets", [summary])
    if "exact_match" in summary["held_out"]["score"]:
        labels = [each["target"] for each in targets]
        yield "Task", f"finding which of {len(labels):,} labels a row has: {listed(labels)}"
        model = targets[0]["model"] | {"support_vectors": None}
        described = f"{model['name']}, tuned" if model["tuned"] else _model(model)
        yield "Model", f"{described}, one for each label"
        return
    for each in targets:
        yield "Task", _task(each["task"], each["target"], each["classes"])
        yield "Model", _model(each["model"])
        shares = islice(each["importance"].items(), _MAX_IMPORTANT)
        yield "Matter most", listed([f"{name} ({share:.0%})" for name, share in shares])


def _task(task: str, target: str, classes: list[str]) -> str:
    if task == "regression":
        return f"regression of {target} (--task classification overrides)"
    if task == "anomaly":
        scoring = f", scored as finding the rows whose {target} is {classes[0]}" if target else ""
        return f"finding anomalies{scoring}"
    words = f"classification of {target} into {len(classes)} classes: {listed(classes)}"
    may_be_quantities = len(classes) > 2 and all(map(readings, classes))
    return f"{words} (--task regression overrides)" if may_be_quantities else words


def _held_out(summary: dict[str, Any]) -> Iterator[str]:
    held_out = summary["held_out"]
    score, baseline = held_out["score"], held_out["baseline"]
    rows = f"{held_out['rows']:,} held-out rows"
    if summary.get("task") == "anomaly" and not summary["target"]:
        share = 1 - score["accuracy"]
        yield f"Of {rows}, {share:.1%} were called anomalies; --nu sets about how many."
        return
    if held_out["folds"] > 1:
        rows = f"{held_out['folds']}-fold cross-validation"
    if held_out["sampled"]:
        rows += f", by a model of {held_out['training_rows']:,} others"
    if held_out["by_group"]:
        rows += ", with each group kept together"
    if "targets" in summary:
        classes = {each["target"]: each["classes"] for each in summary["targets"]}
        yield scores(rows, score, baseline, classes, held_out["metric"])
        for each in () if "exact_match" in score else summary["targets"]:
            name = each["target"]
            if advice := _advice(score["targets"][name], baseline["targets"][name], each["model"]):
                yield printable(f"{name}: {advice}")
        return
    yield scores(rows, score, baseline, summary["classes"], held_out["metric"])
    if summary["task"] != "anomaly":
        yield _advice(score, baseline, summary["model"])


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


def _reading(read: dict[str, Any]) -> Iterator[tuple[str, str]]:
    start = f"{read['file']}: {read['rows']:,} rows"
    if read["format"] == "libsvm":
        yield "Read", f"{start} of LIBSVM text"
        scaling = "sparse, scaled to at most 1 in size" if read["sparse"] else "standardised"
        yield "Features", f"{read['features']:,}, {scaling}"
    else:
        header = "" if read["has_header"] else ", no header"
        yield "Read", f"{start}, {read['columns']:,} columns{header}"
        yield "Numbers", listed(read["numbers"])
        yield "Categories", listed([f"{name} ({n:,})" for name, n in read["categories"].items()])
        yield "Dates", listed([f"{name} ({', '.join(how)})" for name, how in read["dates"].items()])
        yield "Free text", listed([f"{name} ({n:,} terms)" for name, n in read["text"].items()])
        yield (
            "Filled in",
            listed([f"{name} ({n:,} missing)" for name, n in read["missing"].items()]),
        )
    left_out = [f"{name} ({reason})" for name, reason in read["left_out"].items()]
    if count := read["rows_without_target"]:
        left_out.insert(0, f"{count:,} row{'s' * (count > 1)} with no target")
    yield "Left out", listed(left_out)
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
