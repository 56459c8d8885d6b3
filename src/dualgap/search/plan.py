"""From a list of candidates to the fits that they need, grouped by the work that those share."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.choice import USED_PARAMETERS, are_objects

_KERNEL_PARAMETERS = ("gamma", "degree", "coef0")


class Fit(NamedTuple):
    """One distinct setting of the final estimator, and the candidates that it stands for."""

    kind: type[Estimator]
    parameters: dict[str, Any]
    candidates: list[int]

    def estimator(self, features: int) -> Estimator:
        """Return a new estimator for checked rows, with a random state that is its own."""
        estimator = self.kind(**self.parameters)
        if "random_state" in self.parameters:
            estimator.random_state = copy.deepcopy(estimator.random_state)
        return estimator.adopt(n_features_in_=features)


@dataclass
class Setting:
    """One setting of a Pipeline's earlier steps.

    `groups` holds the fits by kernel, then by walk (all else but `C` or `reg`), then by strength.
    """

    template: Any
    groups: dict[Hashable, dict[Hashable, dict[Hashable, Fit]]] = field(default_factory=dict)


def final_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the last step's parameters, and that step: perhaps the only one."""
    if type(estimator) is Pipeline:
        name, step = estimator.steps[-1]
        return f"{name}__", step
    return "", estimator


def is_ours(estimator: Any) -> bool:
    """Tell whether a search can share this estimator's work. A subclass's `fit` is unknown."""
    return isinstance(estimator, Estimator) and type(estimator).__module__.startswith("dualgap.")


def strength_name(kind: type[Estimator]) -> str | None:
    """Return the parameter that a walk follows."""
    return next((name for name in ("C", "reg") if name in kind.rules), None)


def plan(
    estimator: Any, candidates: Sequence[Mapping[str, Any]], X: Any = None
) -> list[Setting] | None:
    """Group `candidates`, or return None if the work of one of them cannot be shared."""
    prefix, _ = final_step(estimator)
    settings: dict[Hashable, tuple[Setting, Any, dict[str, Any]]] = {}
    for index, candidate in enumerate(candidates):
        earlier = {name: value for name, value in candidate.items() if not name.startswith(prefix)}
        if (key := _key(earlier)) not in settings:
            template = clone(estimator).set_params(**clone(earlier, safe=False))
            if not is_ours(final := final_step(template)[1]):
                return None
            settings[key] = Setting(template), final, final.get_params(deep=False)
        setting, final, defaults = settings[key]
        own = {name[len(prefix) :]: candidate[name] for name in candidate if name not in earlier}
        if not own.keys() <= defaults.keys():
            return None  # scikit-learn's search reports the unknown name
        parameters = defaults | own
        if callable(parameters.get("kernel")) and X is not None and (prefix or are_objects(X)):
            return None  # the kernel may want the rows exactly as they come
        if _is_precomputed(parameters) != _is_precomputed(defaults):
            return None  # the folds are cut to suit the template
        used = used_parameters(type(final), parameters)
        kernel = _key({name: used.pop(name, None) for name in ("kernel", *_KERNEL_PARAMETERS)})
        strength = _hashable(used.pop(strength_name(type(final)) or "", None))
        walk = setting.groups.setdefault(kernel, {}).setdefault(_key(used), {})
        walk.setdefault(strength, Fit(type(final), parameters, [])).candidates.append(index)
    return [setting for setting, _, _ in settings.values()]


def used_parameters(kind: type[Estimator], parameters: dict[str, Any]) -> dict[str, Any]:
    """Leave out what the kernel ignores. A value that is not valid stays, so that its fit fails."""
    kernel = parameters.get("kernel")
    used = USED_PARAMETERS.get(kernel, ()) if isinstance(kernel, str) else ()
    if kernel == "poly" and parameters["degree"] == 1 and kind.__name__ in ("SVC", "SVR"):
        used = ("gamma", "degree")  # the intercept takes up a constant
    ignored = [name for name in _KERNEL_PARAMETERS if name in parameters and name not in used]
    valid = {name for name in ignored if kind.rules[name].accepts(parameters[name])}
    return {name: value for name, value in parameters.items() if name not in valid}


def _is_precomputed(parameters: Mapping[str, Any]) -> bool:
    return parameters.get("kernel") == "precomputed"


def _key(parameters: Mapping[str, Any]) -> Hashable:
    return frozenset((name, _hashable(value)) for name, value in parameters.items())


def _hashable(value: Any) -> Any:
    """Return a key under which plain values are equal by value, and all others by identity."""
    is_plain = value is None or isinstance(value, (str, int, float, Number))
    return (type(value), value) if is_plain else id(value)
