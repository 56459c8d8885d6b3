"""Names for the kinds of array that the layers pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = Any
"""Rows × features of float32 or float64: a dense array, or a SciPy CSR matrix."""


def as_dense(X: Rows) -> Floats:
    """Return `X` as a dense array."""
    return X.toarray() if hasattr(X, "toarray") else X


def spans(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into the fewest slices of at most `step`, about equal in size."""
    count = -(-length // max(step, 1))
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]


def order_of(labels: Indices) -> Indices:
    """Return the stable order of `labels`, which count from 0. NumPy radix-sorts narrow types."""
    if len(labels) > 1000:
        labels = labels.astype(np.min_scalar_type(labels.max()))
    return labels.argsort(kind="stable")
