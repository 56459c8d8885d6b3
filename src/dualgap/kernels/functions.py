"""The kernel functions.

Most kernels are a formula in the inner product of two scaled rows and their half squared norms, so
a tile of the kernel matrix is one matrix product and one pass over the result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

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

    def apply(self, products: Any, left: Any, right: Any, xp: Any = np) -> Any:
        """Return the kernel values of `products`, which it overwrites, given half squared norms.

        This is the form for arrays, of any Array API namespace `xp`. `loops.source.finish_row` is
        the compiled one.
        """
        if self.kind == GAUSSIAN:
            products -= left
            products -= right
            return 2.0**products
        if self.kind == POLYNOMIAL:
            products += self.coef0
            return products**self.degree
        if self.kind == SIGMOID:
            products += self.coef0
            return xp.tanh(products)
        if self.kind == TANIMOTO:
            union = 2 * (left + right) - products
            is_empty = xp.astype(union <= 0, union.dtype)  # two rows of zeros are alike
            return (products + is_empty) / (union + is_empty)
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
