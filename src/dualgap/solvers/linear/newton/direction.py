"""Newton's directions: damped, and under L1 kept to a working set and an orthant."""

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks
from dualgap.core.run import Run
from dualgap.problems.linear.frame import Frame, column_squares
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear.newton.ball import Ball
from dualgap.solvers.linear.newton.curvature import Hessians
from dualgap.solvers.linear.newton.orthant import within_orthant, working_set
from dualgap.solvers.linear.newton.rounds import SmoothedLoss


class Directions:
    """What the directions of one solve carry from step to step.

    Attributes
    ----------
    column_squares : each weight's scale, `Σ cost · x²`
    used : width × entries: the weights that can change a score
    """

    def __init__(self, problem: LinearProblem, frame: Frame, blocks: Blocks, run: Run) -> None:
        (loss, penalty, features, _), (subproblems, width, _) = problem, problem.shape
        self.penalty, self.run = penalty, run
        self.l1, _ = penalty.per_entry(features)
        self.column_squares = squares = column_squares(frame, blocks)
        # Centring leaves a constant feature as rounding error, which must not be fitted.
        squares[:-1] *= squares[:-1] > frame.total_cost * (1e-13 * frame.centre) ** 2
        self.used = np.repeat(squares[None] > 0, width, axis=0)
        self.hessians = Hessians(blocks, run, width == 1 and penalty.l1 == 0 < penalty.l2)
        self.damping = np.full(subproblems, 1e-15 if loss.squared and penalty.l2 > 0 else 1e-4)
        # A shift that all classes share changes no joint loss. Where no penalty holds it either,
        # it would drift until it swamped the weights' digits.
        self.shift_invariant = None
        if width > 1 and (penalty.is_void or problem.has_free_intercept):
            self.shift_invariant = slice(None) if penalty.is_void else slice(-1, None)
        self.margin_size = frame.score_scale * np.sqrt(frame.total_cost)
        self.is_wide, self.l1_factors = features > 2 * frame.n_rows, np.full(1, np.inf)

    def foreseen(self, live: Mask) -> dict[int, Mask] | None:
        """Return the entries whose Hessians `find` will need, unless the gradient decides that."""
        return None if self.penalty.l1 > 0 else dict.fromkeys(live.nonzero()[0].tolist(), self.used)

    def find(
        self, smoothed: SmoothedLoss, W: Floats, gradient: Floats, l2: Floats, ball: Ball | None
    ) -> tuple[Floats, Mask]:
        """Return the directions, and which are exact. The L1 term is added to `gradient`."""
        subproblems = smoothed.live.nonzero()[0].tolist()
        factors = 1 / (smoothed.smoothing + 0.5 * smoothed.loss.squared)
        diagonals = np.empty(W.shape)
        np.add(l2, (self.damping * factors)[:, None, None] * self.column_squares, out=diagonals)
        if (chosen := self.foreseen(smoothed.live)) is None:
            l1 = self.l1 * (self._l1_factors(gradient) if self.is_wide else np.ones((len(W), 1, 1)))
            chosen = {
                p: working_set(W[p], gradient[p], l1[p], self.column_squares) for p in subproblems
            }
            signs = np.sign(np.where(W == 0, -gradient, W)) * (l1 > 0)
            gradient += l1 * signs
        self.hessians.require(smoothed, chosen)
        direction, exact = np.zeros(W.shape), np.ones(len(W), bool)

        def direct(p: int) -> None:
            if self.run.out_of_time():  # the Hessian may be incomplete
                return
            mask = chosen[p]
            normals = ball.normals(W, p, mask) if ball else None
            curvature = self.hessians.curvature(p, mask, factors[p], diagonals[p][mask], normals)
            if self.penalty.l1 > 0:
                args = gradient[p][mask], W[p][mask], signs[p][mask]
                solves = 10 if self.is_wide else 4
                direction[p][mask], exact[p] = within_orthant(curvature, *args, solves, self.run)
            else:
                direction[p][mask] = curvature.solve(-gradient[p][mask], None)

        if len(subproblems) > 1 and self.hessians.are_worth_threads():
            self.run.map(direct, subproblems)
        else:
            for p in subproblems:
                direct(p)
        if self.shift_invariant is not None:
            entries = direction[..., self.shift_invariant]
            entries -= entries.mean(axis=1, keepdims=True)
        return (self._bounded(direction, W) if self.penalty.is_void else direction), exact

    def adapt(self, trust: Floats) -> None:
        """Damp each subproblem less or more, by the share of its last step that could be taken."""
        factors = np.where(trust > 0.7, 0.1, 1 + 2 * (trust < 0.3))
        least = 1e-18 if self.penalty.l2 > 0 else 1e-12  # without L2, some directions are flat
        self.damping = np.minimum(np.maximum(self.damping * factors, least), 1)

    def _bounded(self, direction: Floats, W: Floats) -> Floats:
        """Shorten a step that dwarfs the weights: a separable class would let it go any length."""
        squares = self.column_squares
        step, size = (np.sqrt((squares * V**2).sum(axis=(1, 2))) for V in (direction, W))
        most = 3 * (size + self.margin_size)
        return direction * (most / np.maximum(step, most))[:, None, None]

    def _l1_factors(self, gradient: Floats) -> Floats:
        """Strengthen L1 at first. On wide rows, weights that enter too soon are slow to leave."""
        steepest = abs(gradient[..., :-1]).max(axis=(1, 2), keepdims=True) / self.penalty.l1
        self.l1_factors = np.maximum(np.minimum(0.6 * steepest, 0.7 * self.l1_factors), 1)
        return self.l1_factors
