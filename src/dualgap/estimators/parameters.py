"""Rules for constructor parameters, checked when a fit begins."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from dualgap.core.errors import ParameterError


class Rule(NamedTuple):
    """A test of one value, and the words for what passes it. `|` joins alternatives."""

    accepts: Callable[[Any], bool]
    wording: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wording} or {other.wording}",
        )


def number(test: Callable[[Any], bool], wording: str) -> Rule:
    """Return the rule for real numbers that pass `test`."""
    return Rule(lambda value: isinstance(value, (float, int, Real)) and test(value), wording)


def integer(least: int) -> Rule:
    """Return the rule for integers from `least` upward."""
    return Rule(
        lambda value: isinstance(value, (int, Integral)) and int(value) >= least,
        f"an integer of at least {least}",
    )


def one_of(*options: str) -> Rule:
    """Return the rule for a choice among names."""
    return Rule(
        lambda value: isinstance(value, str) and value in options, " or ".join(map(repr, options))
    )


NONE = Rule(lambda value: value is None, "None")
FLAG = Rule(lambda value: isinstance(value, (bool, np.bool_)), "True or False")
FINITE = number(math.isfinite, "a finite number")
POSITIVE = number(lambda value: 0 < value < math.inf, "a finite number above 0")
NON_NEGATIVE = number(lambda value: 0 <= value < math.inf, "a finite number of at least 0")
CLASS_WEIGHT = Rule(lambda value: isinstance(value, dict), "a dict") | one_of("balanced") | NONE
RANDOM_STATE = (
    NONE
    | integer(0)
    | Rule(lambda value: isinstance(value, np.random.RandomState), "a RandomState")
)

RUN_RULES = {
    "tol": POSITIVE,
    "max_iter": integer(-1),
    "time_limit": NONE | POSITIVE,
    "n_jobs": NONE | number(lambda n: isinstance(n, Integral) and n != 0, "a non-zero integer"),
    "verbose": FLAG | integer(0),
    "warm_start": FLAG,
}
"""The parameters that every estimator has."""


def seed_of(random_state: Any) -> int:
    """Return a seed that is drawn from `random_state`. For None, it is always the same."""
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))


def check_values(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Raise a `ParameterError` for the first of `values` that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.wording}. "
                f"Got {values[name]!r} instead."
            )
