"""Newton's direction under an L1 penalty, which is linear while no weight changes its sign."""

import numpy as np

from dualgap.core.arrays import Floats, Mask, Matrix, Vector
from dualgap.core.compiled import compiled
from dualgap.core.linalg import axpy
from dualgap.core.run import Run
from dualgap.solvers.linear.newton.curvature import Curvature, Formed


def working_set(W: Floats, gradient: Floats, l1: Floats, column_squares: Floats) -> Mask:
    """Return the weights that are not 0, and those that most want to leave 0."""
    held = (W != 0) | ((l1 == 0) & (column_squares > 0))
    violation = np.where(
        held, 0, (abs(gradient) - l1 * (1 + 1e-12)) / np.sqrt(column_squares + 1e-300)
    )
    violations = violation[violation > 0]
    most_new = max(int(held.sum()) // 2, 16 * len(W))
    least = np.partition(violations, -most_new)[-most_new] if len(violations) > most_new else 1e-300
    return held | (violation >= least)


def within_orthant(
    curvature: Curvature, gradient: Floats, w: Floats, signs: Floats, solves: int, run: Run
) -> tuple[Floats, bool]:
    """Return a step that lowers the model and lets no weight cross 0, and whether it is exact.

    `gradient` includes the L1 term, which is linear on this orthant. Coordinate descent first
    finds most of the weights that belong at 0. Each pass then solves for the free weights, goes as
    far as pays, and holds those that have reached 0.
    """
    step: Floats = np.zeros(len(w))
    free = np.ones(len(w), bool)
    if isinstance(curvature, Formed):
        gradient, sweeps = gradient.copy(), 5 + len(w) // 20  # about the work of one solve
        _descend(curvature.matrix, w, signs, sweeps, gradient, step)
        free = (w + step != 0) | (signs == 0)
    for _ in range(solves):
        change = curvature.solve(-gradient, free)
        crossing = signs * (w + step + change) < 0
        if not crossing.any():
            return step + change, True
        breakpoints = np.full(len(w), np.inf)
        breakpoints[crossing] = abs((w + step)[crossing] / change[crossing])
        first, trials = float(breakpoints.min()), list[tuple[float, Floats, Floats, float]]()
        for length in sorted({max(t, first) for t in (1.0, 0.5, 0.2, 0.05, 0.0)}, reverse=True):
            trial = np.where(breakpoints <= length, -w, step + length * change)
            product = curvature.times(trial - step)
            value = float((trial - step) @ (gradient + 0.5 * product))
            if trials and trials[-1][0] < min(value, 0):
                break
            trials.append((value, trial, product, length))
        _, step, product, length = trials[-1]
        gradient = gradient + product
        free &= breakpoints > length
        if run.out_of_time():
            break
    return step, False


@compiled
def _descend(
    matrix: Matrix, w: Vector, signs: Vector, sweeps: int, gradient: Vector, step: Vector
) -> None:
    """Improve `step` by coordinate descent on the model, keeping its `gradient` up to date."""
    for _ in range(sweeps):
        for j in range(len(w)):
            new = step[j] - gradient[j] / matrix[j, j]
            if signs[j] * (w[j] + new) < 0:
                new = -w[j]
            if new != step[j]:
                axpy(new - step[j], matrix[j], gradient)
                step[j] = new
