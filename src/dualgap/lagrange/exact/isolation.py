"""Solving one equation for one unknown, by undoing one operation at a time.

`sympy.solve` does not say when its solution is real, and can take many seconds to give up.
"""

from collections import defaultdict

import sympy as sp

from dualgap.lagrange.exact.building import build


def isolate(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """Return a solution of `expr = 0`, and what must be positive for it to be one, or None.

    Only positive roots are taken. The solution may also divide by something that can vanish.
    """
    target = sp.S.Zero
    positive: list[sp.Expr] = []
    while expr != x:
        groups: dict[sp.Expr, sp.Expr] = defaultdict(sp.Add)
        for term in (*sp.Add.make_args(expr), -target):
            factor, core = term.as_independent(x, as_Add=False)
            groups[core if factor != 0 else sp.S.One] += factor
        cores = sorted((core for core in groups if groups[core] != 0), key=sp.default_sort_key)
        if len(cores) == 1 and cores[0].func is sp.log:
            cores.insert(0, sp.S.One)
        if cores == [x]:
            return sp.S.Zero, positive
        if len(cores) != 2:
            return None
        # a·u + b·v = 0 says that v/u = −a/b.
        expr, target = sp.powsimp(cores[1] / cores[0]), -groups[cores[0]] / groups[cores[1]]
        if expr.func is sp.log:
            expr, target = expr.args[0], build(sp.exp, target)
        elif expr.func is sp.exp:
            positive.append(target)
            expr, target = expr.args[0], build(sp.log, target)
        elif expr.is_Pow and expr.exp.is_Rational:
            positive += [target] * (expr.exp != -1)
            expr, target = expr.base, build(sp.Pow, target, 1 / expr.exp)
        elif not (expr == x or expr.is_Add):
            return None
    return target, positive
