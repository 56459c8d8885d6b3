"""The certificate of a kernel QP, from β and `Kβ` alone.

With `w = Σ βᵢφᵢ` and an offset `b` per group, every kernel SVM has the primal objective

    ½‖w‖² + Σ b·(the group's sum) + Σᵢ max over lowᵢ ≤ u ≤ highᵢ of u·(linearᵢ − w·φᵢ − b)

whose last term is the hinge loss, or the ε-insensitive one.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices, Mask, MaskVector, Matrix, Vector
from dualgap.core.compiled import compiled, inlined
from dualgap.core.rows import unsigned
from dualgap.kernels.functions import Kernel
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.kernel.kkt import extremes, group_count
from dualgap.problems.kernel.primal import Losses, best_multiple, total_loss
from dualgap.problems.kernel.qp import Dual, DualQP, Formulation, Variables

GAP_PER_TOL = 10  # "optimal" needs a relative gap of at most this many times `tol`
IMBALANCE = 1e-9  # the share of `Σ|β|` by which rounding may have moved a group's sum
_EPSILON = 2.0**-52


class Residuals(NamedTuple):
    """The measures of a solution, with one entry per subproblem."""

    offsets: Matrix  # subproblems × groups: the multipliers of the sum constraints
    primals: Vector
    duals: Vector
    violations: Vector
    violation_bounds: Vector  # had all rounding gone against us; infinite if β is infeasible
    has_margin: MaskVector  # false where a nu classifier is no better than the zero model
    is_indefinite: MaskVector  # true where ‖w‖² is negative, which no true kernel allows

    @classmethod
    def empty(cls, count: int) -> "Residuals":
        """Return room for `count` subproblems, whose offsets are still to be found."""
        return cls(np.full((count, 2), np.nan), *np.empty((4, count)), *np.empty((2, count), bool))

    def meet(self, tol: float, is_convex: bool) -> Mask:
        """Tell which subproblems are solved to `tol`."""
        met = (self.violation_bounds <= tol) & self.has_margin
        if is_convex:
            met &= relative_gaps(self.primals, self.duals) <= GAP_PER_TOL * tol
        return met


class _Program(NamedTuple):
    variables: Variables
    start: Vector
    bounds: IndexVector
    diagonal: Vector
    classifies: bool
    needs_margin: bool
    offset_margin: float  # above 0, the offset leaves `f ≥ 0` on every row below its upper bound


def measure(
    qp: DualQP, dual: Dual, diagonal: Floats, tol: float, offsets: Floats | None = None
) -> Residuals:
    """Measure `dual`, with the given `offsets` or else with those that it implies."""
    residuals, formulation = Residuals.empty(qp.n_subproblems), qp.formulation
    if offsets is not None:
        residuals.offsets[:] = offsets
    program = _Program(
        qp.variables,
        qp.start,
        qp.bounds,
        diagonal,
        classifies=formulation.classifies,
        needs_margin=formulation is Formulation.NU_SVC,
        offset_margin=tol / 200 if formulation is Formulation.ONE_CLASS else 0.0,
    )
    _measure(program, dual, residuals, np.empty((3, np.maximum.reduce(qp.sizes))))
    return residuals


def unmeasured(sample: DualQP, dual: Dual) -> Residuals:
    """Return the offsets that a `sample` of the variables implies, and bounds that say nothing."""
    residuals = measure(sample, dual, np.zeros(len(sample.labels)), tol=0.0)
    residuals.primals[:] = residuals.violations[:] = residuals.violation_bounds[:] = np.inf
    residuals.duals[:], residuals.is_indefinite[:] = -np.inf, False
    if sample.formulation is Formulation.NU_SVC:
        residuals.has_margin[:] = residuals.offsets[:, 1] > residuals.offsets[:, 0]
    return residuals


def certificate(
    residuals: Residuals, kernel: Kernel, tol: float, stops: Indices | Status
) -> Certificate:
    """Return the certificate that `residuals` earn."""
    success, note = Status.OPTIMAL, ""
    if kernel.indefinite:
        success, note = Status.STATIONARY, "This kernel is indefinite, so the gap proves nothing."
    elif kernel.name in ("precomputed", "callable"):
        note = "The proof assumes that your kernel is positive semidefinite."
        if residuals.is_indefinite.any():
            success = Status.STATIONARY
            note = "The squared norm of w is negative, so your kernel is not positive semidefinite."
    if np.maximum.reduce(residuals.violations) == np.inf:
        note = "There was no time to measure the objective, its lower bound or the violation."
    codes = earned_codes(residuals.meet(tol, not kernel.indefinite), stops, success)
    return Certificate(residuals.primals, residuals.duals, residuals.violations, codes, note)


@compiled
def _measure(program: _Program, dual: Dual, residuals: Residuals, scratch: Matrix) -> None:
    for subproblem in range(len(program.bounds) - 1):
        first = unsigned(program.bounds[subproblem])
        last = unsigned(program.bounds[subproblem + 1])
        offsets = residuals.offsets[subproblem]
        violation = bound = shift = 0.0
        groups = group_count(program.variables, first, last)
        for group in range(groups):
            own = _measure_group(program, dual, first, last, group, offsets[group])
            violation, bound = max(violation, own.violation), max(bound, own.violation_bound)
            offsets[group] = own.offset
            shift += own.offset * own.total
        if groups == 1:
            offsets[1] = 0.0
        primal, lower, square, size = _objectives(
            program, dual, first, last, offsets, shift, scratch
        )
        has_margin = offsets[1] > offsets[0] and (primal < 0 or lower > 0)
        residuals.primals[subproblem], residuals.duals[subproblem] = primal, lower
        residuals.violations[subproblem] = violation
        residuals.violation_bounds[subproblem] = bound if np.isfinite(square) else np.inf
        residuals.has_margin[subproblem] = has_margin or not program.needs_margin
        residuals.is_indefinite[subproblem] = square < -1e-6 * size


class _Group(NamedTuple):
    offset: float
    violation: float
    violation_bound: float
    total: float


@inlined
def _measure_group(
    program: _Program, dual: Dual, first: int, last: int, group: int, offset: float
) -> _Group:
    """Measure one group against `offset`, or if that is NaN, against the offset that it implies."""
    (_, linear, low, high, groups), (beta, outputs, errors, _) = program.variables, dual
    top, bottom, implied = extremes(program.variables, beta, outputs, first, last, group)
    highest, lowest, total, due, mass = -np.inf, np.inf, 0.0, 0.0, 0.0
    for i in range(first, last):
        is_member, gradient = groups[i] == group, linear[i] - outputs[i]
        error = errors[i] + _EPSILON * abs(linear[i])
        highest = max(highest, gradient + error if is_member & (beta[i] < high[i]) else -np.inf)
        lowest = min(lowest, gradient - error if is_member & (beta[i] > low[i]) else np.inf)
        total += beta[i] if is_member else 0.0
        due += program.start[i] if is_member else 0.0
        mass += abs(beta[i])
    if np.isnan(offset):
        offset = implied
        if program.offset_margin and top > -np.inf:
            rounding = 1e-9 * abs(top) + 4 * (highest - top)  # that of a prediction
            offset = top + min(program.offset_margin, rounding)
    is_feasible = abs(total - due) <= IMBALANCE * mass
    bound = max(highest, offset) - min(lowest, offset) if is_feasible else np.inf
    return _Group(offset, max(top, offset) - min(bottom, offset), bound, total)


@inlined
def _objectives(
    program: _Program,
    dual: Dual,
    first: int,
    last: int,
    offsets: Floats,
    shift: float,
    scratch: Floats,
) -> tuple[float, float, float, float]:
    """Return the primal, the dual, `‖w‖²`, and the size beside which these have been rounded."""
    (rows, linear, low, high, group), beta = program.variables, dual.beta
    scores, gain, square, size, mass = scratch[0, : last - first], 0.0, 0.0, 0.0, 0.0
    spread = largest = room = 0.0
    for i in range(first, last):
        diagonal = abs(program.diagonal[unsigned(rows[i])])
        scores[i - first] = dual.outputs[i] + offsets[unsigned(group[i])]
        gain += linear[i] * beta[i]
        square += dual.outputs[i] * beta[i]
        size += abs(linear[i] * beta[i])
        mass, room = mass + abs(beta[i]), room + high[i] - low[i]
        spread, largest = spread + diagonal * beta[i] ** 2, max(largest, diagonal)
    losses, multiple = Losses(linear[first:last], low[first:last], high[first:last], scores), 1.0
    if program.classifies and square >= 0:
        multiple = best_multiple(losses, square, shift, scratch[1], scratch[2])
    primal = 0.5 * multiple**2 * square + multiple * shift + total_loss(losses, multiple)
    lower, size = gain - 0.5 * square, size or mass * np.sqrt(largest * spread)
    # An offset margin covers the worst rounding, and each row pays for it.
    rounding = 100 * _EPSILON * (mass * room * largest if program.offset_margin else size)
    if max(abs(primal), abs(lower)) <= rounding:
        primal = lower = 0.0  # both are rounding
    return primal, lower, square, size
