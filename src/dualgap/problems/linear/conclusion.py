"""From a solver's last bounds to the weights that are stored, and their certificate."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status, earned_codes
from dualgap.problems.linear.bounds import UNSET, Bounds, GapEvaluator, RowState
from dualgap.problems.linear.frame import find_frame
from dualgap.problems.linear.intercepts import tie_break
from dualgap.problems.linear.losses import TUBE
from dualgap.problems.linear.problem import LinearProblem, LinearSolution

_VOID_NOTE = "With no penalty, the dual's equality constraints are met to 11 digits, not exactly."


def conclude(
    evaluator: GapEvaluator,
    bounds: Bounds,
    stops: Indices | Status,
    iterations: int,
    duals: Floats = UNSET,
) -> LinearSolution:
    """Return the solution that `bounds` prove. `stops` is what stopped each one short."""
    for finish in (_with_ties_broken, _with_exact_zeros, _in_raw_coordinates):
        bounds = finish(evaluator, bounds)
    certificate = _certificate(evaluator.problem, bounds, evaluator.tol, stops)
    return LinearSolution(bounds.weights, certificate, bounds.losses, iterations, duals)


def _in_raw_coordinates(evaluator: GapEvaluator, bounds: Bounds) -> Bounds:
    """Return the bounds of the weights as they will be stored.

    On columns such as timestamps the intercepts are huge, and rounding them moves every score.
    The objective is then measured again, and if need be also for weights stretched to make up.
    """
    problem, frame, W = evaluator.problem, evaluator.frame, bounds.weights
    stored = bounds._replace(weights=frame.to_raw(problem, W))
    shifts = frame.intercept_rounding(W)
    live = shifts > 0
    if not live.any():
        return stored
    exact = GapEvaluator(problem, frame, evaluator.blocks, 0)

    def measured(W: Floats, live: Mask) -> Bounds:
        raw = frame.to_raw(problem, W)
        found = exact.bounds(frame.to_centred_exactly(raw), live)
        return found._replace(weights=raw, duals=np.maximum(found.duals, bounds.duals))

    stored = stored.updated(measured(W, live), live)
    live &= stored.gaps > evaluator.tol
    if live.any() and evaluator.stretch > 1:
        longer = measured(W * (1 + 2 * shifts / frame.score_scale)[:, None, None], live)
        stored = stored.updated(longer, live & (longer.primals < stored.primals))
    return stored


def _with_ties_broken(evaluator: GapEvaluator, bounds: Bounds) -> Bounds:
    """Choose among equally good intercepts. The states must hold the scores of `bounds`."""
    loss, live = evaluator.problem.loss, bounds.gaps <= evaluator.tol
    is_unique = loss.squared and loss.kind != TUBE
    if is_unique or not (evaluator.problem.has_free_intercept and live.any()):
        return bounds
    shifts = tie_break(loss, evaluator.frame, evaluator.blocks, live)
    live = abs(shifts).max(axis=1) > 0
    if not live.any():
        return bounds
    W = bounds.weights / bounds.stretches[:, None, None]
    W[..., -1] += shifts
    moved = evaluator.bounds(W, live)
    return bounds.updated(moved, live & (moved.gaps <= evaluator.tol))


def _with_exact_zeros(evaluator: GapEvaluator, bounds: Bounds) -> Bounds:
    """Set to 0 the weights that have all but reached it under L1, where the proof survives.

    When many rows lie on the hinge's corner, weights approach 0 without ever arriving.
    """
    penalty = evaluator.problem.penalty
    if penalty.l1 == 0 or evaluator.problem.loss.squared:
        return bounds
    for share in (10 * evaluator.tol, evaluator.tol / 10):
        W = bounds.weights
        is_tiny = penalty.l1 * abs(W) < share * bounds.primals[:, None, None]
        is_tiny[..., -1] &= penalty.intercept_weight > 0
        live = (is_tiny & (W != 0)).any(axis=(1, 2)) & (bounds.gaps <= evaluator.tol)
        if live.any():
            sparser = evaluator.bounds(W * ~is_tiny, live)
            bounds = bounds.updated(sparser, live & (sparser.gaps <= evaluator.tol))
    return bounds


def assess(
    problem: LinearProblem,
    whole: StoredBlock,
    W: Floats,
    duals: Floats,
    tol: float,
    stop: Status,
    run: Run,
) -> LinearSolution:
    """Return `W` as it is, with the certificate that `duals` give it."""
    blocks = MemoryBlocks(whole, 1, run)
    frame = find_frame(problem, blocks)
    blocks.states = [RowState(duals)]
    evaluator = GapEvaluator(problem, frame, blocks, 0)
    bounds = evaluator.bounds(frame.to_centred_exactly(W), np.ones(len(W), bool))
    if np.linalg.norm(W[..., :-1], axis=-1).max() > problem.penalty.radius * (1 + 1e-9):
        bounds.primals[:] = np.inf
    return LinearSolution(W, _certificate(problem, bounds, tol, stop), bounds.losses, 0, duals)


def _certificate(
    problem: LinearProblem, bounds: Bounds, tol: float, stops: Indices | Status
) -> Certificate:
    note = _VOID_NOTE if problem.penalty.is_void else ""
    codes = earned_codes(bounds.gaps <= tol, stops)
    return Certificate(bounds.primals, bounds.duals, bounds.violations, codes, note)
