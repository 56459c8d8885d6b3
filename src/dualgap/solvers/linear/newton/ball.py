"""The max-norm constraint, as Newton's method sees it: an augmented Lagrangian term per class.

max(0, multiplier + stiffness · excess)² / (2 · stiffness),   excess = (‖w‖² − radius²) / 2
"""

import numpy as np

from dualgap.core.arrays import Floats, Mask


class Ball:
    """The multipliers of all parts, as parts × width."""

    def __init__(self, radius: float, objectives: Floats, width: int) -> None:
        self.radius = radius
        self.multipliers = np.zeros((len(objectives), width))
        self.stiffness = 3 * objectives[:, None] / (width * radius**4) + 1e-300

    def excess(self, W: Floats) -> Floats:
        """Return how far outside the ball each class is."""
        return 0.5 * ((W[..., :-1] ** 2).sum(axis=-1) - self.radius**2)

    def forces(self, W: Floats) -> Floats:
        """Return the strength with which each class is pulled in, which acts as more L2."""
        return np.maximum(self.multipliers + self.stiffness * self.excess(W), 0)

    def l2(self, W: Floats) -> Floats:
        """Return the force on each weight, in the shape of `W`."""
        return self.forces(W)[..., None] * (np.arange(W.shape[-1]) < W.shape[-1] - 1)

    def normals(self, W: Floats, part: int, chosen: Mask) -> Floats:
        """Return `N` such that `NᵀN` is the rest of the term's Hessian, on the `chosen` entries."""
        classes, entries = np.nonzero(chosen)
        pressing = np.flatnonzero(self.forces(W)[part] > 0)[:, None] == classes
        weights = W[part][chosen] * (entries < chosen.shape[1] - 1)
        return np.sqrt(self.stiffness[part]) * pressing * weights

    def errors(self, W: Floats) -> Floats:
        """Return each part's cost of moving inside, its slack, and its multipliers' travel."""
        forces, excess = self.forces(W), self.excess(W)
        travel = abs((forces - self.multipliers) * excess)
        return np.sum([forces * np.maximum(excess, 0), forces * abs(excess), travel], axis=-1)

    def anchor(self, W: Floats, parts: Mask) -> None:
        """Take the forces of some `parts` as their multipliers, and stiffen them."""
        self.multipliers[parts] = self.forces(W)[parts]
        self.stiffness[parts] *= 1.4
