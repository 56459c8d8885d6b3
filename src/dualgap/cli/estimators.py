"""From the options of `dualgap train` to an estimator."""

import json
from typing import Any

import dualgap
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted

_CLASSES = {
    "classification": {
        "svm": "SVC",
        "nu": "NuSVC",
        "linear": "LinearSVC",
        "hinge": "HingeClassifier",
        "nystroem": "NystroemSVC",
    },
    "regression": {"svm": "SVR", "nu": "NuSVR", "linear": "LinearSVR"},
}


def choose_estimator(
    model: str | None, task: str, options: dict[str, Any], others: list[str], seed: int, tune: bool
) -> Any:
    """Return the estimator for `task`, with the `options` that are not None and `others` set."""
    parameters = {name: _value(value) for name, value in options.items() if value is not None}
    for setting in others:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as tol=1e-5, not {quoted(setting)}.")
        parameters[name.strip()] = _value(value.strip())
    model = model or _implied(parameters)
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
    seeded = {"random_state": seed} if "random_state" in known else {}
    estimator.set_params(**seeded | parameters).check_parameters()
    return estimator


def _implied(parameters: dict[str, Any]) -> str:
    if "penalty" in parameters or "reg" in parameters:
        return "linear" if "C" in parameters else "hinge"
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
