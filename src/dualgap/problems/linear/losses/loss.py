"""The record that states a loss, and the sums that the bounds need of it."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Mask, Vector
from dualgap.core.compiled import inlined

HINGE, TUBE, WESTON_WATKINS, CRAMMER_SINGER = range(4)


class Loss(NamedTuple):
    """The loss of several independent subproblems on the same rows.

    Attributes
    ----------
    kind : `HINGE`, `TUBE`, `WESTON_WATKINS` or `CRAMMER_SINGER`
    squared : whether a separate loss is squared
    margin : the hinge's margin, or the tube's half width
    labels : for each subproblem of a hinge, the class index that is positive
    label_weights : for each subproblem, a factor on the costs of the rows that have its label
    width : the number of scores in a subproblem. A joint loss has only one subproblem.
    """

    kind: int
    squared: bool
    margin: float
    labels: Vector
    label_weights: Vector
    width: int = 1

    @classmethod
    def single(cls, kind: int, margin: float, *, squared: bool = False, width: int = 1) -> "Loss":
        """Return the loss of one subproblem. For a hinge, class 1 is the positive one."""
        return cls(kind, squared, float(margin), np.ones(1), np.ones(1), width)

    def subset(self, subproblems: slice | Mask) -> "Loss":
        """Return the loss of some of the subproblems."""
        kind, squared, margin, labels, weights, width = self
        return Loss(kind, squared, margin, labels[subproblems], weights[subproblems], width)


class LossSums(NamedTuple):
    """Sums over the rows, for each subproblem, at the scores `f` and the duals `u`."""

    value: Vector
    stretched: Vector  # the value at a multiple of `f`
    linear: Vector  # −loss*(u) = linear − quadratic
    quadratic: Vector
    product: Vector  # u·f

    def __add__(self, other: "LossSums") -> "LossSums":  # type: ignore[override]
        return LossSums(*np.add(self, other))


@inlined
def cost_of(cost: float, y: float, label: float, label_weight: float) -> float:
    """Return a row's cost in the subproblem whose positive class is `label`."""
    return cost * (label_weight if y == label else 1.0)
