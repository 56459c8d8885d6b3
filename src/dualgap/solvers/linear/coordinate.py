"""Dual coordinate descent, for rows in memory.

    maximise  −Σᵢ loss*(uᵢ) − penalty*(−Σᵢ uᵢ xᵢᵀ)

Each step is exact in one row's duals, in a random order, and duals that rest at a bound drop out of
play until the next look at all the rows. This is the method of LIBLINEAR (Hsieh and others, ICML
2008), with the block step of Wang and Scott (ICML 2021) for a joint loss.

The steps need a strongly convex penalty. A free intercept, and weights without enough L2, get it
from a *tether*, `tether/2 · ‖w − centre‖²`, whose centre follows them: a proximal-point method.
"""

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.compiled import compiled
from dualgap.core.rows import Packed, accumulate, squared_norm
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.bounds import Bounds, Judge, RowState
from dualgap.problems.linear.losses import Loss
from dualgap.problems.linear.penalty import Penalty, shrink
from dualgap.solvers.linear.sweeps import (
    VISIT,
    Iterate,
    Table,
    recentre,
    select,
    shuffle,
    sweep_joint,
    sweep_separate,
)

_LEEWAY, _INTERCEPT, _TETHER, _AIM, _FIRST, _GROW = 0.5, 0.05, 0.1, 0.4, 3, 1
_CALL = 200_000_000  # the most work between two looks at the clock
_FREE = 300_000  # work that costs less than one more look at the bounds


class Descent:
    """The state of the method, for all parts of one problem."""

    def __init__(
        self, judge: Judge, whole: StoredBlock, W: Floats, duals: Floats | None, run: Run
    ) -> None:
        self.judge, self.run = judge, run
        self.loss, self.penalty, _, fit_intercept = judge.problem
        (parts, width, _), size, penalty = W.shape, len(whole.y), self.penalty
        rows = judge.frame.pack(whole.X)
        self.table = Table(rows, whole.y, whole.costs, np.full(size, -1.0))
        self.sweep_work = width * (len(rows.values) + VISIT * size)

        tether = intercept_tether = intercept_gain = 0.0
        if fit_intercept or penalty.l2 == 0 or penalty.l1 > 0:
            norm, cost = _typical_row(rows, whole.costs)
            if penalty.l2 == 0 or penalty.l1 > 0:
                tether = max(_TETHER * cost * norm / (self.loss.margin or 1) - penalty.l2, 0.0)
        gain = 1 / (penalty.l2 + tether)
        if fit_intercept:
            own = penalty.l2 * penalty.reach**2
            intercept_tether = max(1 / (max(_INTERCEPT, 2 / size) * gain * norm) - own, 0.0)
            intercept_gain = 1 / (own + intercept_tether)

        self.duals = np.zeros((parts, size, width)) if duals is None else duals
        self.W, V = np.zeros(W.shape), np.zeros(W.shape)
        if duals is not None:
            V -= accumulate(rows, duals, np.ones(parts, bool))
        gains = np.full((parts, width + 1), gain)
        gains[:, -1] = intercept_gain
        order = np.empty((parts, size), np.uint32)
        playing = np.empty((parts, size if width > 1 else 0, width), bool)
        self.iterates = [
            Iterate(
                self.duals[p],
                self.W[p],
                V[p],
                W[p],
                gains[p],
                tether,
                intercept_tether,
                order[p],
                playing[p],
            )
            for p in range(parts)
        ]
        self.work, self.leeways = np.zeros(parts), np.full(parts, np.inf)
        self.iterations = 0

    def solve(self, tol: float, max_iter: int, budget: float) -> tuple[Bounds, Status]:
        """Descend until each part is solved, or is expected to need more work than `budget`."""
        parts = len(self.W)
        live, aims = np.ones(parts, bool), np.full(parts, _AIM * tol)
        scores, objectives, gaps = self.duals, np.zeros(parts), np.ones(parts)
        bounds = None
        while True:
            before, solved = self.work.copy(), np.zeros(parts, bool)

            def descend(p: int) -> None:
                solved[p] = self._descend(p, scores[p], aims[p], objectives[p], max_iter)

            (self.run if self.sweep_work > 50_000 else Run()).map(
                descend, np.flatnonzero(live).tolist()
            )
            self.iterations += 1
            latest, scores = self._look(live)
            bounds = bounds or latest
            bounds.update(latest, live)
            objectives, last, gaps = bounds.primals, gaps, bounds.gaps
            self.run.report(Progress(self.iterations, gaps.max()))
            live = live & ~(gaps <= tol)
            if not live.any():
                return bounds, Status.STALLED
            if self.run.out_of_time():
                return bounds, Status.TIME_LIMIT
            if self.iterations == max(max_iter, 1) and max_iter >= 0:
                return bounds, Status.MAX_ITER
            aims[solved & (gaps < 3 * tol)] *= 0.5
            aims[solved & (gaps > 0.3 * last)] *= 0.3
            with np.errstate(all="ignore"):
                rate = np.maximum(np.log(last / gaps), 1e-3) / (self.work - before)
                hopeless = (np.log(gaps / tol) / rate > budget) & (self.work > 0.1 * budget)
            live &= ~hopeless & (self.work < budget)
            if not live.any():
                return bounds, Status.STALLED

    def _descend(self, p: int, scores: Floats, aim: float, objective: float, max_iter: int) -> bool:
        """Sweep one part's duals in play for a while. Tell whether they reached `aim`."""
        loss, iterate = self.loss.of_parts(slice(p, p + 1)), self.iterates[p]
        if self.iterations == 0:
            _begin(self.penalty, iterate)
        count = select(self.table, loss, iterate, scores, self.leeways[p])
        end = max(_FIRST * self.sweep_work, (1 + _GROW) * self.work[p], self.work[p] + _FREE)
        self.work[p] += 0.3 * self.sweep_work + _FREE / len(self.W)  # for the look that follows
        sweeps, solved = max_iter if max_iter > 0 else 10_000, False
        leeway = self.leeways[p]
        while not solved and sweeps > 0:
            limits = min(end - self.work[p], _CALL), sweeps, aim, objective
            args = self.table, loss, self.penalty, iterate, count, leeway, int(self.work[p])
            count, leeway, work, sweeps, solved = _sweep_until(*args, *limits)
            self.work[p] += work
            if self.work[p] >= end or self.run.out_of_time():
                break
        self.leeways[p] = leeway
        return solved

    def _look(self, live: Mask) -> tuple[Bounds, Floats]:
        """Return the bounds, and every row's scores."""
        blocks = self.judge.blocks
        assert isinstance(blocks, MemoryBlocks)
        blocks.states = [RowState(np.ascontiguousarray(self.duals[:, at])) for at in blocks.spans]
        bounds = self.judge.bounds(self.W, live)
        return bounds, np.concatenate([state.scores for state in blocks.states], axis=1)


