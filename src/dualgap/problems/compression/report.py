"""How far a compressed model is from its original: on given rows, and provably on any."""

from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Floats, Rows, spans
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.request import Request
from dualgap.problems.compression.functions import function_classes, places_of
from dualgap.problems.kernel.model import KernelModel

_BATCH_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Compression:
    """How a model that `compress` made differs from its original.

    On any row `x`, the value of function `p` has moved by at most
    `distances[p] · √k(x, x) + |intercept_changes[p]|`. For an RBF kernel, `k(x, x)` is 1.

    Attributes
    ----------
    original_vectors, vectors : int
        How many support vectors there were, and how many there are.
    distances : ndarray of shape (n_functions,)
        An upper bound on `‖w − w̃‖`, for each pair of classes or for the one function.
    intercept_changes : ndarray of shape (n_functions,)
    rows : int
        How many rows `compress` was given.
    changed_rows : int or None
        How many of those now get another label; None for a regression.
    largest_change : float
        The furthest that a function has moved on them.
    """

    original_vectors: int
    vectors: int
    distances: Floats
    intercept_changes: Floats
    rows: int
    changed_rows: int | None
    largest_change: float

    def __repr__(self) -> str:
        bound = f"{self.distances.max():.3g}·√k(x, x) + {abs(self.intercept_changes).max():.3g}"
        lines = [
            f"Compressed from {self.original_vectors:,} to {self.vectors:,} support vectors",
            f"  largest change   {self.largest_change:.3g} in a value, on {self.rows:,} rows",
            f"  proven bound     {bound}, on any row x",
        ]
        if self.changed_rows is not None:
            share = self.changed_rows / self.rows
            lines.insert(1, f"  changed labels   {self.changed_rows:,} ({share:.2%})")
        return "\n".join(lines)


def norm_bounds(model: KernelModel, run: Run) -> Floats:
    """Return an upper bound on the `‖w‖` of each function, which allows for rounding."""
    operator, squares = kernel_operator(model.kernel, model.vectors, run), []
    for pair in function_classes(model):
        places = places_of(model, *pair)
        coef = model.dual_coef[places]
        used, coef = places.vectors[coef != 0], coef[coef != 0]
        values, errors = operator.matvec(Request.of(used, used), coef, run)
        errors = errors + (len(used) + 2) * np.finfo(float).eps * abs(values)
        squares.append(coef @ values + abs(coef) @ errors)
    return np.sqrt(np.maximum(squares, 0))


def largest_value(model: KernelModel, X: Rows, run: Run) -> float:
    """Return the greatest size of any function of `model` on the rows `X`."""
    batches = spans(X.shape[0], _BATCH_VALUES // len(model.intercept))
    return max(float(abs(model.values(X[batch], run.threads)).max()) for batch in batches)
