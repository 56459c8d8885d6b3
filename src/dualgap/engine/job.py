"""What the engine is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.utils import _safe_indexing  # public, despite the underscore

from dualgap.core.arrays import Indices


class Sample(NamedTuple):
    """The arguments of `fit`, as the caller gave them. Each of `params` has a value per row."""

    X: Any
    y: Any
    params: Mapping[str, Any]

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)


class Split(NamedTuple):
    """The rows to fit and the rows to test. `order`, if given, permutes the targets first."""

    number: int
    train: Indices
    test: Indices
    order: Indices | None = None


class Subset(NamedTuple):
    """Rows in the form that a model takes, their targets, and their indices in the sample."""

    X: Any
    y: Any
    rows: Indices


class Reader(Protocol):
    """What is wanted of each fit, such as its scores or its predictions.

    Attributes
    ----------
    methods : frozenset or None
        The methods that `read` calls, such as "predict". It then gets any object that has them,
        on any thread. With None it gets the whole fitted estimator, on the calling thread.
    kinds : tuple
        The subsets that `read` gets: "test", and perhaps "train".
    """

    methods: frozenset[str] | None
    kinds: tuple[str, ...]

    def read(self, model: Any, subsets: Mapping[str, Subset]) -> Any:
        """Return the value to keep of one fit."""


class Job(NamedTuple):
    """What is the same for every fit.

    Attributes
    ----------
    raises : whether an error in a fit is raised, or else recorded in its `Outcome`
    advance : is told how many candidates each finished fit stood for
    """

    sample: Sample
    reader: Reader
    raises: bool = True
    advance: Callable[[int], None] = lambda done: None


@dataclass(slots=True)
class Outcome:
    """One fit on one split. If it failed, it has an `error` in place of a `status` and `value`."""

    candidates: list[int]
    split: int
    status: int | None = None
    value: Any = None
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str = ""


def take(values: Any, rows: Indices | slice) -> Any:
    """Return some `rows` of an array, a data frame or a list. None stays None."""
    if values is None:
        return None
    return values[rows] if type(values) is np.ndarray else _safe_indexing(values, rows)
