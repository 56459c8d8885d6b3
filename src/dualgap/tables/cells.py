"""What the text in one cell means: a number, a missing value or a name."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import islice

import numpy as np

from dualgap.core.arrays import Floats

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
"""The spellings of a missing value in any column, in lower case."""

MISSING_NUMBER = MISSING | {
    *("-", "--", "–", "—", ".", "..", "n.a.", "none", "missing", "unknown"),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
}
"""Those in a column of numbers. Elsewhere, words such as "none" are categories."""

MAX_NUMBER = 1e100
"""Larger numbers would overflow when they are squared and summed."""


def _spelling(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})++|\d++)"
    return re.compile(
        rf"[-+]?(?:(?:{whole}(?:[{point}]\d*+)?|[{point}]\d++)(?:e[-+]?\d+)?|inf(?:inity)?)"
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}
_SIGNS = str.maketrans("−", "-", "$€£¥₹")
_NEVER_IN_A_NUMBER = re.compile("[:/aoucdhlmrs]")
_BOOKKEEPERS_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")


def readings(cell: str) -> dict[str, float]:
    """Return the value of `cell` under each decimal mark, "." or ",", that makes it a number."""
    if _NEVER_IN_A_NUMBER.search(cell):  # a quick way out for dates and prose
        return {}
    text = unicodedata.normalize("NFKC", cell).lower().translate(_SIGNS).strip()
    if negative := _BOOKKEEPERS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(text.translate(_PLAIN[mark])) / divisor
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def plain_numbers(cells: np.ndarray, decimal: str | None, missing: Collection[str]) -> Floats:
    """Convert many cells at once, or raise a `ValueError` if some need their `readings`."""
    cells = np.strings.lower(cells) if missing else cells.copy()
    for word in ("", "?", "NA", "NULL", *missing):
        cells[cells == word] = "nan"
    for misread in "_" if decimal == "." else "_.":  # Python takes the code 12_34 for a number
        if (np.strings.find(cells, misread) >= 0).any():
            raise ValueError
    return (np.strings.replace(cells, ",", ".") if decimal == "," else cells).astype(float)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the commoner mark among the first numbers that can be read in one way only."""
    marked = (readings(cell) for cell in cells if "." in cell or "," in cell)
    marks = list(islice((next(iter(values)) for values in marked if len(values) == 1), 1000))
    return max(".,", key=marks.count) if marks else None


def name_key(name: str) -> str:
    """Return what is the same for all spellings of a name: not its case, spacing or encoding."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def category_key(cell: str, decimal: str | None = ".") -> str:
    """Return what is the same for all spellings of a category, such as `+1` and `1.0`.

    Other codes stay apart even if they are equal as numbers, as `1.1` and `1.10` or `07` and `7`
    do. Codes of one or two letters keep their case, since `a` and `A` may well be two categories.
    """
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    number = text.replace("−", "-")
    for mark in ",." if decimal == "," else ".,":
        if _SPELLINGS[mark].fullmatch(number):
            digits = re.sub(r"^\+|\.0*$", "", number.translate(_PLAIN[mark]))
            return "0" if digits in ("", "-", "-0") else digits
    text = text.removesuffix(".") or cell
    return text if len(text) <= 2 and text.lower() != "no" else text.casefold()


def loose_key(cell: str, decimal: str | None = ".") -> str:
    """Return what is the same for cells that are equal as numbers, or but for case and quotes."""
    if values := readings(cell):
        value = values.get(decimal or ".", next(iter(values.values())))
        if abs(value) < 2**53:  # longer codes differ in digits that a float drops
            return repr(value + 0.0)
    return category_key(cell.strip("'") or cell, decimal).casefold()


def quoted(text: str) -> str:
    """Return users' text as it appears in a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
