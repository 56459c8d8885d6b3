"""The kernel functions.

Most kernels are a formula in the inner product of two scaled rows and their half squared norms, so
a tile of the kernel matrix is one matrix product and one pass over the result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError

PLAIN, GAUSSIAN, POLYNOMIAL, SIGMOID, TANIMOTO = range(5)
_KINDS = {"rbf": GAUSSIAN, "poly": POLYNOMIAL, "sigmoid": SIGMOID, "tanimoto": TANIMOTO}
PRODUCT_KERNELS = ("linear", *_KINDS)
KERNELS = (*PRODUCT_KERNELS, "laplacian", "chi2", "precomputed")


class KernelOverflowError(InputError):
    """The kernel's values on the given rows do not fit in float64."""

    def __str__(self) -> str:
        return (
            "The kernel overflows on this data: its values are not finite. "
            "Standardise the features, or lower gamma or degree."
        )


class Formula(NamedTuple):
    """How inner products become kernel values, in a form that compiled code can take."""

    kind: int = PLAIN
    degree: int = 1
    coef0: float = 0.0

    def apply(self, products: Floats, left: Floats, right: Floats) -> Floats:
        """Turn `products` into kernel values in place, given the rows' half squared norms.

        This is the form for arrays. `loops.source.finish_row` is the compiled one.
        """
        if self.kind == GAUSSIAN:
            products -= left
            products -= right
            np.exp2(products, out=products)
        elif self.kind == POLYNOMIAL:
            base = products + self.coef0
            products[:] = base if self.degree else 1
            with np.errstate(over="ignore"):
                for bit in f"{self.degree:b}"[1:]:  # several times faster than `**`
                    products *= products
                    if bit == "1":
                        products *= base
        elif self.kind == SIGMOID:
            np.tanh(products + self.coef0, out=products)
        elif self.kind == TANIMOTO:
            union = 2 * (left + right) - products
            products[:] = np.divide(products, union, out=np.ones_like(union), where=union > 0)
        return products


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters. `function` goes with the name `"callable"`."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    @property
    def formula(self) -> Formula:
        """What to apply to the inner products of rows that were multiplied by `scale`."""
        return Formula(_KINDS.get(self.name, PLAIN), int(self.degree), float(self.coef0))

    @property
    def scale(self) -> float:
        """The factor on each row that takes `gamma` out of the formula."""
        if self.name == "rbf":
            return math.sqrt(2 * self.gamma / math.log(2))
        return math.sqrt(self.gamma) if self.name in ("poly", "sigmoid") else 1.0

    @property
    def indefinite(self) -> bool:
        """Whether the training problem may have many local optima."""
        bent = self.name == "poly" and self.coef0 < 0 and self.degree > 1
        return bent or self.name == "sigmoid"
