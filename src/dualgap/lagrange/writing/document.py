"""Lines of words and mathematics, and their three renderings."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from dualgap.lagrange.exact.numbers import MP, rounded

_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξρστυφχψω"
}
_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "="}
_DIGITS = 10
_WIDTH = 100

Line = Sequence[str | sp.Basic]


@dataclass
class Document:
    """Sections under headings. A line that starts with a space belongs to the one before."""

    sections: list[tuple[str, list[Line]]] = field(default_factory=list)

    def add(self, heading: str, lines: Iterable[Line]) -> None:
        """Add a section, unless it is empty."""
        if kept := list(lines):
            self.sections.append((heading, kept))

    def text(self) -> str:
        """Return plain text, for a terminal."""
        blocks = []
        for heading, lines in self.sections:
            texts = ("".join(map(_unbroken, line)) for line in lines)
            blocks.append("\n".join([heading, *map(_wrapped, texts)]))
        return "\n\n".join(blocks)

    def markdown(self) -> str:
        """Return Markdown with LaTeX formulas, for a notebook."""
        blocks = []
        for heading, lines in self.sections:
            items = (re.sub("^( *)", r"\1\1- ", _typeset(line)) for line in lines)
            blocks += [f"**{heading}**", "\n".join(items)]
        return "\n\n".join(blocks)

    def latex(self) -> str:
        """Return LaTeX for the body of a document."""
        blocks = []
        for heading, lines in self.sections:
            items = (re.sub("^ +", r"\\hspace*{2em}", _typeset(line)) for line in lines)
            blocks.append(f"\\subsection*{{{heading}}}\n" + " \\\\\n".join(items))
        return "\n\n".join(blocks)


def relation(left: Any, operator: str, right: Any) -> sp.Basic:
    """Return `left operator right`, for printing only."""
    return sp.Rel(left, right, operator, evaluate=False)


def listed(items: Iterable[sp.Basic | str]) -> list[sp.Basic | str]:
    """Return the items with commas between them."""
    return [piece for item in items for piece in (", ", item)][1:]


def as_text(expr: sp.Basic) -> str:
    """Return an expression much as a person would type it."""
    return _TextPrinter().doprint(_shortened(expr)).replace("**", "^")


def as_latex(expr: sp.Basic) -> str:
    """Return an expression in LaTeX. A variable's name stays text, whatever it holds."""
    names = {symbol: _latex_name(symbol.name) for symbol in expr.free_symbols}
    return sp.latex(_shortened(expr), symbol_names=names)


class _TextPrinter(StrPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        stem, index = _stem_and_index(symbol.name)
        name = _GREEK[stem] + index if stem in _GREEK else symbol.name
        return name if name.isprintable() else ascii(name)

    _print_Dummy = _print_Symbol

    def _print_Relational(self, expr: sp.Rel) -> str:
        is_rough = expr.rel_op == "==" and expr.rhs.is_Float
        operator = "≈" if is_rough else _SIGNS.get(expr.rel_op, expr.rel_op)
        return f"{self._print(expr.lhs)} {operator} {self._print(expr.rhs)}"

    def _print_Float(self, number: sp.Float) -> str:
        return MP.nstr(MP.mpf(number), _DIGITS)

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "e"

    def _print_Infinity(self, _: sp.Expr) -> str:
        return "∞"

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return "-∞"


def _shortened(expr: sp.Basic) -> sp.Basic:
    if isinstance(expr, sp.Rel):
        return relation(_shortened(expr.lhs), expr.rel_op, _shortened(expr.rhs))
    return rounded(expr, _DIGITS)


def _stem_and_index(name: str) -> tuple[str, str]:
    stem = name.rstrip("0123456789")
    return stem.removesuffix("_"), name[len(stem) :]


def _latex_name(name: str) -> str:
    stem, index = _stem_and_index(name)
    stem = next((word for word, letter in _GREEK.items() if letter == stem), stem)
    if stem in _GREEK:
        stem = "\\" + stem
    elif not re.fullmatch("[A-Za-z]", stem):
        stem = r"\mathit{" + re.sub(r"[\W_]", r"\\_", stem) + "}"
    return f"{stem}_{{{index}}}" if index else stem


def _typeset(line: Line) -> str:
    return "".join(p if isinstance(p, str) else f"${as_latex(p)}$" for p in line)


def _unbroken(piece: str | sp.Basic) -> str:
    if isinstance(piece, str):
        return piece
    text = as_text(piece)
    return text.replace(" ", "\xa0") if len(text) < _WIDTH - 10 else text


def _wrapped(text: str) -> str:
    indent = " " * (len(text) - len(text.lstrip(" ")) + 4)
    lines = textwrap.wrap(
        "  " + text,
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\xa0", " ")
