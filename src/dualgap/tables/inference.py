"""What each column of a training table holds: numbers, categories, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING, MISSING_NUMBER, category_key, readings
from dualgap.tables.schema import Column, Columns
from dualgap.tables.table import Table

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])u?id$|^id[\W_]|^unnamed|^(index|idx|no|nr|#|row\W?(number|names)?)\.?$)"
    r"|[a-z]I[dD]$|^__index_level_\d+__$|^level_0$"  # the last two are pandas' row labels
)
_MEASURE = re.compile(r"[-+]?[\d.,]++ ?+(\D{1,12})")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
)


def choose_columns(
    table: Table,
    candidates: Sequence[int],
    categorical: Collection[int] = (),
    forced: Collection[int] = (),
    missing: tuple[str, ...] = (),
) -> tuple[Columns, dict[str, str]]:
    """Return the `candidates` that can be features, and why each of the others is left out.

    The `categorical` and the `forced` ones are never left out.
    """
    columns, left_out = [], {}
    for position in candidates:
        column = describe(table, position, missing, position in categorical)
        wanted = position in forced or position in categorical
        why_not = _why_not_numbers if column.categories is None else _why_not_text
        if not wanted and (reason := why_not(table, column)):
            left_out[column.name] = reason
        else:
            columns.append(column)
    width = len(table.names)
    if left_out.get(table.names[-1]) == "empty" and not table.has_header:
        width -= 1  # each line ends in a separator
    return Columns(tuple(columns), width, table.has_header), left_out


def describe(table: Table, position: int, missing: tuple[str, ...], categorical: bool) -> Column:
    """Return a column as numbers, if its cells are that, or else with its categories.

    In a column that is said to be `categorical`, words such as NA are categories too.
    """
    if not categorical and _holds_numbers(table, position, missing):
        return Column(table.names[position], position, None, missing)
    if not categorical and (unit := _unit(table, position, missing)):
        return Column(table.names[position], position, None, missing, unit)
    texts = _texts(table, position, {"", *missing} if categorical else {*MISSING, *missing})
    return Column(table.names[position], position, _categories(texts, table.decimal), missing)


def _texts(table: Table, position: int, absent: set[str]) -> Counter[str]:
    texts, which = table.columns[position].distinct
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(which).tolist(), strict=True):
        counts[text] += count
    return Counter({text: count for text, count in counts.items() if text.lower() not in absent})


def _categories(texts: Counter[str], decimal: str | None) -> tuple[str, ...]:
    """Return the commonest spelling of each category: numbers by size, and then words."""
    typed: dict[str, str] = {}
    for text, _ in texts.most_common():
        key = category_key(text, decimal)
        # Categories are kept as typed, unless their meaning rests on this file's decimal mark.
        typed.setdefault(key, key if decimal == "," and category_key(text) != key else text)
    order = sorted(typed, key=lambda key: (readings(key).get(".", np.inf), key))
    return tuple(typed[key] for key in order)


def _holds_numbers(table: Table, position: int, missing: tuple[str, ...]) -> bool:
    """Tell measurements, even with a few bad cells, from a short scale such as 0, 1, 2, 3+."""
    values, words = table.parse(position, missing)
    if not words.any() or _ID_NAME.search(table.names[position]):
        return not words.any()
    numbers = values[~np.isnan(values)]
    varied = len(np.unique(numbers)) > min(12, len(numbers) / 2)
    which = table.columns[position].distinct[1]
    few_words = len(np.unique(which[words])) <= min(2, len(numbers) // 2)
    least_share = 0.9 if (numbers == np.rint(numbers)).all() else 0.25  # codes have no fractions
    return varied and (few_words or len(numbers) >= least_share * (len(numbers) + words.sum()))


def _unit(table: Table, position: int, missing: tuple[str, ...]) -> str:
    """Return the word that follows every number of a column such as 39.1 mm, if there is one."""
    texts = _texts(table, position, {*MISSING_NUMBER, *missing})
    first = _MEASURE.fullmatch(next(iter(texts)))
    # Beside bare numbers, the k of 5k may well mean a thousand.
    if not first or len(texts) <= 12 or not all(text.endswith(first[1]) for text in texts):
        return ""
    return "" if table.parse(position, missing, first[1])[1].any() else first[1]


def _why_not_text(table: Table, column: Column) -> str | None:
    """Return the reason to leave a column of text out, if there is one."""
    texts = _texts(table, column.position, {*MISSING, *column.missing})
    count, present = len(column.categories or ()), texts.total()
    if count == 1 and present == len(table):
        return "constant"
    if all(map(_DATE.fullmatch, texts)):
        return "dates"
    return "identifier" if count > max(present / 2, min(20, len(table) - 1)) else None


def _why_not_numbers(table: Table, column: Column) -> str | None:
    """Return the reason to leave a column of numbers out, if there is one."""
    try:
        values = column.read(table, column.position)
    except InputError as error:
        raise InputError(f"{error} For a column of codes, give --drop or --categorical.") from None
    present = values[column.is_present(values)]
    count = len(np.unique(present))
    if count == 0:
        return "empty"
    if count == 1 and len(present) == len(values):
        return "constant"
    if (present != np.rint(present)).any():
        return None
    nameless_first = column.position == 0 and column.name == "column 1"
    if nameless_first and count > max(0.9 * len(values), 20):
        return "identifier"
    if _ID_NAME.search(column.name) and count > len(values) / 2:
        return "identifier"
    counts_rows = column.position == 0 and present[0] in (0, 1) and (np.diff(present) == 1).all()
    return "row number" if counts_rows and len(table.names) > 2 else None
