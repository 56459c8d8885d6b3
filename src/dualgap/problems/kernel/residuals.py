"""The certificate of a kernel QP, from β and `Kβ` alone.

With `w = Σ βᵢφᵢ` and an offset `b` per group, every kernel SVM has the primal objective

    ½‖w‖² + Σ b·(the group's sum) + Σᵢ max over lowᵢ ≤ u ≤ highᵢ of u·(linearᵢ − w·φᵢ − b)

whose last term is the hinge loss, or the ε-insensitive one.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled, leaf
from dualgap.kernels.functions import Kernel
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.kernel.qp import Dual, DualQP, Variables

GAP_PER_TOL = 10  # "optimal" needs a relative gap of at most this many times `tol`
_EPSILON = np.finfo(float).eps
_LARGEST_MULTIPLE = 2.0**40


class Residuals(NamedTuple):
    """The measures of a solution, with one entry per part."""

    offsets: Floats  # parts × groups: the multipliers of the sum constraints
    primals: Floats
    duals: Floats
    violations: Floats
    relative_gaps: Floats
    doubts: Floats  # the violation, had rounding gone against us
    has_margin: Mask  # false where a nu classifier is no better than the zero model
    is_imaginary: Mask  # true where ‖w‖² is negative, which no true kernel allows

    def meet(self, tol: float, convex: bool) -> Mask:
        """Tell which parts are solved to `tol`."""
        met = (self.doubts <= tol) & self.has_margin
        return met & (self.relative_gaps <= GAP_PER_TOL * tol) if convex else met


def measure(
    qp: DualQP, dual: Dual, diagonal: Floats, tol: float, offsets: Floats | None = None
) -> Residuals:
    """Measure `dual`, with the given `offsets` or else with those that it implies."""
    offsets = np.full((qp.parts, 2), np.nan) if offsets is None else offsets.copy()
    measures, caution = np.empty((6, qp.parts)), tol / 200 if qp.cautious else 0.0
    arrays = qp.variables, qp.bounds, *dual, diagonal
    _measure(*arrays, qp.scalable, caution, offsets, measures, np.empty((3, qp.sizes.max())))
    primals, duals, violations, doubts = measures[:4]
    gaps = relative_gaps(primals, duals)
    return Residuals(offsets, primals, duals, violations, gaps, doubts, *(measures[4:] > 0))


def certificate(
    residuals: Residuals, kernel: Kernel, tol: float, stops: Indices | Status
) -> Certificate:
    """Return the certificate that `residuals` earn."""
    success, note = Status.OPTIMAL, ""
    if kernel.indefinite:
        success, note = Status.STATIONARY, "This kernel is indefinite, so the gap proves nothing."
    elif kernel.name in ("precomputed", "callable"):
        note = "The proof assumes that your kernel is positive semidefinite."
        if residuals.is_imaginary.any():
            success = Status.STATIONARY
            note = "The squared norm of w is negative, so your kernel is not positive semidefinite."
    codes = earned_codes(residuals.meet(tol, not kernel.indefinite), stops, success)
    return Certificate(residuals.primals, residuals.duals, residuals.violations, codes, note)


@compiled
def _measure(
    variables: Variables,
    bounds: Indices,
    beta: Floats,
    outputs: Floats,
    errors: Floats,
    diagonal: Floats,
    scalable: bool,
    caution: float,
    offsets: Floats,
    measures: Floats,
    scratch: Floats,
) -> None:
    rows, linear, low, high, group = variables
    for part in range(len(bounds) - 1):
        first, last = bounds[part], bounds[part + 1]
        gain = square = spread = size = mass = largest = 0.0
        for i in range(first, last):
            gain += linear[i] * beta[i]
            square += outputs[i] * beta[i]
            spread += abs(diagonal[rows[i]]) * beta[i] ** 2
            size += abs(linear[i] * beta[i])
            mass += abs(beta[i])
            largest = max(largest, abs(diagonal[rows[i]]))
        violation = doubt = shift = 0.0
        for g in range(2):
            # KKT: no variable that can rise has a gradient above one that can fall.
            top = doubted_top = -np.inf
            bottom = doubted_bottom = np.inf
            free = free_sum = total = 0.0
            for i in range(first, last):
                if group[i] == g:
                    gradient = linear[i] - outputs[i]
                    noise = errors[i] + _EPSILON * np.sqrt(abs(diagonal[rows[i]]) * spread)
                    rises, falls = beta[i] < high[i], beta[i] > low[i]
                    top = max(top, gradient if rises else -np.inf)
                    bottom = min(bottom, gradient if falls else np.inf)
                    doubted_top = max(doubted_top, gradient + noise if rises else -np.inf)
                    doubted_bottom = min(doubted_bottom, gradient - noise if falls else np.inf)
                    free += rises & falls
                    free_sum += gradient if rises & falls else 0.0
                    total += beta[i]
            offset = offsets[part, g]
            if np.isnan(offset) and caution and top > -np.inf:
                rounding = 1e-9 * abs(top) + 16 * (doubted_top - top)  # in prediction
                offset = top + min(caution, rounding)
            elif np.isnan(offset):
                offset = free_sum / free if free else middle(top, bottom)
            offsets[part, g] = offset
            violation = max(violation, max(top, offset) - min(bottom, offset))
            doubt = max(doubt, max(doubted_top, offset) - min(doubted_bottom, offset))
            shift += offset * total
        scores = scratch[2, : last - first]
        for i in range(first, last):
            scores[i - first] = outputs[i] + offsets[part, group[i]]
        terms = linear[first:last], low[first:last], high[first:last], scores
        multiple = (
            _best_multiple(terms, square, shift, scratch) if scalable and square >= 0 else 1.0
        )
        loss = _loss(terms, multiple)
        primal, dual = 0.5 * multiple**2 * square + multiple * shift + loss, gain - 0.5 * square
        size = size or mass * np.sqrt(largest * spread)
        if max(abs(primal), abs(dual)) <= 100 * _EPSILON * size:
            primal = dual = 0.0  # both are rounding
        is_nu_classifier = scalable and linear[first] == 0
        has_margin = offsets[part, 1] > offsets[part, 0] and (primal < 0 or dual > 0)
        measures[0, part], measures[1, part] = primal, dual
        measures[2, part], measures[3, part] = violation, doubt if np.isfinite(square) else np.inf
        measures[4, part] = has_margin or not is_nu_classifier
        measures[5, part] = square < -1e-6 * size


@leaf
def middle(top: float, bottom: float) -> float:
    """Return the middle of an offset's KKT interval, or the finite end that it has."""
    if top == -np.inf:
        return bottom if bottom < np.inf else 0.0
    return (top + bottom) / 2 if bottom < np.inf else top


