"""Local searches in floating point, from seeded starting points."""

from collections.abc import Iterator
from functools import cached_property
from itertools import cycle, islice

import numpy as np
import scipy
import sympy as sp

from dualgap.lagrange.exact.building import derivative
from dualgap.lagrange.exact.intervals import WHOLE, float_ends, propagate
from dualgap.lagrange.exact.linear import echelon
from dualgap.lagrange.floats import compile_floats
from dualgap.lagrange.problem import Problem

_MARGIN = 1e-10  # from the edge of the domain
_FAR = 1e9


class NumericalProblem:
    """The cost (row 0), the constraints and the domain's edges, with their derivatives."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        edges = [-r.argument for r in problem.domain if r.relation != "!="]
        self.functions = [problem.cost, *problem.functions, *edges]
        self.slopes = [[derivative(f, x) for x in problem.variables] for f in self.functions]
        self.values = compile_floats(problem.variables, self.functions)
        self._slopes = compile_floats(problem.variables, [s for row in self.slopes for s in row])

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """Return each function's gradient, as a row."""
        return self._slopes(x).reshape(-1, len(x))

    def hessians(self, x: np.ndarray) -> np.ndarray:
        """Return each function's Hessian."""
        places, function = self._curvatures
        result = np.zeros(len(self.functions) * len(x) ** 2)
        result[places] = function(x)
        return result.reshape(-1, len(x), len(x))

    def violation(self, x: np.ndarray) -> float:
        """Return the largest violation of a constraint, relative to the size of its terms."""
        count = 1 + len(self.problem.functions)
        values = self.values(x)[1:count]
        values[self.problem.equalities] = abs(values[self.problem.equalities])
        scales = 1 + np.nan_to_num(abs(self.jacobian(x)[1:count]), posinf=0) @ abs(x)
        return float(np.max(values / scales, initial=0))

    @cached_property
    def _curvatures(self) -> tuple:
        variables = self.problem.variables
        entries = [derivative(slope, x) for row in self.slopes for slope in row for x in variables]
        places = [i for i, entry in enumerate(entries) if entry != 0]
        return places, compile_floats(variables, [entries[i] for i in places])


def descents(numerical: NumericalProblem, starts: int) -> Iterator[np.ndarray]:
    """Yield the nearly feasible points at which SLSQP ends, from starts of several sizes."""
    low, high = _limits(numerical.problem)
    centre = np.clip(0, low, high)
    bounds = np.column_stack([np.maximum(low, centre - _FAR), np.minimum(high, centre + _FAR)])
    whole_box = np.where(high - low < _FAR, _FAR, 1000)
    constraints = _constraints(numerical)
    generator = np.random.default_rng(0)
    for radius in islice(cycle((1, 3, 10, whole_box, 3, 100)), starts):
        x = generator.uniform(np.maximum(low, centre - radius), np.minimum(high, centre + radius))
        if not np.isfinite(numerical.values(x)).all():
            x = _slsqp(numerical, x, 0, bounds, constraints[-1:], margin=1e-3)
        for _ in range(2):  # the second run starts afresh, scaled to the slope that is left
            slope = np.nan_to_num(np.linalg.norm(numerical.jacobian(x)[0]), nan=1)
            x = _slsqp(numerical, x, 1 / max(slope, 1e-3), bounds, constraints)
        feasible = np.isfinite(x).all() and numerical.violation(x) < 1e-6
        if feasible and not np.isnan(numerical.values(x)).any():
            yield x


def _limits(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each variable's range under the affine constraints, just clear of a pole at 0."""
    box = propagate(problem.ranges(c for c in problem.constraints if c.is_affine))
    low, high = np.clip([float_ends(box.get(x, WHOLE)) for x in problem.variables], -1e150, 1e150).T
    edges = {restriction.argument for restriction in problem.domain}
    low[(low == 0) & [x in edges for x in problem.variables]] = _MARGIN
    return low, np.maximum(low, high)


def _constraints(numerical: NumericalProblem) -> list[tuple[str, list[int], int]]:
    """Group the rows for SLSQP, which needs its equalities independent. The edges come last."""
    problem = numerical.problem
    affine = [i for i in problem.equalities if problem.constraints[i].is_affine]
    columns = sp.Matrix([problem.affine_row(problem.functions[i]) for i in affine]).T.tolist()
    equal = [1 + i for i in problem.equalities if i not in affine]
    equal = [1 + affine[pivot] for pivot in echelon(columns)] + equal
    size = len(problem.variables)
    return [
        ("eq", equal[:size], 1),
        ("ineq", equal[size:], 1),
        ("ineq", equal[size:] + [1 + i for i in problem.inequalities], -1),
        ("ineq", list(range(1 + len(problem.functions), len(numerical.functions))), -1),
    ]


def _slsqp(
    numerical: NumericalProblem,
    start: np.ndarray,
    scale: float,
    bounds: np.ndarray,
    groups: list[tuple[str, list[int], int]],
    margin: float = _MARGIN,
) -> np.ndarray:
    offsets = margin * (np.arange(len(numerical.functions)) > len(numerical.problem.functions))
    latest: dict[str, tuple[bytes, np.ndarray]] = {}

    def at(name: str, x: np.ndarray, missing: float) -> np.ndarray:
        if name not in latest or latest[name][0] != x.tobytes():
            found = getattr(numerical, name)(x)
            found = np.clip(np.where(np.isnan(found), missing, found), -1e100, 1e100)
            latest[name] = x.tobytes(), found
        return latest[name][1]

    constraints = [
        {
            "type": kind,
            "fun": lambda x, rows, way: way * (at("values", x, 1e20) + offsets)[rows],
            "jac": lambda x, rows, way: way * at("jacobian", x, 0)[rows],
            "args": (rows, way),
        }
        for kind, rows, way in groups
        if rows
    ]
    return scipy.optimize.minimize(
        lambda x: scale * at("values", x, 1e20)[0],
        start,
        jac=lambda x: scale * at("jacobian", x, 0)[0],
        method="SLSQP",
        bounds=bounds,
        constraints=constraints,
        options={"ftol": 1e-13, "maxiter": 100},
    ).x
