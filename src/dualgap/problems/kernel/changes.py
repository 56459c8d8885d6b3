"""From a change of β to the change of some outputs: one request to the operator, and back."""

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices, Vector
from dualgap.core.compiled import compiled, inlined
from dualgap.core.run import Run
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.request import Request
from dualgap.problems.kernel.qp import Dual, DualQP


def dual_at(qp: DualQP, beta: Floats, operator: KernelOperator, run: Run) -> Dual:
    """Return `beta`, feasible or not, with its outputs computed from nothing else."""
    dual, size = Dual.zero(len(beta))._replace(beta=beta), len(beta)
    add_changes(qp, dual, np.zeros(size), np.arange(size), operator, np.inf, run)
    return dual


def add_changes(
    qp: DualQP,
    dual: Dual,
    earlier: Floats,
    chosen: Indices,
    operator: KernelOperator,
    exact_error: float,
    run: Run,
) -> None:
    """Add `K·(β − earlier)` to the outputs of the ascending `chosen` variables of `dual`.

    An output stays exact while its error bound is at most `exact_error`.
    """
    rows, places = np.empty((2, len(chosen)), np.int64)
    row_bounds, column_bounds = np.zeros((2, len(qp.bounds)), np.int64)
    room = Request(rows, np.empty(len(earlier), np.int64), row_bounds, column_bounds)
    weights, may_mirror = np.empty(len(earlier)), operator.uses_symmetry
    n_rows, n_columns, is_symmetric = _gather(
        qp.variables.rows, qp.bounds, dual.beta, earlier, chosen, may_mirror, room, weights, places
    )
    if n_columns:
        request = Request(
            rows[:n_rows], room.columns[:n_columns], row_bounds, column_bounds, is_symmetric
        )
        values, errors = operator.matvec(request, weights[:n_columns], run)
        _scatter(values, errors, places, chosen, exact_error, dual)


@compiled
def _gather(
    rows: IndexVector,
    bounds: IndexVector,
    beta: Vector,
    earlier: Vector,
    chosen: IndexVector,
    may_mirror: bool,
    request: Request,
    weights: Vector,
    places: IndexVector,
) -> tuple[int, int, bool]:
    """Fill in `request` with distinct rows and columns, and give each chosen variable its place.

    Return how many rows and columns there are, and whether the request is symmetric.
    """
    n_rows = n_columns = turn = 0
    is_symmetric = may_mirror
    for subproblem in range(len(bounds) - 1):
        first, start = turn, n_columns
        while turn < len(chosen) and chosen[turn] < bounds[subproblem + 1]:
            turn += 1
        if turn > first:
            previous = -1
            for i in range(bounds[subproblem], bounds[subproblem + 1]):
                if beta[i] != earlier[i]:
                    if rows[i] != previous:
                        previous = request.columns[n_columns] = rows[i]
                        weights[n_columns] = 0.0
                        n_columns += 1
                    weights[n_columns - 1] += beta[i] - earlier[i]
        columns, own = request.columns[start:n_columns], chosen[first:turn]
        if len(columns):
            is_symmetric = is_symmetric and _has_all(rows, own, columns)
            leading = columns if is_symmetric else columns[:0]
            n_rows = _place_rows(rows, own, leading, n_rows, request.rows, places[first:turn])
        else:
            places[first:turn] = -1
        request.row_bounds[subproblem + 1] = n_rows
        request.column_bounds[subproblem + 1] = n_columns
    # Mirror images have a cost of their own, which a thin square does not repay.
    return n_rows, n_columns, is_symmetric and 8 * n_columns > n_rows


@inlined
def _has_all(rows: Indices, variables: Indices, columns: Indices) -> bool:
    found = 0
    for i in variables:
        found += rows[i] == columns[found]
        if found == len(columns):
            return True
    return False


@inlined
def _place_rows(
    rows: Indices, variables: Indices, leading: Indices, first: int, out: Indices, places: Indices
) -> int:
    """List the rows of `variables` in `out[first:]`, the `leading` ones first. Return the end."""
    led, end, previous, place = 0, first + len(leading), -1, 0
    for k in range(len(variables)):
        row = rows[variables[k]]
        if row != previous:
            leads = led < len(leading) and row == leading[led]
            place, previous = first + led if leads else end, row
            led, end = led + leads, end + (not leads)
            out[place] = row
        places[k] = place
    return end


@compiled
def _scatter(
    values: Vector,
    errors: Vector,
    places: IndexVector,
    chosen: IndexVector,
    exact_error: float,
    dual: Dual,
) -> None:
    for k in range(len(chosen)):
        if places[k] >= 0:
            i = chosen[k]
            dual.outputs[i] += values[places[k]]
            dual.errors[i] += errors[places[k]] + 2.0**-53 * abs(dual.outputs[i])
            dual.is_exact[i] &= dual.errors[i] <= exact_error