@leaf
def _loss(terms: tuple, multiple: float) -> float:
    """Return the loss of `multiple` times the model."""
    linear, low, high, scores = terms
    loss = 0.0
    for i in range(len(scores)):
        residual = linear[i] - multiple * scores[i]
        bound = high[i] if residual > 0 else 0.0
        loss += residual * (low[i] if residual < 0 else bound)
    return loss


@leaf
def _best_multiple(terms: tuple, square: float, shift: float, scratch: Floats) -> float:
    """Return the multiple `t` of a classifier that has the least objective.

    The objective's slope is `t·square + slope`, less a jump for each row whose kink lies beyond
    `t`. As in quickselect, each pivot among the kinks settles those on one side of it.
    """
    linear, low, high, scores = terms
    kinks, jumps, count, slope = scratch[0], scratch[1], 0, shift
    for i in range(len(scores)):
        reach = low[i] + high[i]  # one of them is 0
        margin = scores[i] if reach > 0 else -scores[i]
        slope -= abs(reach) * margin if margin < 0 else 0.0
        kinks[count], jumps[count] = abs(linear[i]) / margin, abs(reach) * margin
        count += margin > 0
    below, above = 0.0, _LARGEST_MULTIPLE
    while count:
        pivot, jump = min(max(kinks[count // 2], below), above), 0.0
        for k in range(count):
            jump += jumps[k] if kinks[k] > pivot else 0.0
        if pivot * square + slope - jump >= 0 or pivot == above:
            for k in range(count):
                slope -= jumps[k] if kinks[k] >= pivot else 0.0
            above = pivot
        else:
            below = pivot
        count, before = 0, count
        for k in range(before):
            kinks[count], jumps[count] = kinks[k], jumps[k]
            count += (below < kinks[k]) & (kinks[k] < above)
    best = min(max(-slope / square, below), above) if square > 0 else above if slope < 0 else below
    return best * (1 + 4 * _EPSILON)  # past the kink, where a hard margin's loss is finite
