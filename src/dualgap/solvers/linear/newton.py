"""The second-order solver: an augmented Lagrangian method with semismooth Newton steps.

    minimise  Σᵢ costᵢ · loss(W xᵢ + b, yᵢ)  +  penalty(W, b)

A squared loss is smooth as it is. Any other is replaced by its Moreau envelope around the current
duals, the *anchors*, which rounds each corner over a width called the *softness*. Newton steps with
a line search minimise that; then the anchors move and the softness falls (Rockafellar's proximal
method of multipliers). The max-norm ball has a multiplier of its own per class, and L1 is kept
exact, on a working set of weights. No step depends on how the features are scaled.

The rows are touched only through `Blocks.reduce`. All parts take each round together.
"""

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status, relative_gaps
from dualgap.problems.linear.bounds import Judge
from dualgap.problems.linear.losses import TUBE
from dualgap.problems.linear.problem import Frame, Problem, Solution, find_frame, spreads
from dualgap.solvers.linear import rounds
from dualgap.solvers.linear.direction import (
    Curvature,
    Formed,
    Implicit,
    within_orthant,
    working_set,
)

LARGEST_FORMED = 3000  # unknowns in a Hessian that is formed and factorised
_SETTLED, _SHARPEN, _SOFTNESS, _DAMPING, _FLAT, _STIFFNESS = 0.1, 0.3, 1.0, 1e-4, 0.3, 10
_LONG, _SHORT, _DOWN, _UP = 0.7, 0.3, 0.1, 3
_PATIENCE = 100  # steps that may pass while neither bound improves
_MOST_STEPS = 2000
_STEPS_PER_ITERATION = 10


