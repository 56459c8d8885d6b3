"""Where a table stands among the rows of a sheet: below any title, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dualgap.tables.cells import MISSING, MISSING_NUMBER, name_key, readings

MAX_TITLE_ROWS = 50

_TOTAL = re.compile(r"(grand )?totals?:?|sum(me|ma)?:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Positions among a sheet's first rows that are not empty."""

    width: int
    header: int | None
    start: int  # the first row of data


def find_layout(rows: list[list[str]], names: Collection[str], has_header: bool | None) -> Layout:
    """Return the layout of a sheet that begins with `rows`, whose cells are stripped.

    The header is the row, above the data, that holds the most of the expected `names`. Failing
    that it is the fullest one that does not look like data. `has_header` overrules the looks.
    """
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    rows = [row if any(row[width:]) else row[:width] for row in rows]

    def is_full(row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) > width or (width == 2 and not row[0])

    def is_title(row: list[str]) -> bool:
        return (len(row) != width or not is_full(row)) and _is_wordy(row)

    body = [row for row in rows[1:] or rows if len(row) == width]
    sample = list(zip(*body[-20:], strict=True))
    numeric = [
        k
        for k, cells in enumerate(sample)
        if sum(map(_is_number, cells)) >= max(sum(map(_is_word, cells)), 1)
    ]

    def is_data(row: list[str]) -> bool:
        return len(row) == width and is_full(row) and not any(_is_word(row[k]) for k in numeric)

    top = rows[: MAX_TITLE_ROWS + 1]
    first = next((k for k, row in enumerate(top) if is_data(row)), len(top) - 1)
    keys = set(map(name_key, names))

    def matches(k: int) -> int:
        return len(keys.intersection(map(name_key, rows[k])))

    def merit(k: int) -> tuple[bool, int, bool, int]:
        return is_full(rows[k]), matches(k), not is_data(rows[k]), sum(map(_is_word, set(rows[k])))

    best = max(range(first + 1), key=merit)
    if has_header is None:
        has_header = (
            matches(best) > 0
            or (_is_wordy(rows[best]) and not (is_data(rows[best]) or is_title(rows[best])))
            or (len(rows[best]) == width - 1 and not any(map(_is_number, rows[best])))
            or _stands_apart(rows[best], rows[best + 1 :], numeric)
        )
    if not has_header:
        return Layout(width, None, next((k for k in range(first) if not is_title(rows[k])), first))

    below = rows[best + 1] if best + 1 < len(rows) else []
    has_units = len(below) == width and _is_units(below, sample, numeric)
    return Layout(width, best, best + 1 + has_units)


def is_totals(last: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Tell whether the `last` row starts with a word such as Total that is not used `above`."""
    k, word = next((k, cell.strip()) for k, cell in enumerate(last) if cell.strip())
    if not (above and _TOTAL.fullmatch(word)):
        return False
    return not any(row[k : k + 1] == last[k : k + 1] for row in above)


@lru_cache(maxsize=2**16)
def _is_number(cell: str) -> bool:
    return bool(readings(cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBER and not _is_number(cell)


def _is_wordy(row: list[str]) -> bool:
    return sum(map(_is_word, row)) >= max(sum(map(_is_number, row)), 1)


def _is_units(row: list[str], columns: list[tuple[str, ...]], numeric: list[int]) -> bool:
    """Tell whether `row` has words above several columns of numbers, and none of the categories."""
    return (
        not any(map(_is_number, row))
        and sum(row[k].lower() not in MISSING for k in numeric) > 1
        and not any(_is_word(c) and c in cells[1:] for c, cells in zip(row, columns, strict=False))
    )


def _stands_apart(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Tell whether a row that could be data is a header: it counts, or has words of its own."""
    counting = [cell for cell in row if cell]
    if len(counting) > 2 and counting == [str(k) for k in range(len(counting))]:
        return True
    below = [other for other in below if len(other) == len(row)]
    row_names = {other[0] for other in below if other[0] and not re.search(r"\d[.,]", other[0])}
    if not row[0] and len(set(row)) == len(row) and len(row_names) > 0.9 * len(below):
        return True  # as pandas and R write it, with no name above the rows' names
    words = {k: Counter(other[k] for other in below) for k in set(range(len(row))) - set(numeric)}
    categories = [k for k, counts in words.items() if 4 * len(counts) <= len(below)]
    if categories:
        return not any(row[k] in words[k] for k in categories)
    return not numeric
