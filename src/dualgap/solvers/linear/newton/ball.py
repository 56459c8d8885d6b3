"""The max-norm constraint, as Newton's method sees it: an augmented Lagrangian term per class.

It is

    max(0, multiplier + rho · excess)² / (2 · rho),   excess = (‖w‖² − radius²) / 2
"""

import numpy as np

from dualgap.core.arrays import Floats, Mask


class Ball:
    """The multipliers of all subproblems, as subproblems × width."""

    def __init__(self, radius: float, objectives: Floats, width: int) -> None:
        self.radius = radius
        self.multipliers = np.zeros((len(objectives), width))
        self.rho = 3 * objectives[:, None] / (width * radius**4) + 1e-300

    def excess(self, W: Floats) -> Floats:
        """Return how far outside the ball each class is."""
        return 0.5 * ((W[..., :-1] ** 2).sum(axis=-1) - self.radius**2)

    def estimates(self, W: Floats) -> Floats:
        """Return each class's next multiplier, which acts on its weights as more L2."""
        return np.maximum(self.multipliers + self.rho * self.excess(W), 0)

    def l2(self, W: Floats) -> Floats:
        """Return that L2 strength for each weight, in the shape of `W`."""
        return self.estimates(W)[..., None] * (np.arange(W.shape[-1]) < W.shape[-1] - 1)

    def normals(self, W: Floats, subproblem: int, chosen: Mask) -> Floats:
        """Return `N` such that `NᵀN` is the rest of the term's Hessian, on the `chosen` entries."""
        classes, entries = np.nonzero(chosen)
        is_active = np.flatnonzero(self.estimates(W)[subproblem] > 0)[:, None] == classes
        weights = W[subproblem][chosen] * (entries < chosen.shape[1] - 1)
        return np.sqrt(self.rho[subproblem]) * is_active * weights

    def errors(self, W: Floats) -> Floats:
        """Return what the ball adds to the primal, the complementarity and the dual ascent."""
        estimates, excess = self.estimates(W), self.excess(W)
        ascent = abs((estimates - self.multipliers) * excess)
        return np.sum([estimates * np.maximum(excess, 0), estimates * abs(excess), ascent], axis=-1)

    def update_multipliers(self, W: Floats, subproblems: Mask) -> None:
        """Move some `subproblems` on to their next multipliers, and raise their `rho`."""
        self.multipliers[subproblems] = self.estimates(W)[subproblems]
        self.rho[subproblems] *= 1.4
