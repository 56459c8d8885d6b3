"""A small language for what each field of a record must hold.

Sizes have names. The first field to use a name sets that size, and all the others must match it.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from dualgap.core.errors import InputError

Sizes = dict[str, int]
Spec = Callable[[Any, Sizes], object]  # true for a value that it accepts


def require(condition: Any, otherwise: str) -> None:
    """Raise the error `otherwise` unless `condition` holds."""
    if not condition:
        raise InputError(otherwise)


def check_fields(
    owner: str, values: Mapping[str, Any], specs: Mapping[str, Spec], sizes: Sizes
) -> None:
    """Check `values` in the order of their `specs`. One that is absent counts as None."""
    for name in values:
        if name not in specs:
            raise InputError(f"{owner} has an unknown part, {name[:40]!r}")
    for name, spec in specs.items():
        if not spec(values.get(name), sizes):
            raise InputError(f"{owner}.{name} is absent, or has the wrong type, shape or range")


def either(*specs: Spec) -> Spec:
    """Accept what any of `specs` does."""
    return lambda value, sizes: any(spec(value, sizes) for spec in specs)


def optional(spec: Spec) -> Spec:
    """Accept None too."""
    return lambda value, sizes: value is None or spec(value, sizes)


def instance(kind: Any) -> Spec:
    """Accept any value of a type."""
    return lambda value, sizes: isinstance(value, kind)


def number(least: float = -math.inf) -> Spec:
    """Accept a finite number from `least` upward."""
    return lambda value, sizes: (
        isinstance(value, Real) and max(least, -1e308) <= cast(float, value) <= 1e308
    )


def count(name: str | None = None, least: int = 0) -> Spec:
    """Accept a whole number from `least` upward, which is the size `name` if there is one."""
    return lambda value, sizes: (
        isinstance(value, int | np.integer)
        and least <= value < 2**62
        and (name is None or sizes.setdefault(name, int(value)) == value)
    )


def tuple_of(spec: Spec) -> Spec:
    """Accept a tuple whose items all meet `spec`."""
    return lambda value, sizes: isinstance(value, tuple) and all(spec(v, sizes) for v in value)


def array(kinds: str, *shape: str | int) -> Spec:
    """Accept an array whose dtype is of one of NumPy's `kinds`."""
    return lambda value, sizes: (
        isinstance(value, np.ndarray) and value.dtype.kind in kinds and _fits(value, shape, sizes)
    )


def floats(*shape: str | int, sparse: bool = False) -> Spec:
    """Accept finite float64 values in an array. `sparse` rows may also be CSR, or float32."""
    dtypes = (np.float64, np.float32) if sparse else (np.float64,)

    def accepts(value: Any, sizes: Sizes) -> bool:
        entries = value.data if sparse and sp.issparse(value) else value
        plain = isinstance(entries, np.ndarray) and entries.dtype in dtypes
        return plain and _fits(value, shape, sizes) and bool(np.isfinite(entries).all())

    return accepts


def indices(length: str, below: str | int = 2**62, least: int = 0) -> Spec:
    """Accept a vector of integers from `least` up to a number, or to a size that is already set."""
    return lambda value, sizes: (
        array("i", length)(value, sizes)
        and value.dtype.itemsize >= 4
        and bool(((value >= least) & (value < sizes.get(str(below), below))).all())
    )


def _fits(value: Any, shape: tuple[str | int, ...], sizes: Sizes) -> bool:
    return value.ndim == len(shape) and all(
        actual == (sizes.setdefault(wanted, actual) if isinstance(wanted, str) else wanted)
        for wanted, actual in zip(shape, value.shape, strict=True)
    )
