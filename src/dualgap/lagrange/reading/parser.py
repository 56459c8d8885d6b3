"""A recursive-descent parser for typed mathematics. The text is never run as Python.

chain   = sum, {("=" | "<=" | ">="), sum}
sum     = product, {("+" | "-"), product}
product = signed, {("*" | "/"), signed | power}
signed  = ("+" | "-"), signed | power
power   = atom, ["^", signed]
atom    = number | name | function, atom | "(", sum, ")"
"""

from collections.abc import Collection, Sequence

import sympy as sp

from dualgap.core.errors import InputError
from dualgap.lagrange.reading.expressions import MAX_DEPTH, TOO_DEEP, Builder, decimal
from dualgap.lagrange.reading.tokens import FUNCTIONS, is_variable


class Parser:
    """Reads one objective or constraint. `names` may multiply a bracket, as in `x(1 - x)`."""

    def __init__(self, tokens: Sequence[str], names: Collection[str], builder: Builder) -> None:
        self._rest = ["", *reversed(tokens)]
        self._names = names
        self._apply, self._variable = builder.apply, builder.variable
        self._depth = 0

    def chain(self) -> tuple[list[sp.Expr], list[str]]:
        """Return the expressions, and the relations that stand between them."""
        sides, relations = [self._sum()], []
        while relation := self._take("=", "<=", ">="):
            relations.append(relation)
            sides.append(self._sum())
        if self._rest[-1]:
            raise self._unexpected("an operator")
        return sides, relations

    def _sum(self) -> sp.Expr:
        terms = [self._product()]
        while operator := self._take("+", "-"):
            terms.append(self._product() if operator == "+" else -self._product())
        return self._apply(sp.Add, *terms)

    def _product(self) -> sp.Expr:
        factors = [self._signed()]
        while True:
            if self._take("/"):
                factors.append(self._reciprocal(self._signed()))
            elif self._take("*") or self._rest[-1] == "(" or self._rest[-1][:1].isalpha():
                factors.append(self._signed())
            else:
                return self._apply(sp.Mul, *factors)

    def _signed(self) -> sp.Expr:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        if operator := self._take("+", "-"):
            value = self._signed() if operator == "+" else -self._signed()
        else:
            value = self._atom()
            if self._take("^"):
                head = (sp.exp,) if value is sp.E else (sp.Pow, value)
                value = self._apply(*head, self._signed())
        self._depth -= 1
        return value

    def _atom(self) -> sp.Expr:
        if self._take("("):
            inner = self._sum()
            if not self._take(")"):
                raise self._unexpected("')'")
            return inner
        if name := self._take(*FUNCTIONS):
            return self._call(name)
        if name := self._take("e", "pi"):
            return sp.E if name == "e" else sp.pi
        token = self._rest[-1]
        if token.lstrip(".")[:1].isdecimal():
            return decimal(self._rest.pop())
        if not is_variable(token):
            raise self._unexpected("a number, a variable or '('")
        if self._rest[-2] == "(" and token not in self._names:
            raise InputError(
                f"{token!r} is not one of the functions {', '.join(FUNCTIONS)}. To multiply, "
                f"write {token}*(...)."
            )
        return self._variable(self._rest.pop())

    def _call(self, name: str) -> sp.Expr:
        bracketed = self._rest[-1] == "("
        argument = self._atom() if bracketed else self._signed()
        if not bracketed and is_variable(self._rest[-1]):
            raise InputError(f"Put the argument of {name} in brackets.")
        if name == "sqrt":
            return self._apply(sp.Pow, argument, sp.S.Half)
        if name in ("log2", "log10"):
            return self._apply(sp.log, argument) / sp.log(int(name[3:]))
        heads = {"exp": sp.exp, "log": sp.log, "ln": sp.log, "sin": sp.sin, "cos": sp.cos}
        return self._apply(heads[name], argument)

    def _reciprocal(self, value: sp.Expr) -> sp.Expr:
        return self._apply(sp.Pow, value, sp.S.NegativeOne)

    def _take(self, *options: str) -> str:
        return self._rest.pop() if self._rest[-1] in options else ""

    def _unexpected(self, wanted: str) -> InputError:
        found = repr(self._rest[-1]) if self._rest[-1] else "the end"
        return InputError(f"Expected {wanted}, but found {found}.")