@compiled
def _typical_row(rows: Packed, costs: Floats) -> tuple[float, float]:
    """Return a mean squared norm and a mean cost, from a sample of the rows that count."""
    stride, seen, count, norm, cost = rows.size // 500 + 1, 0, 0, 0.0, 0.0
    for i in range(rows.size):
        if costs[i] > 0 and seen % stride == 0:
            count, norm, cost = count + 1, norm + squared_norm(rows, i), cost + costs[i]
        seen += costs[i] > 0
    return (norm / count if norm > 1e-100 else 1.0), cost / count


@compiled
def _begin(penalty: Penalty, iterate: Iterate) -> None:
    """Add the tethers' pull to `V`, and work out the weights."""
    _, W, V, centres, gains, tether, intercept_tether, _, _ = iterate
    for k in range(len(W)):
        squares = 0.0
        for j in range(W.shape[1] - 1):
            V[k, j] += tether * centres[k, j]
            squares += shrink(V[k, j], penalty.l1) ** 2
        gains[k] = min(gains[k], penalty.radius / np.sqrt(squares))
        for j in range(W.shape[1] - 1):
            W[k, j] = gains[k] * shrink(V[k, j], penalty.l1)
        V[k, -1] += intercept_tether * centres[k, -1]
        W[k, -1] = gains[-1] * shrink(V[k, -1], penalty.l1 * penalty.reach)


@compiled
def _sweep_until(
    table: Table,
    loss: Loss,
    penalty: Penalty,
    iterate: Iterate,
    count: int,
    leeway: float,
    seed: int,
    allowance: float,
    sweeps: int,
    aim: float,
    objective: float,
) -> tuple[int, float, int, int, bool]:
    """Sweep until the gap of the duals in play is within `aim`, or the work or sweeps run out."""
    work, recentred, rise, pull = 0, 0, 0.0, 0.0
    movable = iterate.tether > 0 or penalty.radius < np.inf
    while True:
        shuffle(iterate.order, count, seed + work)
        if loss.width == 1:
            result = sweep_separate(table, loss, penalty, iterate, count, leeway)
        else:
            result = sweep_joint(table, loss, penalty, iterate, count, leeway)
        count, gap, leeway, sweeps = result[0], result[1], _LEEWAY * result[2], sweeps - 1
        rise, work = rise + result[3], work + result[4] + VISIT
        features = movable and work - recentred >= 2 * iterate.W.size
        imbalance, latest = recentre(penalty, iterate, features)
        if features:
            pull, recentred = latest, work + iterate.W.size
            work = recentred
        size = objective if objective > 0 else 0.5 * rise
        gap += imbalance * loss.margin + (size * pull / penalty.l1 if penalty.l1 > 0 else 0.0)
        # A tiny problem goes on to many more digits, while that costs next to nothing.
        solved = gap <= aim * size * (1e-8 if work < 20_000 else 1.0)
        if solved or sweeps == 0 or work >= allowance:
            return count, leeway, work, sweeps, solved
