"""Expressions as NumPy functions, for guessing and drawing. Nothing is proved with them."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy as sp

_OPERATIONS: dict[Any, Callable[[list], Any]] = {
    sp.Add: partial(reduce, operator.add),
    sp.Mul: partial(reduce, operator.mul),
    sp.Pow: partial(reduce, operator.pow),
    sp.exp: lambda parts: np.exp(*parts),
    sp.log: lambda parts: np.log(*parts),
    sp.sin: lambda parts: np.sin(*parts),
    sp.cos: lambda parts: np.cos(*parts),
}


def compile_floats(
    variables: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]
) -> Callable[[Any], np.ndarray]:
    """Return a function from an array per variable to an array per expression, NaN if undefined.

    Unlike `lambdify` this writes no Python source, and computes a repeated part once.
    """
    slots = {variable: i for i, variable in enumerate(variables)}
    initial: list[Any] = [None] * len(slots)
    steps: list[tuple[int, Callable[[list], Any], list[int]]] = []

    def place(expr: sp.Expr) -> int:
        if expr not in slots:
            sources = [] if expr.is_number else [place(part) for part in expr.args]
            slots[expr] = len(initial)
            initial.append(None if sources else _constant(expr))
            if sources:
                steps.append((slots[expr], _OPERATIONS[expr.func], sources))
        return slots[expr]

    outputs = [place(expression) for expression in expressions]

    def call(point: Any) -> np.ndarray:
        point = np.asarray(point, dtype=float)
        values = [*point, *initial[len(point) :]]
        result = np.empty((len(outputs), *point.shape[1:]))
        with np.errstate(all="ignore"):
            for slot, operation, sources in steps:
                values[slot] = operation([values[source] for source in sources])
        for i, slot in enumerate(outputs):
            result[i] = values[slot]
        return result

    return call


def _constant(number: sp.Expr) -> np.float64:
    value = complex(number)
    return np.float64(np.nan if value.imag else value.real)
