"""From a list of candidates to the fits that they need, grouped by the work that those share."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from dualgap.engine.job import Sample
from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.choice import USED_PARAMETERS, are_objects

_KERNEL_PARAMETERS = ("gamma", "degree", "coef0")
_PROBABILITIES = frozenset({"predict_proba", "predict_log_proba"})


class Fit(NamedTuple):
    """One distinct setting of the final estimator, and the candidates that it stands for."""

    kind: type[Estimator]
    parameters: dict[str, Any]
    candidates: list[int]

    def estimator(self) -> Estimator:
        """Return a new estimator, with a random state that is its own."""
        estimator = self.kind(**self.parameters)
        if self.parameters.get("random_state") is not None:
            estimator.random_state = copy.deepcopy(estimator.random_state)
        return estimator


Walk = list[Fit]
"""Fits that differ only in `C` or `reg`, from the most strongly regularised: the easiest."""


class Setting(NamedTuple):
    """One setting of a Pipeline's earlier steps, with the final estimator's walks by kernel."""

    template: Any  # never fitted or changed
    kernels: list[list[Walk]]


def final_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the last step's parameters, and that step: perhaps the only one."""
    if type(estimator) is Pipeline and estimator.steps:
        name, step = estimator.steps[-1]
        return f"{name}__", step
    return "", estimator


def is_ours(estimator: Any) -> bool:
    """Tell whether this estimator's work can be shared. A subclass's `fit` is unknown."""
    return isinstance(estimator, Estimator) and type(estimator).__module__.startswith("dualgap.")


def is_pairwise(estimator: Any) -> bool:
    """Tell whether the columns of `X` stand for the training rows, as a precomputed kernel's do."""
    if is_ours(estimator):  # making its tags takes a twentieth of a small fit
        return _is_precomputed(vars(estimator))
    return get_tags(estimator).input_tags.pairwise


def has_callbacks(estimator: Any) -> bool:
    """Tell whether `set_callbacks` was used. Only scikit-learn's own loops call those."""
    return hasattr(estimator, "_skl_callbacks")


def strength_name(kind: type[Estimator]) -> str | None:
    """Return the parameter that a walk follows."""
    return next((name for name in ("C", "reg") if name in kind.rules), None)


def stops_early(kind: type[Estimator], parameters: Mapping[str, Any]) -> bool:
    """Tell whether `max_iter` is below its default, so that a fit may end short of the optimum."""
    asked, default = parameters["max_iter"], kind().max_iter
    return asked != -1 and (default == -1 or asked < default)


def plan(
    estimator: Any,
    candidates: Sequence[Mapping[str, Any]],
    sample: Sample,
    methods: frozenset[str] | None,
) -> list[Setting] | None:
    """Group `candidates`, or return None unless all of them are known to be safe to share.

    If only the fits' `methods` are read, candidates for which those agree are fitted once.
    """
    prefix, _ = final_step(estimator)
    templates: dict[Hashable, Any] = {}
    tree: dict[Hashable, dict[Hashable, dict[Hashable, dict[Hashable, Fit]]]] = {}
    for index, candidate in enumerate(candidates):
        earlier = {name: value for name, value in candidate.items() if not name.startswith(prefix)}
        if (setting := _key(earlier)) not in templates:
            templates[setting] = _with_parameters(estimator, earlier)
            if not _is_known(templates[setting], prefix, sample):
                return None
        final = final_step(templates[setting])[1]
        defaults = {name: getattr(final, name) for name in final.rules}
        own = {name[len(prefix) :]: candidate[name] for name in candidate if name not in earlier}
        parameters = defaults | own
        if not _are_shareable(parameters, defaults, prefix, sample):
            return None
        if methods is not None and not methods & _PROBABILITIES:
            parameters = _without_calibration(parameters)
        used = _used_parameters(type(final), parameters)
        kernel = _key({name: used.pop(name, None) for name in ("kernel", *_KERNEL_PARAMETERS)})
        strength = _hashable(used.pop(strength_name(type(final)) or "", None))
        walk = tree.setdefault(setting, {}).setdefault(kernel, {}).setdefault(_key(used), {})
        fit = Fit(type(final), parameters, [])
        walk.setdefault(index if methods is None else strength, fit).candidates.append(index)
    return [
        Setting(templates[key], [[_walk(w.values()) for w in k.values()] for k in kernels.values()])
        for key, kernels in tree.items()
    ]


def _with_parameters(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False)) if parameters else estimator


def _is_plain(sample: Sample, prefix: str) -> bool:
    """Tell whether `sample` has one column of targets at most, and no metadata but weights."""
    only_weights = all(
        (name.endswith("__sample_weight") if prefix else name == "sample_weight")
        and np.shape(value) == (sample.size,)
        for name, value in sample.params.items()
    )
    one_column = np.shape(sample.y)[1:] in ((), (1,))
    return only_weights and one_column and not get_config()["enable_metadata_routing"]


def _is_known(template: Any, prefix: str, sample: Sample) -> bool:
    own_prefix, final = final_step(template)
    if own_prefix != prefix or not is_ours(final) or has_callbacks(template):
        return False
    is_square = getattr(sample.X, "shape", ()) == (sample.size,) * 2
    return _is_plain(sample, prefix) and (is_square or not is_pairwise(template))


def _are_shareable(
    parameters: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str, sample: Sample
) -> bool:
    if len(parameters) > len(defaults):
        return False  # scikit-learn reports the unknown name
    if callable(parameters.get("kernel")) and (prefix or are_objects(sample.X)):
        return False  # the kernel may want the rows exactly as they come
    if parameters.get("solver") == "sgd" and parameters["random_state"] is None:
        return False  # it draws from NumPy's global generator, so the order of the fits matters
    return _is_precomputed(parameters) == _is_precomputed(defaults)  # the template cuts the folds


def _without_calibration(parameters: dict[str, Any]) -> dict[str, Any]:
    is_calibrated = parameters.get("probability") is True
    return parameters | {"probability": False} if is_calibrated else parameters


def _used_parameters(kind: type[Estimator], parameters: dict[str, Any]) -> dict[str, Any]:
    """Leave out what the kernel ignores. A value that is not valid stays, so that its fit fails."""
    kernel = parameters.get("kernel")
    used = USED_PARAMETERS.get(kernel, ()) if isinstance(kernel, str) else ()
    if kernel == "poly" and parameters["degree"] == 1 and kind.__name__ in ("SVC", "SVR"):
        used = ("gamma", "degree")  # the intercept takes up a constant
    ignored = [name for name in _KERNEL_PARAMETERS if name in parameters and name not in used]
    valid = {name for name in ignored if kind.rules[name].accepts(parameters[name])}
    return {name: value for name, value in parameters.items() if name not in valid}


def _walk(fits: Iterable[Fit]) -> Walk:
    def position(fit: Fit) -> float:
        C, reg = fit.parameters.get("C"), fit.parameters.get("reg")
        return float(C) if isinstance(C, Real) else -float(reg) if isinstance(reg, Real) else 0.0

    return sorted(fits, key=position)


def _is_precomputed(parameters: Mapping[str, Any]) -> bool:
    return parameters.get("kernel") == "precomputed"


def _key(parameters: Mapping[str, Any]) -> Hashable:
    return frozenset([(name, _hashable(value)) for name, value in parameters.items()])


def _hashable(value: Any) -> Any:
    """Return a key under which plain values are equal by value, and all others by identity."""
    is_plain = value is None or isinstance(value, (str, int, float, Number))
    return (type(value), value) if is_plain else id(value)
