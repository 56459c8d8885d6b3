"""From the options of `dualgap train` to an estimator."""

import json
from typing import Any

import dualgap
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.dataset import Dataset

_CLASSES = {
    "classification": {
        "svm": "SVC",
        "nu": "NuSVC",
        "linear": "LinearSVC",
        "hinge": "HingeClassifier",
        "nystroem": "NystroemSVC",
    },
    "regression": {"svm": "SVR", "nu": "NuSVR", "linear": "LinearSVR", "nystroem": "NystroemSVR"},
    "anomaly": {"svm": "OneClassSVM", "nu": "OneClassSVM"},
}
_PARTICULAR = {"classification": ("class_weight", "probability"), "regression": ("epsilon",)}
_ANOMALY_SHARE = 0.05  # OneClassSVM's own default would call half the rows anomalies


def read_parameters(options: dict[str, Any], settings: list[str]) -> dict[str, Any]:
    """Return the `options` that are not None, and the `settings` of `--set`."""
    parameters = {name: _value(value) for name, value in options.items() if value is not None}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as tol=1e-5, not {quoted(setting)}.")
        parameters[name.strip()] = _value(value.strip())
    return parameters


def choose_estimators(
    data: Dataset, model: str | None, parameters: dict[str, Any], seed: int, tune: bool
) -> list[Any]:
    """Return the estimator for each target. Where tasks differ, each takes its own parameters."""
    if tune and data.finds_anomalies:
        raise InputError("--tune does not apply to --task anomaly; give --nu and --gamma.")
    tasks = [data.task(target) for target in data.targets]
    chosen = {}
    for task in dict.fromkeys(tasks):
        others = {name for other in set(tasks) - {task} for name in _PARTICULAR[other]}
        own = {name: value for name, value in parameters.items() if name not in others}
        kind = model or _implied(task, own, data.mostly_text)
        chosen[task] = _estimator(kind, task, own, seed, tune)
    return [chosen[task] for task in tasks]


def _estimator(model: str, task: str, parameters: dict[str, Any], seed: int, tune: bool) -> Any:
    if model not in _CLASSES[task]:
        choices = ", ".join(_CLASSES[task])
        raise InputError(f"The model {model} does not do {task}; --model may be {choices}.")
    estimator = getattr(dualgap, _CLASSES[task][model])()
    known = estimator.get_params()
    tuned = ("C" if "C" in known else "nu", "gamma", "reg", "epsilon") if tune else ()
    for name in parameters:
        if name not in known:
            raise InputError(
                f"{type(estimator).__name__}, the model {model} for {task}, has no parameter "
                f"{quoted(name)}. It has {', '.join(known)}."
            )
        if name in tuned:
            raise InputError(f"--tune searches for {name}; give one or the other.")
    if parameters.get("kernel") == "precomputed":
        raise InputError("For a precomputed kernel, use dualgap svm-train -t 4.")
    defaults: dict[str, Any] = {"random_state": seed} if "random_state" in known else {}
    defaults |= {"nu": _ANOMALY_SHARE} if task == "anomaly" else {}
    estimator.set_params(**defaults | parameters).check_parameters()
    return estimator


def _implied(task: str, parameters: dict[str, Any], mostly_text: bool) -> str:
    if "penalty" in parameters or "reg" in parameters:
        return "linear" if "C" in parameters else "hinge"
    # Text has so many terms that a linear model does as well as a kernel, in far less time.
    linear = _CLASSES[task].get("linear")
    if (
        mostly_text
        and linear
        and parameters.keys() <= getattr(dualgap, linear)().get_params().keys()
    ):
        return "linear"
    return "nu" if "nu" in parameters else "svm"


def _value(typed: Any) -> Any:
    """Return what was typed as a number, True, False or None, if it is one."""
    if not isinstance(typed, str):
        return typed
    if typed.lower() in ("true", "false", "none"):
        return json.loads(typed.lower().replace("none", "null"))
    for kind in (int, float):
        try:
            return kind(typed)
        except ValueError:
            pass
    return typed
