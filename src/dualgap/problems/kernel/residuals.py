"""The certificate of a kernel QP, from β and `Kβ` alone.

With `w = Σ βᵢφᵢ` and an offset `b` per group, every kernel SVM has the primal objective

    ½‖w‖² + Σ b·(the group's sum) + Σᵢ max over lowᵢ ≤ u ≤ highᵢ of u·(linearᵢ − w·φᵢ − b)

whose last term is the hinge loss, or the ε-insensitive one.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled, inner
from dualgap.kernels.functions import Kernel
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.kernel.qp import Dual, DualQP, Variables

GAP_PER_TOL = 10  # "optimal" needs a relative gap of at most this many times `tol`
_EPSILON = np.finfo(float).eps


class Residuals(NamedTuple):
    """The measures of a solution, with one entry per part."""

    offsets: Floats  # parts × groups: the multipliers of the sum constraints
    primals: Floats
    duals: Floats
    violations: Floats
    relative_gaps: Floats
    doubts: Floats  # the violation, had rounding gone against us
    has_margin: Mask  # false where a nu classifier's best margin is 0, so that it has no model

    def meet(self, tol: float, convex: bool) -> Mask:
        """Tell which parts are solved to `tol`."""
        met = (self.doubts <= tol) & self.has_margin
        return met & (self.relative_gaps <= GAP_PER_TOL * tol) if convex else met


def measure(
    qp: DualQP, dual: Dual, diagonal: Floats, tol: float, offsets: Floats | None = None
) -> Residuals:
    """Measure `dual`, with the given `offsets` or else with those that it implies."""
    offsets = np.full((qp.parts, 2), np.nan) if offsets is None else offsets.copy()
    measures, caution = np.empty((5, qp.parts)), tol / 200 if qp.cautious else 0.0
    arrays = qp.variables, qp.bounds, *dual, diagonal
    _measure(*arrays, qp.scalable, caution, offsets, measures)
    primals, duals, violations, doubts, has_margin = measures
    gaps = relative_gaps(primals, duals)
    return Residuals(offsets, primals, duals, violations, gaps, doubts, has_margin > 0)


def certificate(
    residuals: Residuals, kernel: Kernel, tol: float, stops: Indices | Status
) -> Certificate:
    """Return the certificate that `residuals` earn."""
    success, note = Status.OPTIMAL, ""
    if kernel.indefinite:
        success, note = Status.STATIONARY, "This kernel is indefinite, so the gap proves nothing."
    elif kernel.name in ("precomputed", "callable"):
        note = "The proof assumes that your kernel is positive semidefinite."
        if residuals.relative_gaps.min() < -1e-6:
            success = Status.STATIONARY
            note = "The dual exceeds the primal, so your kernel is not positive semidefinite."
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
) -> None:
    rows, linear, low, high, group = variables
    scores = np.empty(len(beta))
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
                offset = top + min(
                    caution, 1e-9 * abs(top) + 16 * (doubted_top - top)
                )  # for rounding in prediction
            elif np.isnan(offset):
                offset = free_sum / free if free else _middle(top, bottom)
            offsets[part, g] = offset
            violation = max(violation, max(top, offset) - min(bottom, offset))
            doubt = max(doubt, max(doubted_top, offset) - min(doubted_bottom, offset))
            shift += offset * total
        for i in range(first, last):
            scores[i] = outputs[i] + offsets[part, group[i]]
        terms = linear[first:last], low[first:last], high[first:last], scores[first:last]
        multiple = _best_multiple(terms, square, shift) if scalable else 1.0
        loss = _loss(terms, multiple)[0]
        primal, dual = 0.5 * multiple**2 * square + multiple * shift + loss, gain - 0.5 * square
        if max(abs(primal), abs(dual)) <= 100 * _EPSILON * (
            size or mass * np.sqrt(largest * spread)
        ):
            primal = dual = 0.0  # both are rounding
        is_nu_classifier = scalable and linear[first] == 0
        measures[0, part], measures[1, part] = primal, dual
        measures[2, part], measures[3, part] = violation, doubt if np.isfinite(square) else np.inf
        measures[4, part] = not is_nu_classifier or (
            offsets[part, 1] > offsets[part, 0] and dual != 0
        )


@inner
def _middle(top: float, bottom: float) -> float:
    """Return the middle of an offset's KKT interval, or the finite end that it has."""
    if top == -np.inf:
        return bottom if bottom < np.inf else 0.0
    return (top + bottom) / 2 if bottom < np.inf else top


@inner
def _loss(terms: tuple, multiple: float) -> tuple[float, float]:
    """Return the loss of `multiple` times the model, and its slope in `multiple`."""
    linear, low, high, scores = terms
    loss = slope = 0.0
    for i in range(len(scores)):
        residual = linear[i] - multiple * scores[i]
        bound = high[i] if residual > 0 else 0.0
        bound = low[i] if residual < 0 else bound
        loss += bound * residual
        slope -= bound * scores[i] if scores[i] != 0 else 0.0
    return loss, slope


@inner
def _best_multiple(terms: tuple, square: float, shift: float) -> float:
    """Bisect for the multiple of the model with the least objective, which is convex in it."""
    below, above = 0.0, 1.0
    for _ in range(40):
        if above * square + shift + _loss(terms, above)[1] >= 0:
            break
        below, above = above, 2 * above
    for _ in range(44):
        middle = (below + above) / 2
        if middle * square + shift + _loss(terms, middle)[1] >= 0:
            above = middle
        else:
            below = middle
    return above
