"""Expressions as NumPy functions, for guessing and drawing. Nothing is proved with them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp


def compile_floats(
    variables: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]
) -> Callable[[Any], np.ndarray]:
    """Return a function from an array per variable to an array per expression, NaN if undefined."""
    # The generated code holds our own names and floats, and none of the user's text.
    names = {variable: sp.Symbol(f"v{i}") for i, variable in enumerate(variables)}
    renamed = [expression.xreplace(names) for expression in expressions]
    function = sp.lambdify(list(names.values()), renamed, [_FUNCTIONS, "math"], docstring_limit=0)

    def call(point: Any) -> np.ndarray:
        point = np.asarray(point, dtype=float)
        result = np.empty((len(expressions), *point.shape[1:]))
        with np.errstate(all="ignore"):
            for i, value in enumerate(function(*point)):
                result[i] = value
        return result

    return call


def _on_floats(function: np.ufunc) -> Callable[[Any], Any]:
    return lambda value: function(value * 1.0)  # NumPy refuses integers past 64 bits


_FUNCTIONS = {f.__name__: _on_floats(f) for f in (np.sqrt, np.exp, np.log, np.sin, np.cos)}
