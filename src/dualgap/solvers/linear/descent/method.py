"""Dual coordinate descent, for rows in memory.

    maximise  −Σᵢ loss*(uᵢ) − penalty*(−Xᵀu)

Each step changes one row's duals, in a random order. Duals that rest at a bound are shrunk away
until the gap is next evaluated on all the rows. This is the method of LIBLINEAR, with the block
step of Wang and Scott (ICML 2021) for a joint loss, and with momentum between sweeps.

The steps need a strongly convex penalty. A free intercept, and weights without enough L2, get it
from a term `proximal_weight/2 · ‖w − centre‖²` whose centre follows them: a proximal-point method.

Work is counted in entries of the rows.
"""

from dataclasses import replace

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.products import StoredProducts
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.bounds import Bounds
from dualgap.problems.linear.conclusion import conclude
from dualgap.problems.linear.losses.joint import RowStep
from dualgap.problems.linear.problem import LinearSolution
from dualgap.solvers.linear.descent.forecast import Checkpoint, is_promising
from dualgap.solvers.linear.descent.inner_loop import SHRINKING, Goal, SweepStatus, sweep_until
from dualgap.solvers.linear.descent.state import DescentState, TrainingRows, begin
from dualgap.solvers.linear.descent.sweeps import VISIT, activate
from dualgap.solvers.linear.task import LinearTask
from dualgap.solvers.linear.time_sharing import map_in_shares

_WORK_PER_CALL = 50_000_000  # between two looks at the clock
_WORK_PER_THREAD = 50_000  # of a sweep, below which threads do not pay
_EVALUATION = 300_000  # what Python adds to the work of evaluating the gap
_LONGEST_ROUND = 10  # in full sweeps, between two evaluations; until then, each doubles the work

_PROXIMAL_WEIGHT = 0.4  # makes a row's curvature about `1 / (0.4 · cost)` margins
_INTERCEPT_SHARE = 0.05  # of a row's curvature
_SAMPLE = 500  # rows


