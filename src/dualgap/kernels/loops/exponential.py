"""A power of two that LLVM can vectorise, which a call to the C library's is not."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.compiled import implements

# Per width: the types; the exponent's position and bias; the degree of Taylor series that is exact
# to rounding on [−½, ½]; and where to round to 0, so that no later product is a slow subnormal.
_FORMATS: dict[int, tuple] = {
    32: (np.float32, np.int32, 23, 127, 6, -80),
    64: (np.float64, np.int64, 52, 1023, 12, -400),
}


def exp2(x: float) -> float:
    """Return `2**x` for `x` up to about 0, in the precision of `x`."""
    return np.exp2(x)


@implements(exp2, fastmath={"contract"})
def _compiled_exp2(x: Any) -> Callable[[Any], Any]:
    real, integer, position, bias, degree, lowest = _FORMATS[x.bitwidth]
    series = tuple(real(math.log(2) ** k / math.factorial(k)) for k in range(degree, -1, -1))
    floor = real(lowest)

    def power_of_two(x: Any) -> Any:
        whole = np.rint(x)
        fraction, value = x - whole, series[0]
        for k in range(1, degree + 1):
            value = value * fraction + series[k]
        value *= integer((np.int32(whole) + bias) << position).view(real)
        return value if x > floor else real(0)

    return power_of_two
