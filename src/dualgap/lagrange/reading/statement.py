"""Reading a whole problem, and a point to check against it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from math import inf
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp

from dualgap.core.errors import InputError
from dualgap.lagrange.exact.numbers import Point, tidy
from dualgap.lagrange.problem import Constraint, Problem
from dualgap.lagrange.reading.expressions import Builder
from dualgap.lagrange.reading.parser import Parser
from dualgap.lagrange.reading.tokens import is_variable, split_products, tokenize

MAX_VARIABLES = 30
MAX_CONSTRAINTS = 100

_MULTIPLIER_NAMES = {
    False: (("alpha", "α"), ("mu", "μ"), ("kappa", "κ")),
    True: (("beta", "β"), ("nu", "ν"), ("eta", "η")),
}


def read_problem(objective: Any, constraints: Any, sense: int, deadline: float = inf) -> Problem:
    """Return the problem in standard form, or raise an `InputError` that names the cause."""
    many = isinstance(constraints, Iterable) and not isinstance(constraints, str)
    items = [objective, *(constraints if many else [] if constraints is None else [constraints])]
    _check_count(len(items) - 1, MAX_CONSTRAINTS, "constraints")
    reader = _Reader(items, deadline)
    with _quoting(objective):
        (goal, *_), relations = reader.chain(objective)
        if relations:
            raise InputError("The objective must be an expression, with no =, <= or >=.")
    functions = []
    for item in items[1:]:
        with _quoting(item):
            functions += _standard_forms(*reader.chain(item))
    domain = tuple(reader.builder.domain)
    variables = sorted(reader.builder.variables, key=_natural_order)
    if not variables:
        raise InputError("The problem has no variables.")
    _check_count(len(variables), MAX_VARIABLES, "variables")
    _check_count(len(functions), MAX_CONSTRAINTS, "constraints")
    kinds = [is_equality for _, is_equality in functions]
    symbols = {kind: _multipliers(kind, kinds.count(kind), variables) for kind in (False, True)}
    standard = tuple(Constraint(f, kind, symbols[kind].pop(0)) for f, kind in functions)
    return Problem(goal, standard, tuple(variables), domain, sense)


def read_point(problem: Problem, point: Any, deadline: float) -> tuple[Point, bool]:
    """Return exact coordinates from a dict or a sequence, and whether any was given as a float."""
    names = [variable.name for variable in problem.variables]
    if not isinstance(point, Mapping):
        values = (
            list(point) if isinstance(point, Iterable) and not isinstance(point, str) else [point]
        )
        point = dict(zip(names, values, strict=True)) if len(values) == len(names) else {}
    given = {str(name): value for name, value in point.items()}
    if set(given) != set(names):
        raise InputError(f"The point must give one value for each of {', '.join(names)}.")
    reader, coordinates = _Reader(list(given.values()), deadline), {}
    for variable in problem.variables:
        with _quoting(given[variable.name]):
            (value, *_), relations = reader.chain(given[variable.name])
            if relations or not value.is_number:
                raise InputError(f"The value of {variable} must be a number.")
        coordinates[variable] = tidy(value)
    return coordinates, any(isinstance(v, float | np.floating | sp.Float) for v in given.values())


class _Reader:
    """Reads the items of one problem, which share their variables and their domain."""

    def __init__(self, items: Sequence[Any], deadline: float) -> None:
        self.builder = Builder(deadline)
        self._tokens, self._names = {}, {"x", "y", "z"}
        for item in items:
            if isinstance(item, str):
                with _quoting(item):
                    self._tokens[item] = tokens = tokenize(item)
                pairs = pairwise([*tokens, ""])
                self._names |= {name for name, then in pairs if is_variable(name) and then != "("}
        _check_count(len(self._names), 10 * MAX_VARIABLES, "names")
        if "d" in self._names and any("e" in tokens for tokens in self._tokens.values()):
            raise InputError(
                "Beside a variable d, e could be a variable or Euler's number: rename the "
                "variable, or write exp(...)."
            )

    def chain(self, item: Any) -> tuple[list[sp.Expr], list[str]]:
        if isinstance(item, str):
            tokens = split_products(self._tokens[item], self._names)
            return Parser(tokens, self._names, self.builder).chain()
        if isinstance(item, bool | sp.logic.boolalg.BooleanAtom):
            raise InputError(
                "Python or SymPy has already decided this comparison. Write Eq(a, b) for a == b, "
                "and leave signs out of the symbols' assumptions."
            )
        if isinstance(item, sp.Rel):
            relation = "".join(tokenize(item.rel_op))
            return [self.builder.adopt(side) for side in item.args], [relation]
        if isinstance(item, sp.Expr):
            return [self.builder.adopt(item)], []
        if isinstance(item, Number):
            return Parser(tokenize(str(item)), (), self.builder).chain()
        raise InputError(f"Expected text or a SymPy expression, not {type(item).__name__}.")


def _standard_forms(sides: list[sp.Expr], relations: list[str]) -> list[tuple[sp.Expr, bool]]:
    if not relations:
        raise InputError("A constraint needs =, <= or >=.")
    return [
        (right - left if relation == ">=" else left - right, relation == "=")
        for (left, right), relation in zip(pairwise(sides), relations, strict=True)
    ]


def _multipliers(is_equality: bool, count: int, variables: list[sp.Symbol]) -> list[sp.Symbol]:
    taken = {variable.name.rstrip("_0123456789") for variable in variables}
    unused = (names[0] for names in _MULTIPLIER_NAMES[is_equality] if taken.isdisjoint(names))
    stem = next(unused, max(taken, key=len) + ("h" if is_equality else "g"))
    return [sp.Symbol(f"{stem}{i + 1}" if count > 1 else stem) for i in range(count)]


def _natural_order(variable: sp.Symbol) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(9), variable.name) + " " + variable.name


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The problem has {count:,} {what}, and the limit is {limit}.")


@contextmanager
def _quoting(item: Any) -> Iterator[None]:
    """Say in which text an error was found."""
    try:
        yield
    except InputError as error:
        if not isinstance(item, str):
            raise
        shown = item if len(item) <= 60 else item[:57] + "..."
        raise InputError(f"Cannot read {shown!r}. {error}") from None
