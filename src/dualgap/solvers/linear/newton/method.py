"""The second-order solver: an augmented Lagrangian method with semismooth Newton steps.

    minimise  Σᵢ costᵢ · loss(W xᵢ + b, yᵢ)  +  penalty(W, b)

A squared loss is smooth as it is. Any other is replaced by its Moreau envelope around the current
duals, the *anchors*, which rounds each corner over a width called the *softness*. Damped Newton
steps with a line search minimise that; then the anchors move and the softness falls. This is the
method of multipliers. The max-norm ball has multipliers of its own, and L1 is kept exact, on a
working set of weights. The steps do not depend on how the features are scaled.

The rows are touched only through `Blocks.reduce`. All parts take each round together, and what
needs no answer waits for the next round that does.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks, Call, together
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.bounds import Judge
from dualgap.problems.linear.problem import Frame, Problem, Solution, find_frame
from dualgap.solvers.linear.newton import rounds
from dualgap.solvers.linear.newton.ball import Ball
from dualgap.solvers.linear.newton.curvature import LARGEST_FORMED
from dualgap.solvers.linear.newton.direction import Directions
from dualgap.solvers.linear.newton.line_search import search

_STEPS_PER_ITERATION = 10
_MOST_STEPS = 2000
_PATIENCE = 100  # steps that may pass while neither bound improves
_CONDITION = 500  # of the first smoothed problem, along a typical feature
_SETTLED = 0.1  # the anchors move once a step gains only this share of what moving them would
_SHARPEN = 0.55  # faster sharpening costs more steps than it saves
_WARM = 0.1  # the first softness, in margins, when the duals are already good


def group_size(problem: Problem) -> int:
    """Return how many parts to solve at once, so that their Hessians stay small."""
    return max(min(8_000_000 // min(problem.features + 1, LARGEST_FORMED) ** 2, 32), 1)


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
    newton = _Newton(judge, run, start, keep_duals)
    per_iteration = min(max_iter, _STEPS_PER_ITERATION) if max_iter > 0 else _STEPS_PER_ITERATION
    most_steps = max_iter * per_iteration if max_iter >= 0 else np.inf

    parts = problem.shape[0]
    live, aims = np.ones(parts, bool), np.full(parts, tol)
    newton.advance(live, aims, most_steps)
    bounds = judge.bounds(newton.W, live)
    # The solver's own estimate can only guess the cost of making the duals feasible.
    while (live := (bounds.gaps > tol) & (newton.stops == 0) & (aims > 0)).any():
        aims = 0.5 * newton.gaps
        newton.advance(live, aims, most_steps)
        bounds = bounds.updated(judge.bounds(newton.W, live), live)
    return judge.conclude(bounds, newton.stops, max(-(-newton.steps // per_iteration), 1))


class _Measure(NamedTuple):
    """What one look at the rows tells of each part."""

    image: Floats  # Σ u xᵀ, the gradient of the smoothed loss
    primals: Floats
    duals: Floats
    slack: Floats  # the part of the gap that only better anchors can close
    travel: Floats  # what moving the anchors would add to the dual


class _Newton:
    """The iterate, and the controls of the method, each with one entry per part."""

    def __init__(self, judge: Judge, run: Run, start: Floats | None, keep_duals: bool) -> None:
        self.judge, self.run, self.blocks = judge, run, judge.blocks
        problem, frame = judge.problem, judge.frame
        self.loss, self.penalty = loss, penalty = problem.loss, problem.penalty
        (parts, width, _), self.unit = problem.shape, frame.unit
        _, self.l2 = penalty.per_entry(problem.features)
        self.directions = Directions(problem, frame, self.blocks, run)
        W = frame.origin(problem) if start is None else frame.enter(start)
        self.W, self.ball = self.directions.used * W, None
        self.steps, self.stops, self.gaps = 0, np.zeros(parts, int), np.ones(parts)
        self.softness = np.full(parts, self._first_softness(keep_duals))
        self.is_trusted = loss.squared  # whether the next step is likely to be taken whole

        everything = np.ones(parts, bool)
        self.unsent: list[Call] = [(rounds.begin, (self._setting(everything), self.W, keep_duals))]
        if penalty.radius < np.inf:
            self.ball = Ball(penalty.radius, self._measure(everything).primals, width)

    def _first_softness(self, has_duals: bool) -> float:
        """Return a softness at which the first steps go far, even if the margin is all but hard."""
        (l1, l2, _, _), unit = self.penalty, self.unit
        spreads = self.directions.spreads[self.directions.used[0]]
        if self.loss.squared:
            return 0.0
        if has_duals:  # under L1, they fit the weights that are about to enter less well
            return unit * _WARM * (3 if l1 > 0 else 1)
        if l1 == l2 == 0 or len(spreads) == 0:
            return unit
        typical = np.sort(spreads)[(len(spreads) - 1) // 2]
        weight = unit * np.sqrt(self.judge.frame.total_cost / typical)  # worth a margin
        return max(unit, typical / (l2 + 0.1 * l1 / weight) / _CONDITION)

    def advance(self, live: Mask, aims: Floats, most_steps: float) -> None:
        """Step until each `live` part's estimated gap is within its aim, or something stops it."""
        watch = _Watch(len(live))
        decrements, complete = np.full(len(live), np.inf), ~live
        now = self._measure(live, will_step=True)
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
                settled = complete & (decrements <= _SETTLED * now.travel)
                settled |= now.primals - now.duals < 1.1 * now.slack
                # Once the anchors are good enough, all that is left is to finish minimising.
                anew = live & settled & (now.slack > 0.5 * aims * now.primals)
                if anew.any():
                    now = self._anchor(live, anew)
            now, decrements, complete = self._step(live, now.image)

    def _setting(self, live: Mask) -> rounds.Setting:
        return rounds.Setting(self.loss, self.judge.frame, self.softness, live.copy())

    def _with_unsent(self, call: Call) -> list[Call]:
        calls, self.unsent = [*self.unsent, call], []
        return calls

    def _measure(self, live: Mask, will_step: bool = False) -> _Measure:
        """Look at the rows. On a cluster, sum the Hessians too if a step from here is likely."""
        setting = self._setting(live)
        chosen = self.directions.foreseen(live) if will_step and self.blocks.is_remote else None
        calls = self._with_unsent((rounds.gradient, (setting, self.judge.stretch)))
        sums, image, travel = self.directions.hessians.reduce(calls, setting, chosen)
        primals, duals, losses, _ = self.judge.estimate(self.W, sums, image, live)
        slack, travel = losses - sums[2] + sums[3] - sums[4], self.softness * travel
        if self.ball:
            primals, slack, travel = np.array([primals, slack, travel]) + self.ball.errors(self.W)
        if self.judge.problem.has_free_intercept:
            duals -= (abs(image[..., -1]) * (abs(self.W[..., -1]) + self.unit)).sum(axis=1)
        gaps = np.maximum(abs(primals - np.maximum(duals, 0)), slack)
        np.copyto(self.gaps, gaps / (primals + 1e-300), where=live)
        return _Measure(image, primals, duals, slack, travel)

    def _anchor(self, live: Mask, anew: Mask) -> _Measure:
        sharper = np.maximum(_SHARPEN * self.softness, 1e-7 * self.unit)
        self.softness = np.where(anew, sharper, self.softness)
        if self.ball:
            self.ball.anchor(self.W, anew)
        self.unsent.append((rounds.anchor, anew))
        return self._measure(live, will_step=True)

    def _step(self, live: Mask, image: Floats) -> tuple[_Measure, Floats, Mask]:
        """Step in each `live` part. Return the measure, the decreases promised, and which held."""
        W, l2 = self.W, self.l2 + self.ball.l2(self.W) if self.ball else self.l2
        gradient, setting = image + l2 * W, self._setting(live)
        direction, exact = self.directions.find(setting, W, gradient, l2, self.ball)
        descents = _inner(gradient, direction)
        rest, bend = descents - _inner(image, direction), _inner(self.l2 * direction, direction)
        searching = live & (descents < 0)
        self.unsent.append((rounds.aim, (setting, direction)))

        def move(lengths: Floats) -> _Measure:
            self.W = W + lengths[:, None, None] * direction
            self.unsent.append((rounds.move, lengths))
            return self._measure(live, will_step=self.directions.hessians.is_next_update_cheap())

        # The gradient at the end of a whole step gives the slope there too, which saves a round.
        whole = move(1.0 * searching) if self.is_trusted and self.blocks.is_remote else None
        known = [_inner(whole.image, direction)] if whole else []

        def slopes_at(lengths: Floats, live: Mask) -> Floats:
            if known:
                slopes = known.pop()
            else:
                calls = self._with_unsent((rounds.slopes, (self._setting(live), lengths)))
                (slopes,) = self.blocks.reduce(together, calls)
            slopes = slopes + rest + lengths * bend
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


class _Watch:
    """Notices when neither bound of a part improves any more."""

    def __init__(self, parts: int) -> None:
        self.best, self.idle = np.full((2, parts), np.inf), np.zeros(parts)

    def stalled(self, now: _Measure, decrements: Floats, steps: int) -> Mask:
        latest = np.array([now.primals, -now.duals])
        improved = (latest < self.best - 1e-3 * latest.sum(axis=0)).any(axis=0)
        self.best = np.minimum(self.best, latest)
        self.idle = np.where(improved, 0, self.idle + steps)
        self.idle += 4 * steps * (decrements <= 1e-15 * now.primals)
        return self.idle > _PATIENCE


def _inner(first: Floats, second: Floats) -> Floats:
    """Return each part's inner product."""
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(second), -1))
