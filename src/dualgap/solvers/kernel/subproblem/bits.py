"""Floats as integers, for searches that LLVM can vectorise. Each function keeps its float's width.

LLVM cannot vectorise an argmax of floats, but it can a maximum of integers. The bits of a positive
float sort as it does, so with an index in their low end, one maximum finds both.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.compiled import implements

INDEX = 2**13 - 1  # the low bits that hold an index

_TYPES: dict[int, tuple] = {32: (np.float32, np.int32), 64: (np.float64, np.int64)}


def bits(value: Any) -> Any:
    """Return the bits of a float: negative where it is, and otherwise nearly its logarithm."""
    return value.view(_TYPES[8 * value.itemsize][1])


def like(model: Any, value: Any) -> Any:
    """Return `value` in the type of `model`, where arithmetic has widened it."""
    return type(model)(value)


@implements(bits)
def _compiled_bits(value: Any) -> Callable[[Any], Any]:
    real, integer = _TYPES[value.bitwidth]
    return lambda value: real(value).view(integer)


@implements(like)
def _compiled_like(model: Any, value: Any) -> Callable[[Any, Any], Any]:
    kind = np.dtype(model.name).type
    return lambda model, value: kind(value)
