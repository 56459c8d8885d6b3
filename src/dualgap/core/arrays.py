"""Names for the kinds of array that the layers pass to each other."""

from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = Any
"""Rows × features of float32 or float64: a dense array, or a SciPy CSR matrix."""


class Array(NamedTuple):
    """An annotation that fixes the dtype and dimensions of a C-contiguous array in compiled code.

    The dtype may be a constrained `TypeVar`, which stands for the same dtype throughout one call.
    """

    dtype: Any
    ndim: int


Real = TypeVar("Real", np.float32, np.float64)

Vector: TypeAlias = Annotated[Floats, Array(np.float64, 1)]
Matrix: TypeAlias = Annotated[Floats, Array(np.float64, 2)]
Tensor: TypeAlias = Annotated[Floats, Array(np.float64, 3)]
RealVector: TypeAlias = Annotated[Floats, Array(Real, 1)]
RealMatrix: TypeAlias = Annotated[Floats, Array(Real, 2)]
RealTensor: TypeAlias = Annotated[Floats, Array(Real, 3)]
IndexVector: TypeAlias = Annotated[Indices, Array(np.int64, 1)]
IndexMatrix: TypeAlias = Annotated[Indices, Array(np.int64, 2)]
UInt32Vector: TypeAlias = Annotated[Indices, Array(np.uint32, 1)]
UInt64Vector: TypeAlias = Annotated[Indices, Array(np.uint64, 1)]
MaskVector: TypeAlias = Annotated[Mask, Array(np.bool_, 1)]
MaskMatrix: TypeAlias = Annotated[Mask, Array(np.bool_, 2)]


def as_dense(X: Rows) -> Floats:
    """Return `X` as a dense array."""
    return X.toarray() if hasattr(X, "toarray") else X


def spans(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into the fewest slices of at most `step`, about equal in size."""
    count = -(-length // max(step, 1))
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]


def ranges(firsts: Indices, lengths: Indices) -> Indices:
    """Return `range(first, first + length)` for each of them, one after another."""
    shifts = (firsts - lengths.cumsum() + lengths).repeat(lengths)
    return np.arange(len(shifts)) + shifts


def order_of(labels: Indices) -> Indices:
    """Return the stable order of `labels`, which count from 0. NumPy radix-sorts narrow types."""
    if len(labels) > 1000:
        labels = labels.astype(np.min_scalar_type(labels.max()))
    return labels.argsort(kind="stable")
