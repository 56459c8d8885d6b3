"""Splitting typed mathematics into numbers, names and operators."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from dualgap.core.errors import InputError
from dualgap.lagrange.reading.expressions import NOT_SMOOTH

MAX_LENGTH = 10_000
FUNCTIONS = ("sqrt", "exp", "log", "ln", "log2", "log10", "sin", "cos")
CONSTANTS = ("e", "pi")

_SPELLINGS = {
    "^": ("**",),
    "<=": ("≤", "⩽", "≦", "=<"),
    ">=": ("≥", "⩾", "≧", "=>"),
    "=": ("==",),
    "-": ("−", "–"),
    "*": ("×", "·", "⋅", "∗"),
    "/": ("÷", "⁄"),
    "(": ("[", "{"),
    ")": ("]", "}"),
    " sqrt ": ("√",),
    " pi ": ("π",),
}
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d_]\w*|<=|>=|!=|\S")
_STRICT = (
    "A strict inequality leaves out the boundary, where the optimum often lies: write <= or >=."
)
_REFUSED = {
    **dict.fromkeys(("<", ">", "!=", "≠"), _STRICT),
    **dict.fromkeys(("|", "abs", "max", "min"), NOT_SMOOTH),
    **dict.fromkeys(
        (",", ";", "and"),
        "Give each constraint on its own, and write numbers without commas, as in 1000.5.",
    ),
    **dict.fromkeys(("inf", "infinity", "oo", "nan", "∞"), "Every number must be finite."),
}


def tokenize(text: str) -> list[str]:
    """Return the tokens of `text`, with each operator and function in one spelling."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The text is longer than {MAX_LENGTH:,} characters.")
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^(\g<0>)", text)
    text = re.sub("[¼-¾⅐-⅞]", r"(\g<0>)", text)
    text = re.sub(r"_\{(\w+)\}", r"_\1", unicodedata.normalize("NFKC", text))
    for standard, spellings in _SPELLINGS.items():
        for spelling in spellings:
            text = text.replace(spelling, standard)
    tokens = _TOKEN.findall(text)
    for token in tokens:
        if token.lower() in _REFUSED:
            raise InputError(_REFUSED[token.lower()])
    return [token.lower() if token.lower() in (*FUNCTIONS, "pi") else token for token in tokens]


def is_variable(token: str) -> bool:
    """Return whether a token names a variable."""
    return token[:1].isalpha() and token not in FUNCTIONS + CONSTANTS


def split_products(tokens: Sequence[str], names: Collection[str]) -> list[str]:
    """Read `xy` as `x y`: a name made of x, y, z and the problem's other `names` is a product."""
    return [part for token in tokens for part in _factors(token, names)]


def _factors(token: str, names: Collection[str]) -> list[str]:
    if not is_variable(token):
        return [token]
    others = sorted((name for name in names if name != token), key=len, reverse=True)
    words = "|".join(sorted(FUNCTIONS + CONSTANTS, key=len, reverse=True))
    factor = "|".join(
        [*(rf"{name}(?![0-9_])" for name in others), r"[xyz]_?[0-9]*", rf"(?:{words})$"]
    )
    parts = re.findall(factor, token)
    return split_products(parts, names) if len(parts) > 1 and "".join(parts) == token else [token]
