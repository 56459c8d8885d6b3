"""The solutions of an SVM without each of its support vectors in turn.

As one β shrinks to 0, the optimum moves along a piecewise linear path, with a bend wherever a
variable joins or leaves the free set (Cauwenberghs and Poggio, 2000). Each variable has one basic
quantity: its β if it is free, and otherwise its residual `linear − f`. A bend is a principal pivot,
which exchanges the two. All paths start from one tableau, and each keeps its pivots in product
form, as the revised simplex method does. The results are only starts: the solver finishes and
certifies them.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import IndexVector, Indices, MaskVector, Matrix, Vector, spans
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.linalg import axpy
from dualgap.core.rows import signed
from dualgap.core.run import Run
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.qp import Dual, Variables

_MOST_PIVOTS = 200  # on one path; each costs more than the last, and then SMO is the sooner way
_NEGLIGIBLE = 1e-9  # of the kernel's size: a smaller pivot means that the rows are dependent


class Tableau(NamedTuple):
    """The optimum of one subproblem, and how its basic quantities follow the others.

    Attributes
    ----------
    matrix : in row j, the change of each basic quantity with variable j's other quantity
    """

    matrix: Matrix
    variables: Variables
    beta: Vector
    residuals: Vector
    is_free: MaskVector
    least_pivot: float

    @classmethod
    def of(cls, variables: Variables, dual: Dual, operator: KernelOperator, run: Run) -> "Tableau":
        """Return the tableau at the optimum `dual`."""
        rows, linear, low, high, _ = variables
        matrix, gradient = np.empty((len(rows), len(rows))), linear - dual.outputs
        operator.write_square(matrix, rows, 0, run)
        least_pivot, is_free = _NEGLIGIBLE * matrix.diagonal().max(), np.zeros(len(rows), bool)
        free = np.flatnonzero((low < dual.beta) & (dual.beta < high))
        if len(free) and least_pivot > 0:
            free = free[_independent(matrix[np.ix_(free, free)], least_pivot)]
            is_free[free], gradient = True, gradient - gradient[free].mean()
            _pivot_on_all(matrix, free, run)
        return cls(matrix, variables, dual.beta, gradient, is_free, least_pivot)

    def without(self, rows: Indices) -> Matrix:
        """Return β without each of the data's `rows`, as rows × variables."""
        betas, size = np.tile(self.beta, (len(rows), 1)), len(self.beta)
        if self.is_free.any():
            basic, lower, upper, direction = np.empty((4, size))
            pivots, columns = np.empty(_MOST_PIVOTS, np.int64), np.empty((_MOST_PIVOTS, size))
            path = _Path(basic, lower, upper, np.empty(size, bool), direction, pivots, columns)
            _follow_paths(self, rows, path, betas)
        return betas


class _Path(NamedTuple):
    """The state of one path. `basic` must stay between `lower` and `upper`."""

    basic: Vector
    lower: Vector
    upper: Vector
    is_free: MaskVector
    direction: Vector  # the change of `basic`, were the rest of the path straight
    pivots: IndexVector
    columns: Matrix  # the tableau's column at each pivot


def _independent(kernel: Matrix, least_pivot: float) -> Indices:
    """Return the rows of `kernel`, less any that the others determine, such as duplicates."""
    from scipy.linalg.lapack import dpstrf

    _, order, rank, _ = dpstrf(kernel + kernel.max(), least_pivot)  # the constant is the intercept
    return order[:rank] - 1


def _pivot_on_all(kernel: Matrix, free: Indices, run: Run) -> None:
    """Turn `kernel` into the matrix of the tableau in which these variables are `free`."""
    border = np.vstack([kernel[free], np.ones(len(kernel))])
    inverse = np.linalg.inv(np.column_stack([border[:, free], np.append(np.ones(len(free)), 0)]))
    responses = inverse @ border

    def pivot(span: slice) -> None:
        np.subtract(border[:, span].T @ responses, kernel[span], out=kernel[span])
        kernel[span, free] = -responses[:-1, span].T

    run.map(pivot, spans(len(kernel), 128))
    kernel[free] = responses[:-1]
    kernel[np.ix_(free, free)] = -inverse[:-1, :-1]


