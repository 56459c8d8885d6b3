"""Newton's direction for each part: damped, and under L1 kept to a working set and an orthant."""

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks
from dualgap.core.run import Run
from dualgap.problems.linear.problem import Frame, Problem, spreads
from dualgap.solvers.linear.newton.ball import Ball
from dualgap.solvers.linear.newton.curvature import Hessians
from dualgap.solvers.linear.newton.orthant import within_orthant, working_set
from dualgap.solvers.linear.newton.rounds import Setting


class Directions:
    """What the directions of one solve carry from step to step.

    Attributes
    ----------
    spreads : each weight's scale, `Σ cost · x²`
    used : width × entries: the weights that can change a score
    """

    def __init__(self, problem: Problem, frame: Frame, blocks: Blocks, run: Run) -> None:
        (loss, penalty, features, _), (parts, width, _) = problem, problem.shape
        self.penalty, self.run = penalty, run
        self.l1, _ = penalty.per_entry(features)
        self.spreads = spreads(frame, blocks)
        # Centring leaves a constant feature as rounding error, which must not be fitted.
        self.spreads[:-1] *= self.spreads[:-1] > frame.total_cost * (1e-13 * frame.centre) ** 2
        self.used = np.repeat(self.spreads[None] > 0, width, axis=0)
        self.hessians = Hessians(blocks, loss.squared and penalty.l1 == 0)
        self.damping = np.full(parts, 1e-15 if loss.squared and penalty.l2 > 0 else 1e-4)
        # A shift that all classes share changes no joint loss. Where no penalty holds it either,
        # it would drift until it swamped the weights' digits.
        self.unheld = None
        if width > 1 and (penalty.is_void or problem.has_free_intercept):
            self.unheld = slice(None) if penalty.is_void else slice(-1, None)
        self.margin_size = frame.unit * np.sqrt(frame.total_cost)
        self.is_wide, self.l1_factors = features > 2 * frame.size, np.full(1, np.inf)

    def foreseen(self, live: Mask) -> dict[int, Mask] | None:
        """Return the entries whose Hessians `find` will need, unless the gradient decides that."""
        return None if self.penalty.l1 > 0 else dict.fromkeys(live.nonzero()[0].tolist(), self.used)

    def find(
        self, setting: Setting, W: Floats, gradient: Floats, l2: Floats, ball: Ball | None
    ) -> tuple[Floats, Mask]:
        """Return the directions, and which are exact. The L1 term is added to `gradient`."""
        parts = setting.live.nonzero()[0].tolist()
        ease = 1 / (setting.softness + 0.5 * setting.loss.squared)
        diagonals = np.empty(W.shape)
        np.add(l2, (self.damping * ease)[:, None, None] * self.spreads, out=diagonals)
        if (chosen := self.foreseen(setting.live)) is None:
            l1 = self.l1 * (self._l1_factors(gradient) if self.is_wide else np.ones((len(W), 1, 1)))
            chosen = {p: working_set(W[p], gradient[p], l1[p], self.spreads) for p in parts}
            signs = np.sign(np.where(W == 0, -gradient, W)) * (l1 > 0)
            gradient += l1 * signs
        self.hessians.require(setting, chosen)
        direction, exact = np.zeros(W.shape), np.ones(len(W), bool)

        def direct(p: int) -> None:
            mask = chosen[p]
            normals = ball.normals(W, p, mask) if ball else None
            curvature = self.hessians.curvature(p, mask, ease[p], diagonals[p][mask], normals)
            if self.penalty.l1 > 0:
                args = gradient[p][mask], W[p][mask], signs[p][mask]
                solves = 10 if self.is_wide else 4
                direction[p][mask], exact[p] = within_orthant(curvature, *args, solves)
            else:
                direction[p][mask] = curvature.solve(-gradient[p][mask], None)

        if len(parts) > 1 and self.hessians.are_worth_threads():
            self.run.map(direct, parts)
        else:
            for p in parts:
                direct(p)
        if self.unheld is not None:
            direction[..., self.unheld] -= direction[..., self.unheld].mean(axis=1, keepdims=True)
        return (self._bounded(direction, W) if self.penalty.is_void else direction), exact

    def adapt(self, trust: Floats) -> None:
        """Damp each part less or more, by the share of its last step that could be taken."""
        factors = np.where(trust > 0.7, 0.1, 1 + 2 * (trust < 0.3))
        least = 1e-18 if self.penalty.l2 > 0 else 1e-12  # without L2, some directions are flat
        self.damping = np.minimum(np.maximum(self.damping * factors, least), 1)

    def _bounded(self, direction: Floats, W: Floats) -> Floats:
        """Shorten a step that dwarfs the weights: a separable class would let it go any length."""
        step, size = (np.sqrt((self.spreads * V**2).sum(axis=(1, 2))) for V in (direction, W))
        most = 3 * (size + self.margin_size)
        return direction * (most / np.maximum(step, most))[:, None, None]

    def _l1_factors(self, gradient: Floats) -> Floats:
        """Strengthen L1 at first. On wide rows, weights that enter too soon are slow to leave."""
        steepest = abs(gradient[..., :-1]).max(axis=(1, 2), keepdims=True) / self.penalty.l1
        self.l1_factors = np.maximum(np.minimum(0.6 * steepest, 0.7 * self.l1_factors), 1)
        return self.l1_factors