def group_size(problem: Problem) -> int:
    """Return how many parts to solve at once, so that their Hessians stay small."""
    return int(np.clip(8e6 // min(problem.features + 1, LARGEST_FORMED) ** 2, 1, 32))


def solve(
    problem: Problem,
    blocks: Blocks,
    run: Run,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    *,
    frame: Frame | None = None,
    keep_duals: bool = False,
) -> Solution:
    """Solve `problem` on the rows of `blocks` to a relative duality gap of `tol`.

    Parameters
    ----------
    problem, blocks, run, tol
        What to solve, on which rows, with which resources and how closely.
    max_iter : int
        The most iterations, or −1 for no limit. One is up to `min(10, max_iter)` Newton steps.
    start : ndarray in `problem.shape`, optional
        Any weights to start from.
    frame : Frame, optional
        The problem's frame, if it is already known.
    keep_duals : bool
        Whether the blocks' states hold duals that belong with `start`.
    """
    frame = frame or find_frame(problem, blocks)
    judge = Judge(problem, frame, blocks, tol)
    W = frame.origin(problem) if start is None else frame.enter(start)
    newton = _Newton(judge, run, W, keep_duals)
    per_iteration = min(max_iter, _STEPS_PER_ITERATION) if max_iter > 0 else _STEPS_PER_ITERATION
    most_steps = max_iter * per_iteration if max_iter >= 0 else np.inf

    live, aims, bounds = np.ones(len(W), bool), np.full(len(W), tol), None
    while live.any():
        stops = newton.advance(live, aims, most_steps)
        latest = judge.bounds(newton.W, live)
        bounds = bounds or latest
        bounds.update(latest, live)
        # The solver's own estimate leaves out the cost of making the duals feasible.
        live = live & (bounds.gaps > tol) & (stops == Status.OPTIMAL) & (aims > 1e-6 * tol)
        aims = np.where(live, 0.2 * np.minimum(aims, np.maximum(newton.gaps, 0)), aims)
    certificate = bounds.certificate(problem, tol, stops)
    iterations = max(-(-newton.steps // per_iteration), 1)
    weights = frame.leave(bounds.weights)
    return Solution(weights, certificate, bounds.losses, iterations, np.empty((len(W), 0, 1)))


class _Newton:
    """The iterate, and the per-part controls of the method."""

    def __init__(self, judge: Judge, run: Run, W: Floats, keep_duals: bool) -> None:
        self.judge, self.run, self.blocks = judge, run, judge.blocks
        self.loss, self.penalty, features, _ = judge.problem
        parts, width, _ = W.shape
        self.l1, self.l2 = self.penalty.per_entry(features)
        self.spreads = spreads(judge.frame, self.blocks)
        self.used = np.tile(self.spreads > 0, (width, 1))
        self.W = np.where(self.used, W, 0)
        self.steps = 0
        self.stops = np.zeros(parts, int)
        self.softness = np.full(
            parts, 0.0 if self.loss.squared else _SOFTNESS * (self.loss.margin or 1)
        )
        self.damping = np.full(parts, 1e-15 if self.loss.squared and self.penalty.l2 else _DAMPING)
        self.multipliers, self.stiffness = np.zeros((parts, width)), np.zeros((parts, 1))
        self.hessians: dict[int, Floats] = {}
        self.pending = np.zeros(parts)  # a step that the blocks' scores have yet to take

        everything = np.ones(parts, bool)
        self.blocks.reduce(rounds.begin, (self._setting(everything), self.W, keep_duals))
        self.primals = np.zeros(parts)
        if (self.loss.kind == TUBE and not self.loss.squared) or self.penalty.radius < np.inf:
            self._measure(everything, ~everything)
            if self.loss.kind == TUBE:
                self.softness[:] = np.maximum(self.primals / judge.frame.total_cost, 1e-100)
            self.stiffness += _STIFFNESS * self.primals[:, None] / (width * self.penalty.radius**4)
        self.least_softness = 1e-7 * self.softness

    def advance(self, live: Mask, aims: Floats, most_steps: float) -> np.ndarray:
        """Step until each `live` part's estimated gap is within its aim. Return why each ended."""
        live, parts = live.copy(), len(live)
        nothing, decrements = np.zeros(parts, bool), np.full(parts, np.inf)
        best, idle = np.full((2, parts), np.inf), np.zeros(parts)
        while True:
            self._measure(live, nothing)
            self.run.report(Progress(self.steps, self.gaps[live].max()))
            now = np.array([self.primals, -self.duals])
            improved = (now < best - 1e-3 * self.gaps * self.primals).any(axis=0)
            best, idle = np.minimum(best, now), np.where(improved, 0, idle + 1)
            idle += 10 * (decrements <= 1e-15 * self.primals)
            live &= ~(self.gaps <= (aims if self.steps else np.minimum(aims, 1e-12)))
            if self.run.out_of_time():
                self.stops[live] = Status.TIME_LIMIT
            elif self.steps >= most_steps:
                self.stops[live] = Status.MAX_ITER
            else:
                self.stops[live & ((idle > _PATIENCE) | (self.steps > _MOST_STEPS))] = (
                    Status.STALLED
                )
            live &= self.stops == Status.OPTIMAL.value
            if not live.any():
                return self.stops
            if not self.loss.squared:
                # Once the anchors are good enough, all that is left is to finish minimising.
                settled = (decrements <= _SETTLED * self.travel) | (
                    self.gaps * self.primals < 1.1 * self.slack
                )
                anew = live & settled & (self.slack > 0.5 * aims * self.primals)
                if anew.any():
                    self._anchor(live, anew)
            decrements = self._step(live)

    def _setting(self, live: Mask) -> rounds.Setting:
        return rounds.Setting(self.loss, self.judge.frame, self.softness.copy(), live.copy())

    def _measure(self, live: Mask, anew: Mask) -> None:
        """Work out the gradient, and estimate the bounds."""
        message = self._setting(live), self.pending, anew, self.judge.stretch
        sums, self.image, travel = self.blocks.reduce(rounds.gradient, message)
        self.pending = np.zeros(len(live))
        primals, self.duals, _, stretches = self.judge.estimate(self.W, sums, self.image, live)
        self.travel = self.softness * travel
        # The part of the gap that only better anchors can close.
        self.slack = np.where(stretches > 1, sums[1], sums[0]) - sums[2] + sums[3] - sums[4]
        if self.penalty.radius < np.inf:
            forces, excess = self._ball(self.W)
            primals = primals + (forces * np.maximum(excess, 0)).sum(axis=1)
            self.slack += (forces * abs(excess)).sum(axis=1)
            self.travel += (abs(forces - self.multipliers) * abs(excess)).sum(axis=1)
        self.primals = primals
        imbalance = abs(self.image[..., -1]).sum(axis=1) * self.judge.problem.has_free_intercept
        self.duals -= imbalance * (self.loss.margin if self.loss.kind != TUBE else self.softness)
        latest = relative_gaps(primals, np.maximum(self.duals, 0))
        self.gaps = np.where(live, latest, getattr(self, "gaps", 1))

    def _ball(self, W: Floats) -> tuple[Floats, Floats]:
        """Return each class's pull toward the origin, and `(‖w‖² − radius²) / 2`."""
        excess = 0.5 * ((W[..., :-1] ** 2).sum(axis=-1) - self.penalty.radius**2)
        return np.maximum(self.multipliers + self.stiffness * excess, 0), excess

    def _anchor(self, live: Mask, anew: Mask) -> None:
        softer = self.softness
        self.softness = np.where(anew, np.maximum(_SHARPEN * softer, self.least_softness), softer)
        if self.penalty.radius < np.inf:
            self.multipliers[anew] = self._ball(self.W)[0][anew]
            self.stiffness *= np.sqrt(softer / self.softness)[:, None]
        self._measure(live, anew)

    def _step(self, live: Mask) -> Floats:
        """Take one Newton step in each `live` part, and return the decrease that it promised."""
        W, l1 = self.W, self.l1
        gradient = self.image + self.l2 * W
        ease = 1 / (self.softness + 0.5 * self.loss.squared)
        diagonals = (
            np.zeros(W.shape) + self.l2 + (self.damping * ease)[:, None, None] * self.spreads
        )
        forces = None
        if self.penalty.radius < np.inf:
            forces = self._ball(W)[0]
            gradient[..., :-1] += forces[..., None] * W[..., :-1]
            diagonals[..., :-1] += forces[..., None]
        parts = np.flatnonzero(live).tolist()
        if self.penalty.l1 > 0:
            chosen = {p: working_set(W[p], gradient[p], l1, self.spreads) for p in parts}
            signs = np.sign(np.where(W == 0, -gradient, W)) * (l1 > 0)
            gradient += l1 * signs
        else:
            chosen = dict.fromkeys(parts, self.used)
        self._form_hessians(live, chosen)

        direction = np.zeros(W.shape)

        def direct(p: int) -> None:
            mask = chosen[p]
            curvature = self._curvature(p, mask, ease[p], diagonals[p][mask], forces)
            if self.penalty.l1 > 0:
                step = within_orthant(curvature, gradient[p][mask], W[p][mask], signs[p][mask])
            else:
                step = curvature.solve(-gradient[p][mask], None)
            direction[p][mask] = step

        worth_threads = len(self.hessians) == len(parts) and self.used.sum() > 200
        (self.run if worth_threads else Run()).map(direct, parts)

        descents = (gradient * direction).sum(axis=(1, 2))
        lengths = self._search(live & (descents < 0), direction, descents, forces)
        self.W = W + lengths[:, None, None] * direction
        self.pending = lengths
        self.steps += 1
        factors = np.where(lengths > _LONG, _DOWN, np.where(lengths < _SHORT, _UP, 1))
        self.damping = np.clip(self.damping * factors, 1e-18, 1)
        return -descents

    def _form_hessians(self, live: Mask, chosen: dict[int, Mask]) -> None:
        small = {p: mask for p, mask in chosen.items() if np.count_nonzero(mask) <= LARGEST_FORMED}
        # Few rows enter or leave a squared loss at each step. Start afresh before rounding piles up.
        update = self.loss.squared and self.penalty.l1 == 0 and self.steps % 12 != 0
        update = update and small.keys() <= self.hessians.keys()
        sums = self.blocks.reduce(rounds.hessians, (self._setting(live), small, update))
        self.hessians = {
            p: self.hessians[p] + new if update else new for p, new in zip(small, sums, strict=True)
        }

    def _curvature(
        self, p: int, mask: Mask, ease: float, diagonal: Floats, forces: Floats | None
    ) -> Curvature:
        normals = np.empty((0, len(diagonal)))
        if forces is not None:  # one for each class that presses on the ball
            classes, entries = np.nonzero(mask)
            pressing = np.flatnonzero(forces[p] > 0)[:, None] == classes
            weights = self.W[p][mask] * (entries < mask.shape[1] - 1)
            normals = np.sqrt(self.stiffness[p]) * pressing * weights
        if p in self.hessians:
            matrix = ease * self.hessians[p]
            matrix.ravel()[:: len(matrix) + 1] += diagonal
            return Formed(matrix + normals.T @ normals if len(normals) else matrix)

        frame = self.judge.frame

        def multiply(vector: Floats) -> Floats:
            V = np.zeros(mask.shape)
            V[mask] = vector
            image = self.blocks.reduce(rounds.product, (frame, p, V))[0][mask]
            return ease * image + diagonal * vector + (normals @ vector) @ normals

        bent = self.blocks.reduce(rounds.diagonal, (frame, p))[0][mask]
        return Implicit(multiply, ease * bent + diagonal, 0.03)

    def _search(
        self, live: Mask, direction: Floats, descents: Floats, forces: Floats | None
    ) -> Floats:
        """Return step lengths, at most 1, at which the slope has nearly risen to 0."""
        W, along = self.W, direction[..., :-1]
        bend = (self.l2 * direction**2).sum(axis=(1, 2))
        rest = descents - (self.image * direction).sum(axis=(1, 2))
        lengths, live = 1.0 * live, live.copy()
        brackets = {p: [0.0, descents[p], 1.0, np.inf, 0] for p in np.flatnonzero(live)}
        for attempt in range(30):
            if not live.any():
                return lengths
            message = self._setting(live), None if attempt else direction, lengths.copy()
            slopes = self.blocks.reduce(rounds.slopes, message)[0] + rest + lengths * bend
            if forces is not None:
                moved = W + lengths[:, None, None] * direction
                pull = self._ball(moved)[0][..., None] * moved[..., :-1]
                slopes += ((pull - forces[..., None] * W[..., :-1]) * along).sum(axis=(1, 2))
            for p in np.flatnonzero(live):
                slope, first = slopes[p], descents[p]
                if slope <= -0.02 * first and (attempt == 0 or slope >= _FLAT * first):
                    live[p] = False
                else:
                    lengths[p] = _narrow(brackets[p], lengths[p], slope, 0.3 * _FLAT * first)
        for p in np.flatnonzero(live):
            lengths[p] = brackets[p][0]
        return lengths


def _narrow(bracket: list[float], length: float, slope: float, wanted: float) -> float:
    """Update `[low, its slope, high, its slope, last side]`, and return the next length to try."""
    side = 0 if slope < wanted else 2
    repeated = side == bracket[4]
    bracket[side], bracket[side + 1], bracket[4] = length, slope, side
    low, low_slope, high, high_slope, _ = bracket
    secant = low + (high - low) * (wanted - low_slope) / (high_slope - low_slope)
    if not repeated:
        return secant if low < secant < high else 0.5 * (low + high)
    return max(secant, np.sqrt(low * high)) if side == 0 else min(secant, 0.5 * (low + high))
