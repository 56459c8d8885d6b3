"""The second-order solver: an augmented Lagrangian method with semismooth Newton steps.

    minimise  Σᵢ costᵢ · loss(W xᵢ + b, yᵢ)  +  penalty(W, b)

A squared loss is smooth as it is. Any other is replaced by its Moreau envelope around the current
multipliers, which rounds each corner over a width called the *smoothing*. Damped Newton steps with
a line search minimise that; then the multipliers take the duals' values and the smoothing falls.
This is the method of multipliers. The max-norm ball has multipliers of its own, and L1 is kept
exact, on a working set of weights. The steps do not depend on how the features are scaled.

The rows are touched only through `Blocks.reduce`. All subproblems take each round together, and
what needs no answer waits for the next round that does.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks, Call, together
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.bounds import GapEvaluator
from dualgap.problems.linear.conclusion import conclude
from dualgap.problems.linear.frame import Frame, find_frame
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear.newton import rounds
from dualgap.solvers.linear.newton.ball import Ball
from dualgap.solvers.linear.newton.curvature import LARGEST_FORMED
from dualgap.solvers.linear.newton.direction import Directions
from dualgap.solvers.linear.newton.line_search import search

_STEPS_PER_ITERATION = 10
_MOST_STEPS = 2000
_PATIENCE = 100  # steps that may pass while neither bound improves
_CONDITION = 500  # of the first smoothed problem, along a typical feature
_SETTLED = 0.1  # the multipliers move once a step gains only this share of what moving them would
_SMOOTHING_FACTOR = 0.55  # a faster fall costs more steps than it saves
_WARM = 0.1  # the first smoothing, in margins, when the duals are already good


def group_size(problem: LinearProblem) -> int:
    """Return how many subproblems to solve at once, so that their Hessians stay small."""
    return max(min(8_000_000 // min(problem.features + 1, LARGEST_FORMED) ** 2, 32), 1)


def solve(
    problem: LinearProblem,
    blocks: Blocks,
    run: Run,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    *,
    frame: Frame | None = None,
    keep_duals: bool = False,
) -> LinearSolution:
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
    evaluator = GapEvaluator(problem, frame, blocks, tol)
    newton = _Newton(evaluator, run, start, keep_duals)
    per_iteration = min(max_iter, _STEPS_PER_ITERATION) if max_iter > 0 else _STEPS_PER_ITERATION
    most_steps = max_iter * per_iteration if max_iter >= 0 else np.inf

    subproblems = problem.shape[0]
    live, aims = np.ones(subproblems, bool), np.full(subproblems, tol)
    newton.advance(live, aims, most_steps)
    bounds = evaluator.bounds(newton.W, live)
    # The solver's own estimate can only guess the cost of making the duals feasible.
    while (live := (bounds.gaps > tol) & (newton.stops == 0) & (aims > 0)).any():
        aims = 0.5 * newton.gaps
        newton.advance(live, aims, most_steps)
        bounds = bounds.updated(evaluator.bounds(newton.W, live), live)
    return conclude(evaluator, bounds, newton.stops, max(-(-newton.steps // per_iteration), 1))


class _Evaluation(NamedTuple):
    """What one look at the rows tells of each subproblem."""

    Xtu: Floats  # the gradient of the smoothed loss
    primals: Floats
    duals: Floats
    complementarity: Floats  # the share of the gap that only better multipliers can close
    ascent: Floats  # what moving the multipliers would add to the dual


class _Newton:
    """The iterate, and the controls of the method, each with one entry per subproblem."""

    def __init__(
        self, evaluator: GapEvaluator, run: Run, start: Floats | None, keep_duals: bool
    ) -> None:
        self.evaluator, self.run, self.blocks = evaluator, run, evaluator.blocks
        problem, frame = evaluator.problem, evaluator.frame
        self.loss, self.penalty = loss, penalty = problem.loss, problem.penalty
        (subproblems, width, _), self.scale = problem.shape, frame.score_scale
        _, self.l2 = penalty.per_entry(problem.features)
        self.directions = Directions(problem, frame, self.blocks, run)
        W = frame.cold_start(problem) if start is None else frame.to_centred(start)
        self.W, self.ball = self.directions.used * W, None
        self.steps, self.stops, self.gaps = 0, np.zeros(subproblems, int), np.ones(subproblems)
        self.smoothing = np.full(subproblems, self._first_smoothing(keep_duals))
        self.is_trusted = loss.squared  # whether the next step is likely to be taken whole

        everything = np.ones(subproblems, bool)
        self.unsent: list[Call] = [(rounds.begin, (self._smoothed(everything), self.W, keep_duals))]
        if penalty.radius < np.inf:
            self.ball = Ball(penalty.radius, self._evaluate(everything).primals, width)

    def _first_smoothing(self, has_duals: bool) -> float:
        """Return a smoothing at which the first steps go far, even at a nearly hard margin."""
        (l1, l2, _, _), scale = self.penalty, self.scale
        squares = self.directions.column_squares[self.directions.used[0]]
        if self.loss.squared:
            return 0.0
        if has_duals:  # under L1, they fit the weights that are about to enter less well
            return scale * _WARM * (3 if l1 > 0 else 1)
        if l1 == l2 == 0 or len(squares) == 0:
            return scale
        typical = np.sort(squares)[(len(squares) - 1) // 2]
        weight = scale * np.sqrt(self.evaluator.frame.total_cost / typical)  # worth a margin
        return max(scale, typical / (l2 + 0.1 * l1 / weight) / _CONDITION)

    def advance(self, live: Mask, aims: Floats, most_steps: float) -> None:
        """Step until each `live` subproblem's estimated gap is within its aim, or it is stopped."""
        watch = _StallWatch(len(live))
        decrements, complete = np.full(len(live), np.inf), ~live
        now = self._evaluate(live, will_step=True)
        while True:
            self.run.report(Progress(self.steps, self.gaps[live].max()))
            # One step is always tried, so that a weight that has just begun to pay leaves 0.
            live = live & ~(self.gaps <= (aims if self.steps else np.minimum(aims, 1e-12)))
            if not live.any():
                return
            if self.run.out_of_time():
                self.stops[live] = Status.TIME_LIMIT
            elif self.steps >= most_steps:
                self.stops[live] = Status.MAX_ITER
            elif self.steps % 4 == 3:
                stalled = watch.stalled(now, decrements, 4) | (self.steps > _MOST_STEPS)
                self.stops[live & stalled] = Status.STALLED
            live &= self.stops == 0
            if not live.any():
                return
            if not self.loss.squared:
                settled = complete & (decrements <= _SETTLED * now.ascent)
                settled |= now.primals - now.duals < 1.1 * now.complementarity
                # Once the multipliers are good enough, all that is left is to finish minimising.
                updating = live & settled & (now.complementarity > 0.5 * aims * now.primals)
                if updating.any():
                    now = self._update_multipliers(live, updating)
            now, decrements, complete = self._step(live, now)

    def _smoothed(self, live: Mask) -> rounds.SmoothedLoss:
        return rounds.SmoothedLoss(self.loss, self.evaluator.frame, self.smoothing, live.copy())

    def _with_unsent(self, call: Call) -> list[Call]:
        calls, self.unsent = [*self.unsent, call], []
        return calls

    def _evaluate(self, live: Mask, will_step: bool = False) -> _Evaluation:
        """Look at the rows. On a cluster, sum the Hessians too if a step from here is likely."""
        smoothed = self._smoothed(live)
        chosen = self.directions.foreseen(live) if will_step and self.blocks.is_remote else None
        calls = self._with_unsent((rounds.gradient, (smoothed, self.evaluator.stretch)))
        sums, Xtu, distances = self.directions.hessians.reduce(calls, smoothed, chosen)
        found = self.evaluator.objectives(self.W, sums, Xtu, live)
        primals, duals, ascent = found.primals, found.duals, self.smoothing * distances
        complementarity = found.losses - sums.linear + sums.quadratic - sums.product
        if self.ball:
            of_loss = [primals, complementarity, ascent]
            primals, complementarity, ascent = self.ball.errors(self.W) + of_loss
        if self.evaluator.problem.has_free_intercept:
            duals -= (abs(Xtu[..., -1]) * (abs(self.W[..., -1]) + self.scale)).sum(axis=1)
        gaps = np.maximum(abs(primals - np.maximum(duals, 0)), complementarity)
        np.copyto(self.gaps, gaps / (primals + 1e-300), where=live)
        return _Evaluation(Xtu, primals, duals, complementarity, ascent)

    def _update_multipliers(self, live: Mask, updating: Mask) -> _Evaluation:
        reduced = np.maximum(_SMOOTHING_FACTOR * self.smoothing, 1e-7 * self.scale)
        self.smoothing = np.where(updating, reduced, self.smoothing)
        if self.ball:
            self.ball.update_multipliers(self.W, updating)
        self.unsent.append((rounds.update_multipliers, updating))
        return self._evaluate(live, will_step=True)

    def _step(self, live: Mask, before: _Evaluation) -> tuple[_Evaluation, Floats, Mask]:
        """Take one step. Return the evaluation after it, the Newton decrements, and which held."""
        W, l2 = self.W, self.l2 + self.ball.l2(self.W) if self.ball else self.l2
        Xtu = before.Xtu
        gradient, smoothed = Xtu + l2 * W, self._smoothed(live)
        direction, exact = self.directions.find(smoothed, W, gradient, l2, self.ball)
        descents = _inner(gradient, direction)
        rest, curvature = descents - _inner(Xtu, direction), _inner(self.l2 * direction, direction)
        searching = live & (descents < 0)
        if not searching.any() and self.run.out_of_time():
            return before, -descents, searching
        self.unsent.append((rounds.set_direction, (smoothed, direction)))

        def move(lengths: Floats) -> _Evaluation:
            self.W = W + lengths[:, None, None] * direction
            self.unsent.append((rounds.move, lengths))
            return self._evaluate(live, will_step=self.directions.hessians.is_next_update_cheap())

        # The gradient at the end of a whole step gives the slope there too, which saves a round.
        whole = move(1.0 * searching) if self.is_trusted and self.blocks.is_remote else None
        known = [_inner(whole.Xtu, direction)] if whole else []

        def slopes_at(lengths: Floats, live: Mask) -> Floats:
            if known:
                slopes = known.pop()
            else:
                calls = self._with_unsent((rounds.slopes, (self._smoothed(live), lengths)))
                (slopes,) = self.blocks.reduce(together, calls)
            slopes = slopes + rest + lengths * curvature
            if self.ball:
                moved = W + lengths[:, None, None] * direction
                slopes += _inner(self.ball.l2(moved) * moved - (l2 - self.l2) * W, direction)
            return slopes

        lengths = search(slopes_at, descents, searching)
        self.is_trusted = bool((lengths == searching).all())
        now = whole if whole and self.is_trusted else move(lengths)
        self.steps += 1
        self.directions.adapt(trust := lengths * exact)
        return now, -descents, (trust >= 0.5) | (lengths == 0)


class _StallWatch:
    """Notices when neither bound of a subproblem improves any more."""

    def __init__(self, subproblems: int) -> None:
        self.best, self.idle = np.full((2, subproblems), np.inf), np.zeros(subproblems)

    def stalled(self, now: _Evaluation, decrements: Floats, steps: int) -> Mask:
        latest = np.array([now.primals, -now.duals])
        improved = (latest < self.best - 1e-3 * latest.sum(axis=0)).any(axis=0)
        self.best = np.minimum(self.best, latest)
        self.idle = np.where(improved, 0, self.idle + steps)
        self.idle += 4 * steps * (decrements <= 1e-15 * now.primals)
        return self.idle > _PATIENCE


def _inner(first: Floats, second: Floats) -> Floats:
    """Return each subproblem's inner product."""
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(second), -1))
