"""From the arguments that scikit-learn's model selection takes to the engine's records."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.utils import indexable

from dualgap.core.errors import InputError
from dualgap.engine.job import Sample, Split


def make_sample(X: Any, y: Any, params: Mapping[str, Any]) -> Sample:
    """Return the arguments of the estimator's `fit`, in forms that can be indexed by row."""
    if not (type(X) is type(y) is np.ndarray and X.shape[:1] == y.shape):
        X, y = indexable(X, y)
    return Sample(X, y, {k: v for k, v in params.items() if v is not None})


def make_splits(splitter: Any, sample: Sample, groups: Any) -> Iterator[Split]:
    """Yield the splits of `sample`, with masks and negative indices turned into indices from 0."""
    rows, number = np.arange(sample.size), -1
    for number, (train, test) in enumerate(splitter.split(sample.X, sample.y, groups)):
        yield Split(number, rows[train], rows[test])
    if number < 0:
        raise InputError("No fits were performed: the cross-validation has no splits.")