class Descent:
    """The state of the method, for all subproblems of one problem."""

    def __init__(self, task: LinearTask) -> None:
        self.task = task
        self.loss, self.penalty = task.problem.loss, task.problem.penalty
        X, y, costs = task.whole
        self.rows = TrainingRows(task.frame.design(X), y, costs, np.full(len(y), -1.0))
        self.products = StoredProducts(self.rows.design)
        self.sweep_work = self.loss.width * (X.size + VISIT * len(y))

        sample, shares = (costs > 0).nonzero()[0][:: len(y) // _SAMPLE + 1], np.zeros((len(y), 1))
        shares[sample] = 1 / len(sample)
        squared_norm = float(self.products.column_squares(shares)[0, :-1].sum())
        self.typical_squared_norm = squared_norm if squared_norm > 1e-100 else 1.0
        self.typical_cost = float(costs @ shares[:, 0])

    def least_work(self) -> float:
        """Return an optimistic guess of the work for one subproblem."""
        frame = self.task.frame
        if self.penalty.l2 == 0 or self.penalty.l1 > 0:
            wideness = self.task.whole.X.size / frame.n_rows**2
            return self.sweep_work * (60 if self.loss.squared else 400) * max(wideness, 1) ** 0.5
        # A dual takes this many steps to reach its bound, but none need to if the rows separate.
        steps = self.typical_squared_norm * self.typical_cost / frame.score_scale
        evaluations = _EVALUATION / (20 * self.task.problem.shape[0])  # for each sweep
        return (self.sweep_work + evaluations) * (12 + 4 * min(steps, 8))

    def solve(self, budget: float) -> LinearSolution:
        """Descend until each subproblem is solved, or is expected to need more than `budget`."""
        self.task = self.task.without_hessians()
        self.evaluator = self.task.gap_evaluator()
        self._start()
        bounds, stop = self._iterate(budget)
        return conclude(self.evaluator, bounds, stop, self.iterations, self.duals)

    def _start(self) -> None:
        """Take over the start's duals, and centre the proximal terms on its weights."""
        problem, frame, start = self.task.problem, self.task.frame, self.task.start
        centres = frame.cold_start(problem) if start is None else frame.to_centred(start.weights)
        (count, width, _), n_rows = centres.shape, frame.n_rows
        duals = None if start is None else start.duals
        self.duals: Floats = np.zeros((count, n_rows, width)) if duals is None else duals
        self.W, V = np.zeros(centres.shape), np.zeros(centres.shape)
        if duals is not None:
            V -= self.products.accumulate(duals, np.ones(count, bool))
        proximal_weight, intercept_proximal_weight = self._proximal_weights()
        self.states = [
            DescentState(
                duals=self.duals[p],
                W=self.W[p],
                V=V[p],
                last_duals=np.empty((n_rows, width)),
                last_V=np.empty(V[p].shape),
                centres=centres[p],
                gains=np.empty(width + 1),
                active=np.empty(n_rows, np.uint32),
                order=np.empty(n_rows, np.uint32),
                row_gaps=np.empty(n_rows),
                is_active=np.empty((n_rows if width > 1 else 0, width), bool),
                step=RowStep.of(width),
                proximal_weight=proximal_weight,
                intercept_proximal_weight=intercept_proximal_weight,
            )
            for p in range(count)
        ]
        self.statuses, self.iterations = [SweepStatus()] * count, 0

    def _proximal_weights(self) -> tuple[float, float]:
        """Return the proximal weight of the features' weights, and that of the intercepts."""
        penalty, frame, norm = self.penalty, self.task.frame, self.typical_squared_norm
        weight = 0.0
        if penalty.l2 == 0 or penalty.l1 > 0:
            wanted = _PROXIMAL_WEIGHT * self.typical_cost * norm / frame.score_scale
            weight = max(wanted - penalty.l2, 0.0)
        wanted = (penalty.l2 + weight) / (max(_INTERCEPT_SHARE, 2 / frame.n_rows) * norm)
        wanted = min(wanted, frame.total_cost / (10 * frame.score_scale))  # small costs move it too
        return weight, max(wanted - penalty.l2 * penalty.intercept_weight**2, 0.0) * frame.bias

    def _iterate(self, budget: float) -> tuple[Bounds, Status]:
        """Alternate sweeps and evaluations. Return the bounds, and what stopped any short."""
        run, tol, max_iter, count = self.task.run, self.task.tol, self.task.max_iter, len(self.W)
        live, solved, aims = np.ones(count, bool), np.zeros(count, bool), np.full(count, 0.8 * tol)
        gaps: Floats = np.ones(count)
        scores, bounds = self.duals, None  # any scores do while the threshold is infinite
        history = [Checkpoint(np.zeros(count), gaps, np.zeros(count))]

        sweeping = run if self.sweep_work > _WORK_PER_THREAD else replace(run, threads=1)

        def descend(p: int, share: Run) -> None:
            solved[p] = self._descend(p, scores[p], aims[p], bounds, share)

        while True:
            map_in_shares(sweeping, descend, live.nonzero()[0].tolist())
            self.iterations += 1
            threshold = max(self.statuses[p].threshold for p in live.nonzero()[0])
            self.evaluator.expect_shortfall(threshold / SHRINKING)
            self.task.scatter(self.duals)
            latest, scores = self.evaluator.bounds(self.W, live), self.task.gather("scores")
            if bounds and run.out_of_time():  # the primal does not fall in every round
                is_better = (latest.primals < bounds.primals) | (latest.gaps <= tol)
                return bounds.updated(latest, live & is_better), Status.TIME_LIMIT
            bounds = bounds.updated(latest, live) if bounds else latest
            last_gaps, gaps = gaps, bounds.gaps
            run.report(Progress(self.iterations, gaps.max()))
            live = live & ~(gaps <= tol)
            if not live.any():
                return bounds, Status.STALLED
            if run.out_of_time():
                return bounds, Status.TIME_LIMIT
            if 0 <= max_iter <= self.iterations:
                return bounds, Status.MAX_ITER
            aims[solved & ((gaps < 3 * tol) | (gaps > 0.3 * last_gaps))] *= 0.4
            best_gaps = np.minimum(gaps, history[-1].best_gaps)
            work = np.array([status.work for status in self.statuses], float)
            history.append(Checkpoint(work, best_gaps, bounds.duals))
            live &= is_promising(history, tol, budget, self._is_separable(bounds))
            live &= not 0 < max_iter < 4 * self.iterations + 4  # leave most to Newton's method
            if not live.any():
                return bounds, Status.STALLED

    def _is_separable(self, bounds: Bounds) -> Mask:
        """Tell which subproblems have next to no loss, and few active rows."""
        frame, n_active = self.task.frame, np.array([status.n_active for status in self.statuses])
        has_no_loss = bounds.duals < 0.02 * frame.total_cost * frame.score_scale
        return has_no_loss & (n_active < min(self.W[0].size, frame.n_rows / 4))

    def _descend(self, p: int, scores: Floats, aim: float, bounds: Bounds | None, run: Run) -> bool:
        """Sweep one subproblem's active duals for a while. Tell whether they reached `aim`."""
        loss, state, rows = self.loss.subset(slice(p, p + 1)), self.states[p], self.rows
        scale, max_iter = self.task.frame.score_scale, self.task.max_iter
        if bounds is None:
            begin(self.penalty, state)
        objective, violation = (bounds.primals[p], bounds.violations[p]) if bounds else (0.0, 0.0)
        # Weights that drift with their centres can move far from rows that were shrunk away.
        least_threshold = (0.8 if state.proximal_weight > 0 else 0.3) * min(violation, scale)
        last = self.statuses[p]
        threshold, done = max(last.threshold, least_threshold), last.work
        count = activate(rows.y, rows.costs, loss, state, scores, threshold)
        sweeps = max(max_iter // 2, 1) if max_iter >= 0 else 10_000
        # After an unfinished sweep, the last change has not been checked against the bounds.
        status = SweepStatus(count, threshold, done, sweeps, -1 if last.n_swept else last.age)
        longest = _LONGEST_ROUND * (self.sweep_work + _EVALUATION)
        # Wide rows hardly interact, so few that are shrunk away need to return.
        shortest = 12 if self.task.problem.features > len(rows.y) else 2
        end = done + max(shortest * self.sweep_work, 2 * _EVALUATION, min(done, longest))
        # On few rows, activating them all again costs less than returning to evaluate the gap.
        rechecks_all = self.sweep_work < _EVALUATION / 3
        most_rows = _WORK_PER_CALL * len(rows.y) // self.sweep_work + 1
        # However short its share of the time, a subproblem gets one call, unless all time is gone.
        is_over = p > 0 and self.task.run.out_of_time()
        while not (status.is_solved or is_over):
            work = float(min(end - status.work, _WORK_PER_CALL))
            goal = Goal(aim, objective, scale, least_threshold, work, most_rows, rechecks_all)
            status = sweep_until(rows, loss, self.penalty, state, status, goal)
            is_spent = status.n_swept == 0 and (status.sweeps_left == 0 or status.work >= end)
            is_over = is_spent or run.out_of_time()
        evaluation = int(0.5 * self.sweep_work + _EVALUATION / len(self.W))
        self.statuses[p] = status._replace(work=status.work + evaluation)
        return status.is_solved
