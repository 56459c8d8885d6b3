"""From the arguments that scikit-learn's model selection takes to the engine's records."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold, check_cv
from sklearn.utils import indexable

from dualgap.core.arrays import Indices
from dualgap.core.errors import InputError
from dualgap.engine.job import Sample, Split

_PLAIN_SPLITTERS = {GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold}
_FEW_ROWS = 500


def make_sample(X: Any, y: Any, params: Mapping[str, Any]) -> Sample:
    """Return the arguments of the estimator's `fit`, in forms that can be indexed by row."""
    if not (type(X) is type(y) is np.ndarray and X.shape[:1] == y.shape):
        X, y = indexable(X, y)
    return Sample(X, y, {k: v for k, v in params.items() if v is not None})


def make_splitter(cv: Any, estimator: Any, y: Any) -> Any:
    """Return the splitter that the argument `cv` stands for."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        return cv
    if (cv is None or type(cv) is int) and type(y) is np.ndarray and y.dtype.kind in "biu":
        is_stratified = y.ndim == 1 and is_classifier(estimator)
        return (StratifiedKFold if is_stratified else KFold)(5 if cv is None else cv)
    return check_cv(cv, y, classifier=is_classifier(estimator))


def make_splits(splitter: Any, sample: Sample, groups: Any) -> Iterator[Split]:
    """Yield the splits of `sample`, with masks and negative indices turned into indices from 0."""
    rows, number = np.arange(sample.size), -1
    is_plain = type(splitter) in _PLAIN_SPLITTERS and is_repeatable(splitter)
    if is_plain and sample.size <= _FEW_ROWS and np.ndim(groups) <= 1:
        kind: Any = type(splitter)
        options, columns = tuple(vars(splitter).items()), map(_as_key, (sample.y, groups))
        pairs: Iterable = _remembered_splits(kind, options, sample.size, *columns)
    else:
        pairs = splitter.split(sample.X, sample.y, groups)
    for number, (train, test) in enumerate(pairs):
        yield Split(number, rows[train], rows[test])
    if number < 0:
        raise InputError("No fits were performed: the cross-validation has no splits.")


def is_repeatable(splitter: Any) -> bool:
    """Tell whether one of scikit-learn's splitters answers the same call with the same splits."""
    is_random = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    return not is_random or isinstance(splitter.random_state, Integral)


@lru_cache(maxsize=1)
def _remembered_splits(
    kind: type, options: tuple, size: int, y: tuple | None, groups: tuple | None
) -> list[tuple[Indices, Indices]]:
    """Split rows that a searchlight splits thousands of times, at the cost of several fits each."""
    columns = (None if column is None else np.array(column) for column in (y, groups))
    return list(kind(**dict(options)).split(np.empty((size, 0)), *columns))


def _as_key(column: Any) -> tuple | None:
    return None if column is None else tuple(np.ravel(column).tolist())
