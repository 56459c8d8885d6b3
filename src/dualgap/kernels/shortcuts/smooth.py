"""A smooth RBF kernel is of low rank: products can pass through a few landmarks."""

import math

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.run import Run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.operator import KernelOperator, Wrapper
from dualgap.kernels.request import Request
from dualgap.kernels.rounding import FLOAT64_UNIT
from dualgap.kernels.shortcuts.basis import COVERED, Basis

_SQUARING = 1 / 60  # nanoseconds, times rank², in which a row's distance from the span is found
_MOST_LANDMARKS = 1000


def affordable_rank(rows: int, nanoseconds: float) -> int:
    """Return the rank at which measuring so many `rows` takes a fifth of that time."""
    return min(int(math.sqrt(nanoseconds / 5 / rows / _SQUARING)), _MOST_LANDMARKS)


class LowRankOperator(Wrapper):
    """Multiplies by `LLᵀ` among the rows that the `basis` covers, and by `operator` elsewhere.

    It guides a solver, and settles the rows that are far from the margin. Each solver needs its own
    `prepared` copy, which remembers the last products.
    """

    def __init__(
        self, operator: KernelOperator, exact: KernelOperator, basis: Basis, distances: Floats
    ) -> None:
        super().__init__(operator)
        self.exact, self.basis, self.distances = exact, basis, distances
        self.is_exact = False
        # A solver goes to and fro between all the support vectors and the few that it has moved.
        self.running = [_RunningProduct(exact, basis.landmarks) for _ in range(2)]

    @classmethod
    def of(cls, operator: PointsOperator, most: int, run: Run) -> "LowRankOperator | None":
        """Return the short cut for an RBF `operator`, if `most` landmarks are enough."""
        if (basis := Basis.of(operator, most)) is None:
            return None
        exact = operator.prepared(np.dtype(np.float64), run)

        def measure(rows: slice) -> Floats:
            run.check_deadline()
            return basis.distances(exact.entries(np.arange(rows.start, rows.stop), basis.landmarks))

        distances = np.concatenate(run.map(measure, spans(operator.size, 512)))
        return cls(operator, exact, basis, distances)

    def __str__(self) -> str:
        rank, share = len(self.basis.landmarks), np.mean(self.distances < COVERED)
        return f"Multiply through {rank} landmarks, which cover {share:.1%} of the rows."

    def prepared(self, dtype: np.dtype, run: Run) -> "LowRankOperator":
        operator = self.operator.prepared(dtype, run)
        return LowRankOperator(operator, self.exact, self.basis, self.distances)

    def matvec(self, request: Request, weights: Floats, run: Run) -> tuple[Floats, Floats]:
        rows, columns, landmarks = request.rows, request.columns, self.basis.landmarks
        is_inside, is_spanned = self.distances[rows] < COVERED, self.distances[columns] < COVERED
        running = min(self.running, key=lambda each: abs(len(each.columns) - len(columns)))
        changes = np.count_nonzero(weights != running.weights[columns])
        entries = (len(rows) + changes) * len(landmarks) * self.exact.cost / self.cost
        if len(request.row_bounds) > 2 or entries > request.entries:
            return self.operator.matvec(request, weights, run)
        running.update(columns[is_spanned], weights[is_spanned], run)
        through = Request.of(rows, landmarks)
        values, errors = self.exact.matvec(through, self.basis.project(running.values), run)
        beyond = abs(weights * is_spanned) @ self.distances[columns]  # the part of w off the span
        errors += self.distances[rows] * beyond + self.basis.growth * running.error
        if not is_spanned.all():
            others = Request.of(rows, columns[~is_spanned])
            more_values, more_errors = self.exact.matvec(others, weights[~is_spanned], run)
            values, errors = values + more_values, errors + more_errors
        if not is_inside.all():
            outside = Request.of(rows[~is_inside], columns)
            values[~is_inside], errors[~is_inside] = self.exact.matvec(outside, weights, run)
        return values, errors


class _RunningProduct:
    """`K[landmarks, columns] @ weights`, from the last, where few of the weights have changed."""

    def __init__(self, operator: KernelOperator, landmarks: Indices) -> None:
        self.operator, self.landmarks = operator, landmarks
        self.columns: Indices = np.empty(0, np.int64)
        self.weights, self.values, self.error = (
            np.zeros(operator.size),
            np.zeros(len(landmarks)),
            0.0,
        )

    def update(self, columns: Indices, weights: Floats, run: Run) -> None:
        changes: Floats = weights - self.weights[columns]
        self.weights[columns] = 0
        dropped = self.columns[self.weights[self.columns] != 0]
        changed = np.append(columns[changes != 0], dropped)
        changes = np.append(changes[changes != 0], -self.weights[dropped])
        self.columns, self.weights[dropped], self.weights[columns] = columns, 0, weights
        if len(changed) >= len(columns):
            changed, changes, self.values[:], self.error = columns, weights, 0, 0.0
        request = Request.of(self.landmarks, changed)
        values, errors = self.operator.matvec(request, changes, run.unhurried())
        self.values += values
        self.error += errors.max() + FLOAT64_UNIT * abs(self.values).max()
