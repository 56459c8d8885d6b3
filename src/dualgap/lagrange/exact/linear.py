"""Linear algebra on the numbers of `exact.numbers`, where rank and sign are decided."""

from collections.abc import Sequence
from itertools import count

import sympy as sp

from dualgap.lagrange.exact.numbers import Vector, approximate, dot, sign, subtract, tidy


def echelon(rows: Sequence[Vector]) -> dict[int, Vector]:
    """Return the non-zero rows of the reduced row echelon form, by the column of their pivot."""
    table = [list(row) for row in rows]
    pivots: dict[int, int] = {}
    for index in range(len(table)):
        column = next((j for j, entry in enumerate(table[index]) if entry != 0), None)
        if column is not None:
            _pivot(table, index, column)
            pivots[column] = index
    return {column: table[index] for column, index in pivots.items()}


def null_space(rows: Sequence[Vector], size: int) -> list[Vector]:
    """Return a basis of the vectors of this size that are orthogonal to all `rows`."""
    reduced = echelon(rows)
    return [
        [-reduced[i][free] if i in reduced else sp.Integer(i == free) for i in range(size)]
        for free in range(size)
        if free not in reduced
    ]


def combination(target: Vector, signed: Sequence[Vector], free: Sequence[Vector]) -> Vector | None:
    """Return weights that sum the vectors to `target`, or None if there are none.

    The weights of `signed` come first, and are not negative. This is the first phase of the
    simplex method, which turns to Bland's rule if it may be cycling.
    """
    columns = [*free, *([-entry for entry in vector] for vector in free), *signed]
    table = [
        [entry * (sign(goal) or 1) for entry in (*(column[i] for column in columns), goal)]
        for i, goal in enumerate(target)
    ]
    basis = [i - len(table) for i in range(len(table))]  # negative: an artificial variable
    for j in range(2 * len(free), len(columns)):
        used = [i for i, row in enumerate(table) if row[j] != 0]
        if len(used) == 1 and basis[used[0]] < 0 and table[used[0]][j] == 1:
            basis[used[0]] = j  # a slack, which saves a pivot
    artificial = [sp.Integer(j < 0) for j in basis]
    table.append([dot(artificial, (row[j] for row in table)) for j in range(len(columns) + 1)])
    for pivots in count():
        if table[-1][-1] == 0:
            break
        gains = {j: approximate(gain) for j, gain in enumerate(table[-1][:-1]) if sign(gain) > 0}
        if not gains:
            return None
        entering = max(gains, key=gains.__getitem__) if pivots < 5 * len(table) else min(gains)
        rows = [i for i in range(len(basis)) if sign(table[i][entering]) > 0]
        if not rows:  # only rounding can cause this
            return None
        leaving = min(
            rows, key=lambda i: (approximate(table[i][-1] / table[i][entering]), basis[i])
        )
        _pivot(table, leaving, entering)
        basis[leaving] = entering
    weights = [table[basis.index(j)][-1] if j in basis else sp.S.Zero for j in range(len(columns))]
    size = len(free)
    return weights[2 * size :] + [weights[j] - weights[size + j] for j in range(size)]


def solve_rows(limits: list[tuple[Vector, bool]], size: int) -> Vector | None:
    """Return an x for which each `row·(x, 1)` is 0 if marked as an equality, and else at most 0."""
    rows = [row for row, _ in limits]
    loose = [i for i, (_, is_equality) in enumerate(limits) if not is_equality]
    slacks = [[sp.Integer(i == j) for j in range(len(rows))] for i in loose]
    columns = [[row[j] for row in rows] for j in range(size)]
    weights = combination([-row[-1] for row in rows], slacks, columns)
    return None if weights is None else weights[len(slacks) :]


def curvatures(matrix: Sequence[Vector], basis: Sequence[Vector] | None = None) -> set[int]:
    """Return the signs among the eigenvalues of a symmetric matrix, on the span of `basis`."""
    table = [[approximate(entry) for entry in row] for row in matrix]
    if basis is not None:
        basis = [[approximate(entry) for entry in vector] for vector in basis]
        images = [[dot(row, vector) for row in table] for vector in basis]
        table = [[dot(image, vector) for vector in basis] for image in images]
    signs: set[int] = set()
    while table:  # Sylvester's law of inertia: the pivots have the eigenvalues' signs
        if table[0][0] == 0 and any(entry != 0 for entry in table[0]):
            return signs | {-1, 1}
        signs.add(sign(table[0][0]))
        if table[0][0] != 0:
            _pivot(table, 0, 0)
        table = [row[1:] for row in table[1:]]
    return signs


def _pivot(table: list[Vector], index: int, column: int) -> None:
    scale = table[index][column]
    lead = table[index] = [tidy(entry / scale) if entry != 0 else entry for entry in table[index]]
    for i, row in enumerate(table):
        if i != index and (factor := row[column]) != 0:
            table[i] = [
                subtract(a, factor * b) if b != 0 else a for a, b in zip(row, lead, strict=True)
            ]
