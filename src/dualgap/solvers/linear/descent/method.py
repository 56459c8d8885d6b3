"""Dual coordinate descent, for rows in memory.

    maximise  −Σᵢ loss*(uᵢ) − penalty*(−Σᵢ uᵢ xᵢᵀ)

Each step changes one row's duals, in a random order, and duals that rest at a bound drop out of
play until the next look at all the rows. This is the method of LIBLINEAR, with the block step of
Wang and Scott (ICML 2021) for a joint loss.

The steps need a strongly convex penalty. A free intercept, and weights without enough L2, get it
from a *tether*, `tether/2 · ‖w − centre‖²`, whose centre follows them: a proximal-point method.
"""

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.compiled import compiled
from dualgap.core.products import StoredProducts
from dualgap.core.rows import Packed, pack, squared_norm
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.bounds import Bounds
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import Solution
from dualgap.solvers.linear.descent.sweeps import (
    VISIT,
    Iterate,
    Table,
    begin,
    recentre,
    select,
    shuffle,
    sweep_joint,
    sweep_separate,
)
from dualgap.solvers.linear.task import Task

# Work is counted in entries of the rows.
_CALL = 200_000_000  # between two looks at the clock
_LOOK = 300_000  # what Python adds to a look at the bounds

_TETHER = 0.4  # makes a row's inertia about `1 / (0.4 · cost)` margins
_INTERCEPT = 0.05  # the intercept's share of a row's inertia
_LEEWAY = 0.5  # duals stay in play while they rest by less than this share of the latest moves
_ROUND = 10  # the most full sweeps' work between two looks, which otherwise doubles each time


