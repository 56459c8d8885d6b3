"""Expressions as NumPy functions, for guessing and drawing. Nothing is proved with them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp


def compile_floats(
    variables: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]
) -> Callable[[Any], np.ndarray]:
    """Return a function from an array per variable to an array per expression, NaN if undefined."""
    # Variables are renamed, so no user's text is compiled. Numbers become arguments, so that all
    # arithmetic is NumPy's, which does not raise.
    numbers = list(sp.Tuple(*expressions).atoms(sp.Number, sp.NumberSymbol))
    constants = np.array(numbers, dtype=float)
    names = {old: sp.Symbol(f"a{i}") for i, old in enumerate([*variables, *numbers])}
    renamed = [expression.xreplace(names) for expression in expressions]
    function = sp.lambdify(list(names.values()), renamed, [np], docstring_limit=0)

    def call(point: Any) -> np.ndarray:
        point = np.asarray(point, dtype=float)
        result = np.empty((len(expressions), *point.shape[1:]))
        with np.errstate(all="ignore"):
            for i, value in enumerate(function(*point, *constants)):
                result[i] = value
        return result

    return call