@compiled
def _follow_paths(tableau: Tableau, rows: IndexVector, path: _Path, betas: Matrix) -> None:
    for k in range(len(rows)):
        beta, leaving = betas[k], -1
        for j in range(len(beta)):
            path.is_free[j] = tableau.is_free[j]
            path.basic[j] = beta[j] if path.is_free[j] else tableau.residuals[j]
            _set_limits(tableau, path, j, beta[j])
            if tableau.variables.rows[j] == rows[k]:  # in a regression, there are two
                path.lower[j], path.upper[j] = -np.inf, np.inf
                leaving = j if beta[j] != 0 else leaving
        if leaving >= 0:
            _follow_path(tableau, leaving, path, beta)
            for j in range(len(beta)):
                beta[j] = path.basic[j] if path.is_free[j] else beta[j]
            beta[leaving] = 0.0


@leaf
def _follow_path(tableau: Tableau, leaving: int, path: _Path, beta: Vector) -> None:
    """Take `beta[leaving]` to 0, or as near as the pivots allow. Free ones are left in `basic`."""
    count, left = signed(0), 1.0
    if path.is_free[leaving]:
        if not _pivot(tableau, leaving, path, count):
            return
        count += 1
    _column(tableau, leaving, path, count, path.direction)
    for j in range(len(beta)):
        path.direction[j] *= -beta[leaving]
    while True:
        step, j = _ratio_test(path, left)
        axpy(step, path.direction, path.basic)
        left -= step
        if j < 0 or count == len(path.pivots):
            return
        limit = path.upper[j] if path.direction[j] > 0 else path.lower[j]
        if not _pivot(tableau, j, path, count):
            return
        _apply_pivot(j, path.columns[count], path.direction)
        count += 1
        if path.is_free[j]:
            path.basic[j] = beta[j]
        else:
            beta[j], path.basic[j] = limit, 0.0
        _set_limits(tableau, path, j, beta[j])


@inlined
def _set_limits(tableau: Tableau, path: _Path, j: int, beta: float) -> None:
    """Set the range in which variable j meets the KKT conditions, or is no further off than now."""
    low, high, basic = tableau.variables.low[j], tableau.variables.high[j], path.basic[j]
    lower = -np.inf if beta <= low else min(0.0, basic)
    upper = np.inf if beta >= high else max(0.0, basic)
    path.lower[j], path.upper[j] = (low, high) if path.is_free[j] else (lower, upper)


@leaf
def _ratio_test(path: _Path, longest: float) -> tuple[float, int]:
    """Return the step at which the first basic quantity meets a limit, and its index or else −1."""
    step, first = longest, -1
    for j in range(len(path.basic)):
        change = path.direction[j]
        end = path.basic[j] + step * change
        if end > path.upper[j] and change > _NEGLIGIBLE:
            step, first = max((path.upper[j] - path.basic[j]) / change, 0.0), j
        elif end < path.lower[j] and change < -_NEGLIGIBLE:
            step, first = max((path.lower[j] - path.basic[j]) / change, 0.0), j
    return step, first


@leaf
def _pivot(tableau: Tableau, j: int, path: _Path, count: int) -> bool:
    """Make variable j free, or no longer so, as the next pivot. Tell whether that is stable."""
    column, least = path.columns[count], tableau.least_pivot
    _column(tableau, j, path, count, column)
    # Freeing one pivots on a kernel entry's remainder, and binding one on the inverse of such.
    if not -column[j] > (_NEGLIGIBLE**2 / least if path.is_free[j] else least):
        return False
    path.pivots[count], path.is_free[j] = j, not path.is_free[j]
    return True


@leaf
def _column(tableau: Tableau, j: int, path: _Path, count: int, column: Vector) -> None:
    """Compute how the basic quantities follow j's other quantity, after `count` pivots."""
    column[:] = 0.0
    if path.is_free[j] == tableau.is_free[j]:
        axpy(1.0, tableau.matrix[j], column)
    else:
        column[j] = -1.0
    for k in range(count):
        _apply_pivot(path.pivots[k], path.columns[k], column)


@leaf
def _apply_pivot(j: int, pivot_column: Vector, vector: Vector) -> None:
    factor = -vector[j] / pivot_column[j]
    if factor != 0:
        axpy(factor, pivot_column, vector)
        vector[j] = factor
