"""What each column of a training table holds: numbers, categories, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING, category_key, readings
from dualgap.tables.schema import Column, Columns
from dualgap.tables.table import Table

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])id$|^id[\W_]|^unnamed|^(index|idx|no|nr|#|row\W?(number|names)?)\.?$)"
    r"|[a-z]I[dD]$|^__index_level_\d+__$|^level_0$"  # the last two are pandas' row labels
)
_MEASURE = re.compile(r"[-+]?[\d.,]++ ?+(\D{1,12})")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4})"
    r"([ T]\d\d?:\d\d.*)?"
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
        if not wanted and (reason := _reason_to_leave_out(table, column)):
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
    absent = {"", *missing} if categorical else {*MISSING, *missing}
    return Column(table.names[position], position, _categories(table, position, absent), missing)


def _categories(table: Table, position: int, absent: set[str]) -> tuple[str, ...]:
    """Return the commonest spelling of each category: numbers by size, and then words."""
    texts, which = table.distinct(position)
    spellings: dict[str, Counter[str]] = {}
    for text, count in zip(texts, np.bincount(which), strict=True):
        if text.lower() not in absent:
            spellings.setdefault(category_key(text, table.decimal), Counter())[text] = count
    # Categories are kept as typed, unless their meaning rests on this file's decimal mark.
    typed = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
    order = sorted(typed, key=lambda key: (readings(key).get(".", np.inf), key))
    return tuple(typed[key] if category_key(typed[key]) == key else key for key in order)


def _holds_numbers(table: Table, position: int, missing: tuple[str, ...]) -> bool:
    """Tell measurements, even with a few bad cells, from a short scale such as 0, 1, 2, 3+."""
    values, words = table.parse(position, missing)
    if not words.any() or _ID_NAME.search(table.names[position]):
        return not words.any()
    numbers = values[~np.isnan(values)]
    varied = len(np.unique(numbers)) > min(12, len(numbers) / 2)
    few_words = len(set(table.cells[words, position].tolist())) <= min(2, len(numbers) // 2)
    return varied and (few_words or len(numbers) >= 9 * words.sum())


def _unit(table: Table, position: int, missing: tuple[str, ...]) -> str:
    """Return the word that follows every number of a column such as 39.1 mm, if there is one."""
    texts, _ = table.distinct(position)
    units = {match[1] for text in texts if (match := _MEASURE.fullmatch(text))}
    if len(units) != 1 or len(texts) <= 12:
        return ""
    return "" if table.parse(position, missing, unit := units.pop())[1].any() else unit


def _reason_to_leave_out(table: Table, column: Column) -> str | None:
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
    if column.categories is not None:
        if all(_DATE.fullmatch(category) for category in column.categories):
            return "dates"
        return "identifier" if count > max(len(present) / 2, min(20, len(values) - 1)) else None
    if (present != np.rint(present)).any():
        return None
    nameless_first = column.position == 0 and column.name == "column 1"
    if nameless_first and count > max(0.9 * len(values), 20):
        return "identifier"
    if _ID_NAME.search(column.name) and count > len(values) / 2:
        return "identifier"
    counts_rows = column.position == 0 and present[0] in (0, 1) and (np.diff(present) == 1).all()
    return "row number" if counts_rows and len(table.names) > 2 else None