class Descent:
    """The state of the method, for all parts of one problem."""

    def __init__(self, task: Task) -> None:
        self.task, self.judge, self.run = task, task.judge(), task.run
        self.loss, self.penalty, _, _ = task.problem
        X, y, costs = task.whole
        rows = pack(X, task.frame.centre, task.frame.bias)
        self.table = Table(rows, y, costs, np.full(len(y), -1.0))
        self.typical = _typical_row(rows, costs)
        self.sweep_work = self.loss.width * (len(rows.values) + VISIT * len(y))

    def least_work(self) -> float:
        """Return a hopeful guess of the work for one part."""
        rows, (norm, cost) = self.table.rows, self.typical
        wideness = len(rows.values) / rows.n_rows**2
        if self.penalty.l2 == 0 or self.penalty.l1 > 0:
            return self.sweep_work * (60 if self.loss.squared else 400) * max(wideness, 1) ** 0.5
        # A dual takes this many steps to reach its bound, but few get there if the rows are wide.
        steps = min(
            norm * cost / self.task.frame.unit,
            30 if len(rows.centre) * self.loss.width > rows.n_rows / 10 else 300,
        )
        return self.sweep_work * (12 + 4 * steps)

    def solve(self, budget: float) -> Solution:
        """Descend until each part is solved, or is expected to need more work than `budget`."""
        self._start()
        bounds, stop = self._iterate(budget)
        return self.judge.conclude(bounds, stop, self.iterations, self.duals)

    def _start(self) -> None:
        """Take over the start's duals, and centre the tethers on its weights."""
        frame, start = self.task.frame, self.task.start
        W = frame.origin(self.task.problem) if start is None else frame.enter(start.weights)
        duals = None if start is None else start.duals
        (parts, width, _), rows = W.shape, self.table.rows
        size = rows.n_rows
        self.duals = np.zeros((parts, size, width)) if duals is None else duals
        self.W = np.zeros(W.shape)
        V = np.zeros(W.shape)
        if duals is not None:
            V -= StoredProducts(rows).accumulate(duals, np.ones(parts, bool))
        tethers, gains = self._tethers(), np.empty((parts, width + 1))
        order = np.empty((parts, size), np.uint32)
        playing = np.empty((parts, size if width > 1 else 0, width), bool)
        arrays = zip(self.duals, self.W, V, W, gains, order, playing, strict=True)
        self.iterates = [Iterate._make((*own, *tethers)) for own in arrays]
        self.work, self.leeways = np.zeros(parts), np.full(parts, np.inf)
        self.iterations = 0

    def _tethers(self) -> tuple[float, float]:
        """Return the strengths of the weights' tether and of the intercepts'."""
        penalty, frame, rows = self.penalty, self.task.frame, self.table.rows
        norm, cost = self.typical
        tether = 0.0
        if penalty.l2 == 0 or penalty.l1 > 0:
            tether = max(_TETHER * cost * norm / frame.unit - penalty.l2, 0.0)
        wanted = (penalty.l2 + tether) / (max(_INTERCEPT, 2 / rows.n_rows) * norm)
        wanted = min(wanted, frame.total_cost / (10 * frame.unit))  # light costs must still move it
        return tether, max(wanted - penalty.l2 * penalty.reach**2, 0.0) * frame.bias

    def _iterate(self, budget: float) -> tuple[Bounds, Status]:
        """Alternate sweeps and looks. Return the bounds, and what stopped any part short."""
        tol, max_iter = self.task.tol, self.task.max_iter
        parts, sweeps = len(self.W), max(max_iter // 2, 1) if max_iter >= 0 else 10_000
        live, solved = np.ones(parts, bool), np.zeros(parts, bool)
        aims = np.full(parts, 0.4 * tol)
        gaps: Floats = np.ones(parts)
        scores, bounds = self.duals, None
        history: list[tuple[Floats, ...]] = [(np.zeros(parts), gaps, np.zeros(parts))]

        def descend(p: int) -> None:
            known = (bounds.primals[p], bounds.violations[p]) if bounds else (0.0, 0.0)
            solved[p] = self._descend(p, scores[p], aims[p], *known, sweeps)

        while True:
            run = self.run if self.sweep_work > 50_000 else Run()
            run.map(descend, live.nonzero()[0].tolist())
            self.iterations += 1
            self.judge.expect_shortfall(self.leeways[live].max() / _LEEWAY)
            self.task.deal(self.duals)
            latest, scores = self.judge.bounds(self.W, live), self.task.collect("scores")
            bounds = bounds.updated(latest, live) if bounds else latest
            last, gaps = gaps, bounds.gaps
            self.run.report(Progress(self.iterations, gaps.max()))
            live = live & ~(gaps <= tol)
            if not live.any():
                return bounds, Status.STALLED
            if self.run.out_of_time():
                return bounds, Status.TIME_LIMIT
            if 0 <= max_iter <= self.iterations:
                return bounds, Status.MAX_ITER
            aims[solved & ((gaps < 3 * tol) | (gaps > 0.3 * last))] *= 0.4
            history.append((self.work.copy(), np.minimum(gaps, history[-1][1]), bounds.duals))
            live &= self._is_promising(history, tol, budget)
            live &= not 0 < max_iter < 4 * self.iterations + 4  # leave most to Newton's method
            if not live.any():
                return bounds, Status.STALLED

    def _descend(
        self, p: int, scores: Floats, aim: float, objective: float, violation: float, sweeps: int
    ) -> bool:
        """Sweep one part's duals in play for a while. Tell whether they reached `aim`."""
        loss, iterate = self.loss.of_parts(slice(p, p + 1)), self.iterates[p]
        unit = self.task.frame.unit
        if self.iterations == 0:
            begin(self.penalty, iterate)
        least = 0.3 * min(violation, unit)
        leeway, done = max(self.leeways[p], least), self.work[p]
        count = select(self.table, loss, iterate, scores, leeway)
        look = 0.3 * self.sweep_work + _LOOK / len(self.W)
        end = done + max(
            2 * self.sweep_work, 2 * _LOOK, min(done, _ROUND * (self.sweep_work + _LOOK))
        )
        given = self.table, loss, self.penalty, iterate, loss.width > 1 or None
        while True:
            goal = aim, objective, unit, least, float(min(end - done, _CALL)), sweeps
            arguments = *given, count, leeway, int(done), *goal
            count, leeway, work, sweeps, solved = _sweep_until(*arguments)
            done += work
            if solved or sweeps == 0 or done >= end or self.run.out_of_time():
                self.leeways[p], self.work[p] = leeway, done + look
                return solved

    def _is_promising(self, history: list[tuple[Floats, ...]], tol: float, budget: float) -> Mask:
        """Judge by each round's total work, best gap and dual whether to stay within `budget`."""
        work, gaps, duals = history[-1]
        old_work, old_gaps, old_duals = history[(len(history) - 1) // 2]
        odds, old_odds = (np.maximum(g, tol) / np.maximum(1 - g, 1e-9) for g in (gaps, old_gaps))
        ahead = np.log(odds / tol) / np.maximum(np.log(old_odds / odds), 0.02) * (work - old_work)
        # At first the duals only grow toward their bounds, at a steady pace.
        growing = (duals >= 1.5 * old_duals) & (gaps > 0.3)
        ahead = np.where(growing, 2 * work * (1 + odds), ahead)
        # Where the rows are all but separable, Newton's method needs many more steps too.
        frame = self.task.frame
        budgets = np.where(
            ~growing & (duals < 0.02 * frame.total_cost * frame.unit), 4 * budget, budget
        )
        return (work < 0.05 * budgets) | (np.maximum(work, ahead) < budgets)


@compiled
def _typical_row(rows: Packed, costs: Floats) -> tuple[float, float]:
    """Return a mean squared norm and a mean cost, from a sample of the rows that count."""
    stride, seen, count, norm, cost = rows.n_rows // 500 + 1, 0, 0, 0.0, 0.0
    for i in range(rows.n_rows):
        if costs[i] > 0 and seen % stride == 0:
            count, norm, cost = count + 1, norm + squared_norm(rows, i), cost + costs[i]
        seen += costs[i] > 0
    return (norm / count if norm > 1e-100 else 1.0), cost / count


@compiled
def _sweep_until(
    table: Table,
    loss: Loss,
    penalty: Penalty,
    iterate: Iterate,
    joint: bool | None,
    count: int,
    leeway: float,
    seed: int,
    aim: float,
    objective: float,
    unit: float,
    least_leeway: float,
    allowance: float,
    sweeps: int,
) -> tuple[int, float, int, int, bool]:
    """Sweep until the gap of the duals in play is within `aim`, or the work or sweeps run out."""
    work, recentred, rise, pull = 0, 0, 0.0, 0.0
    movable = iterate.tether > 0 or penalty.radius < np.inf
    # On few rows, bringing them all back into play costs less than returning to look at them.
    few = loss.width * (len(table.rows.values) + VISIT * table.rows.n_rows) < _LOOK / 3
    # Longer steps need fewer sweeps, unless the rows are so wide that they hardly interact.
    overshoot = 1.5 if table.rows.n_rows > len(table.rows.centre) else 1.0
    whole = False
    while True:
        shuffle(iterate.order, count, seed + work)
        leeway = min(leeway, unit)
        if joint is None:  # settled by its type, so that only one of the two is compiled
            result = sweep_separate(table, loss, penalty, iterate, count, leeway, overshoot)
        else:
            result = sweep_joint(table, loss, penalty, iterate, count, leeway, overshoot)
        count, gap, largest, rise = result[0], result[1], result[2], rise + result[3]
        work, sweeps = work + result[4] + VISIT, sweeps - 1
        leeway = max(_LEEWAY * largest, least_leeway)
        least_leeway *= 1.0 if iterate.tether > 0 else 0.7  # tethered weights keep drifting
        features = movable and work - recentred >= 2 * iterate.W.size
        imbalance, latest = recentre(penalty, iterate, features)
        if features:
            pull, recentred = latest, work + iterate.W.size
            work = recentred

        size = objective if objective > 0 else 0.5 * rise  # at the optimum, 1 to 2 times too small
        if loss.kind != TUBE:
            gap = min(gap, 4 * size * largest / unit)  # what it costs to stretch the weights
        gap += imbalance * unit + (size * pull / penalty.l1 if penalty.l1 > 0 else 0.0)
        solved = largest == 0 or gap <= aim * size
        if solved and few and not whole:
            count, solved = select(table, loss, iterate, iterate.duals, np.float64(np.inf)), False
            leeway, whole = np.inf, True
        else:
            whole = False
        if solved or sweeps == 0 or work >= allowance:
            return count, leeway, work, sweeps, solved
