"""Carry out a `Plan`: solve each batch until it earns a certificate, or a limit stops it."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, order_of
from dualgap.core.run import OutOfTimeError, Progress, Run
from dualgap.kernels.backends.table import tabulate, tabulate_pairs
from dualgap.kernels.cache import KernelCache
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.certificate import relative_gaps
from dualgap.problems.kernel.iterate import Iterate
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.residuals import GAP_PER_TOL, Residuals
from dualgap.problems.kernel.starts import feasible_near
from dualgap.solvers.kernel.decomposition import Decomposition
from dualgap.solvers.kernel.direct import EVERYONE, DirectSolver, NotSeparableError
from dualgap.solvers.kernel.plan import FLOAT64, Method, Plan, Stage, Storage
from dualgap.solvers.kernel.planner import make_plan
from dualgap.solvers.kernel.work import Work

_ATTEMPTS = 12  # times to go on from a solution that falls short
_INEXACT_ATTEMPTS = 2  # the second starts from exact outputs, so it gains as many digits again
_FLOAT32_TOL = 1e-5  # about the least violation that the first can reach

Start = Dual | Floats | None
"""A β to start near, which need not be feasible, and its outputs if they are known."""


class Settings(NamedTuple):
    """When to stop, and the bytes that kernel values and scratch space may take.

    Attributes
    ----------
    needs_proof : without it, the solver stops at about `tol` and skips the float64 pass
    """

    tol: float
    max_iter: int
    memory: float
    is_convex: bool = True
    needs_proof: bool = True


class Solution(NamedTuple):
    """What the solver found. `stops` is the `Status` to blame for a subproblem that falls short."""

    dual: Dual
    residuals: Residuals
    iterations: Indices
    stops: Indices


class _Operators(NamedTuple):
    """The matrix behind any short cut, and behind only one that a proof can use."""

    quick: KernelOperator
    exact: KernelOperator


def solve(
    qp: DualQP,
    operator: KernelOperator,
    settings: Settings,
    run: Run,
    start: Start = None,
    plan: Plan | None = None,
) -> Solution:
    """Solve every subproblem of `qp`, by `plan` or else by the one that `make_plan` gives."""
    plan, count = plan or make_plan(qp, operator, settings.memory, run), qp.n_subproblems
    if plan.tabulates:
        with suppress(OutOfTimeError):  # every batch will then stop at once
            operator = tabulate(operator, order_of(qp.labels), run)
    quick = plan.shortcut or operator
    operators = _Operators(quick, quick if quick.is_exact else operator)
    finished: list[int] = []

    def report(work: Work, violation: float) -> None:
        if run.report is not Run.report:
            run.report(Progress(int(work.iterations().max()), violation, sum(finished), count))

    if len(plan.stages) == 1 and len(plan.stages[0].batches) == 1:
        return _solve_batch(qp, operators, plan.stages[0], settings, run, start, report)
    whole = Solution(
        Dual.zero(len(qp.start)), Residuals.empty(count), *np.empty((2, count), np.int32)
    )

    def solve_batch(stage: Stage, subproblems: Indices) -> None:
        batch, variables = qp.take(subproblems)
        own = start.take(variables) if isinstance(start, Dual) else start
        own = start[variables] if isinstance(start, np.ndarray) else own
        try:
            part = _solve_batch(batch, operators, stage, settings, run, own, report)
        except NotSeparableError as error:
            raise NotSeparableError(int(subproblems[error.args[0]])) from None
        for target, values in zip(whole.dual, part.dual, strict=True):
            target[variables] = values
        for target, values in zip(whole.residuals, part.residuals, strict=True):
            target[subproblems] = values
        whole.iterations[subproblems], whole.stops[subproblems] = part.iterations, part.stops
        finished.append(len(subproblems))

    for stage in plan.stages:
        operator.prepared(stage.dtype, run)  # once, and on every thread
        run.each(partial(solve_batch, stage), stage.batches, stage.at_once)
    return whole


def _solve_batch(
    qp: DualQP,
    operators: _Operators,
    stage: Stage,
    settings: Settings,
    run: Run,
    start: Start,
    report: Callable[[Work, float], None],
) -> Solution:
    work, tol = Work.allowed(qp.sizes, settings.max_iter), settings.tol
    known = start if isinstance(start, Dual) else Dual.zero(len(qp.start))
    guess = start.beta if isinstance(start, Dual) else start
    if guess is not None:
        guess = qp.start if qp.ceiling < np.inf else feasible_near(qp, guess)
    elif stage.method is not Method.SWEEP and np.count_nonzero(qp.start):
        guess = qp.start
    tols = np.full(qp.n_subproblems, 0.99 * tol)
    if stage.dtype != FLOAT64:
        tols[:] = max(0.9 * tol, _FLOAT32_TOL)
    rows = stage.row_bytes // 8
    with run.scratch(rows + stage.storage_bytes // 8) as memory:
        solver = DirectSolver(work, memory[:rows], run, partial(report, work))
        for attempt in range(_ATTEMPTS):
            if attempt == 0:
                working = _working_operator(qp, operators.quick, stage, memory[rows:], run)
            elif attempt == _INEXACT_ATTEMPTS and not (working.is_exact and stage.dtype == FLOAT64):
                stage = _in_float64(stage)
                working = _working_operator(qp, operators.exact, stage, memory[rows:], run)
            iterate = Iterate(qp, working, tol, known)
            with suppress(OutOfTimeError):
                if attempt == 0 and guess is None and stage.method is Method.SWEEP:
                    Decomposition(solver, stage.sizes).sweep(iterate, tols[0])
                _improve(iterate, guess, tols, stage, solver)
            exact = working if working.is_exact else operators.exact
            known, residuals = iterate.measure(exact if settings.needs_proof else None, run)
            is_pending, guess = ~residuals.meet(tol, settings.is_convex), None
            if not (settings.needs_proof and np.count_nonzero(is_pending)) or run.out_of_time():
                break
            tols = _next_tols(tols, is_pending, residuals, work, tol, working.is_exact)
            if np.isinf(tols).all():
                break
    report(work, np.maximum.reduce(residuals.violations))
    return Solution(known, residuals, work.iterations(), work.stops(run.out_of_time()))


def _working_operator(
    qp: DualQP, operator: KernelOperator, stage: Stage, memory: Floats, run: Run
) -> KernelOperator:
    operator = operator.prepared(stage.dtype, run)
    if stage.storage is Storage.CACHE:
        rows = qp.variables.rows if stage.method is Method.GREEDY else None
        operator = KernelCache(operator, memory, rows)
    elif stage.storage is Storage.TABLE:
        labels, pairs = np.unique(qp.label_pairs(), return_inverse=True)
        rows = np.flatnonzero(np.bincount(qp.variables.rows))
        rows = rows[order_of(qp.labels[rows])]
        classes = np.split(rows, qp.labels[rows].searchsorted(labels[1:]))
        with suppress(OutOfTimeError):
            operator = tabulate_pairs(operator, classes, pairs.reshape(-1, 2), memory, run)
    return operator


def _improve(
    iterate: Iterate,
    guess: Floats | None,
    tols: Floats,
    stage: Stage,
    solver: DirectSolver,
) -> None:
    """Bring each subproblem's violation down to its `tols`, by the stage's method."""
    if guess is not None:
        iterate.move(EVERYONE, guess)
    solver.run.check_deadline()
    if stage.method is Method.DIRECT:
        iterate.update(solver.run)
        solver.solve(iterate, EVERYONE, tols)
    else:
        Decomposition(solver, stage.sizes).descend(iterate, tols[0])


def _next_tols(
    tols: Floats,
    is_pending: np.ndarray,
    residuals: Residuals,
    work: Work,
    tol: float,
    is_exact: bool,
) -> Floats:
    """Return the violations to aim at next: infinite where no further work is needed or useful."""
    with np.errstate(invalid="ignore"):
        noise = residuals.violation_bounds - residuals.violations
    work.cut_short(~residuals.has_margin | (tols < 5 * noise))
    noise[residuals.violation_bounds <= tol] /= 100  # it is a bound, so a gap may still close
    is_hopeful = is_pending & ~work.is_exhausted() & (tols > noise)
    # Where only float32 left the violation too high, the same aim will do. An open gap needs less.
    is_rounded = (residuals.violations > tol) & (not is_exact)
    gaps = relative_gaps(residuals.primals, residuals.duals)
    factors = np.clip(gaps / (GAP_PER_TOL * tol), 5, 100)
    aims = np.where(is_rounded, 0.8 * tol, np.minimum(tols, residuals.violations) / factors)
    return np.where(is_hopeful, np.maximum(aims, noise), np.inf)


def _in_float64(stage: Stage) -> Stage:
    """Return `stage` in the same memory, which holds a smaller block."""
    block = stage.sizes.block
    if stage.storage is Storage.CACHE:
        block = min(block, math.isqrt(stage.storage_bytes // 8))
    return stage._replace(dtype=FLOAT64, sizes=stage.sizes._replace(block=block))
