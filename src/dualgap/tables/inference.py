"""What each column of a training table holds: numbers, categories, dates, text, or nothing."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING, MISSING_NUMBER, category_key, quoted, readings
from dualgap.tables.dates import DateColumn, find_order, holds_dates
from dualgap.tables.free_text import TextColumn, mean_words
from dualgap.tables.schema import Column, Columns, Feature
from dualgap.tables.table import Table

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])u?id$|^id[\W_]|^unnamed|^(index|idx|no|nr|#|row\W?(number|names)?)\.?$)"
    r"|[a-z]I[dD]$|^__index_level_\d+__$|^level_0$"  # the last two are pandas' row labels
)
_MEASURE = re.compile(r"[-+]?[\d.,]++ ?+(\D{1,12})")
_MIN_WORDS = 2.5  # of free text, on average; fewer are likely a name or a code
_MAX_PHRASES = 100  # that can be categories, however long they are
_MAX_UNSAMPLED = 50_000  # rows; in more, reading each cell of an identifier would dwarf the fit


@dataclass(frozen=True)
class Hints:
    """What the user says about the columns, each by its position."""

    drop: frozenset[int] = frozenset()
    use: frozenset[int] = frozenset()
    categorical: frozenset[int] = frozenset()
    text: frozenset[int] = frozenset()
    missing: tuple[str, ...] = ()  # more spellings of a missing value, in lower case


def choose_columns(
    table: Table, hints: Hints, others: Collection[int] = ()
) -> tuple[Columns, dict[str, str]]:
    """Return the features among all columns but the `others`, and why any are left out."""
    columns, texts, left_out = [], [], {}
    sample = _sample(table) if len(table) > _MAX_UNSAMPLED else None
    for position, name in enumerate(table.names):
        if position in others or position in hints.drop:
            continue
        wanted = position in hints.use or position in hints.categorical
        if sample and not wanted and _shows_identifier(sample, len(table), position, hints):
            left_out[name] = "identifier"
            continue
        column = _describe_feature(table, position, hints)
        if reason := _why_not(table, column, wanted):
            left_out[name] = reason
        elif isinstance(column, TextColumn):
            texts.append(column)
        else:
            columns.append(column)
    if not columns and not texts:
        reasons = "".join(f" {quoted(name)}: {why}." for name, why in list(left_out.items())[:9])
        cure = " --use keeps a column." if left_out else ""
        raise InputError(f"{table.source} has no column to learn from.{reasons}{cure}")
    width = len(table.names)
    if left_out.get(table.names[-1]) == "empty" and not table.has_header and table.unit == "line":
        width -= 1  # each line ends in a separator
    left_out |= {table.names[k]: "dropped" for k in sorted(hints.drop) if k not in others}
    return Columns(tuple(columns), width, table.has_header, tuple(texts)), left_out


def describe(table: Table, position: int, missing: tuple[str, ...], categorical: bool) -> Column:
    """Return a column as numbers, if its cells are that, or else with its categories.

    In a column that is said to be `categorical`, words such as NA are categories too.
    """
    numbers = None if categorical else _as_numbers(table, position, missing)
    return numbers or _as_categories(table, position, missing, categorical)


def _sample(table: Table) -> Table:
    """Return enough rows to hold about 450 repeats, if every cell occurred just twice."""
    return table.select(np.random.default_rng(0).random(len(table)) < 30 / len(table) ** 0.5)


def _shows_identifier(sample: Table, rows: int, position: int, hints: Hints) -> bool:
    """Tell whether a column of `sample` has under half the repeats of one that is no identifier."""
    try:
        column = _describe_feature(sample, position, hints)
    except InputError:  # the other rows may settle it
        return False
    if not isinstance(column, Column) or column.categories is None:
        return False
    present = _texts(sample, position, {*MISSING, *column.missing}).total()
    repeats = present - len(column.categories)
    return 2 * present > len(sample) and repeats < present * len(sample) / rows / 4


def _describe_feature(table: Table, position: int, hints: Hints) -> Feature:
    missing, series = hints.missing, table.columns[position]
    if position in hints.text:
        return TextColumn.of(table, position, missing)
    if position in hints.categorical:
        return _as_categories(table, position, missing, True)
    numbers = None if series.days() is not None else _as_numbers(table, position, missing)
    if numbers and not _may_be_compact_dates(table, numbers):
        return numbers
    if holds_dates(table, position, missing):
        return DateColumn(table.names[position], position, missing, find_order(table, position))
    if numbers:
        return numbers
    column = _as_categories(table, position, missing, False)
    varied = len(column.categories or ()) > _MAX_PHRASES or _seldom_repeats(table, column)
    if varied and mean_words(table, position, missing) >= _MIN_WORDS:
        return TextColumn.of(table, position, missing)
    return column


def _as_numbers(table: Table, position: int, missing: tuple[str, ...]) -> Column | None:
    if table.columns[position].is_categorical:
        return None
    if _holds_numbers(table, position, missing):
        return Column(table.names[position], position, None, missing)
    unit = _unit(table, position, missing)
    return Column(table.names[position], position, None, missing, unit) if unit else None


def _as_categories(table: Table, position: int, missing: tuple[str, ...], told: bool) -> Column:
    texts = _texts(table, position, {"", *missing} if told else {*MISSING, *missing})
    return Column(table.names[position], position, _categories(texts, table.decimal), missing)


def _may_be_compact_dates(table: Table, column: Column) -> bool:
    """Tell whether all numbers are in the range of dates such as 20240131."""
    values = table.parse(column.position, column.missing, column.unit)[0]
    return not ((values < 19e6) | (values > 21e6)).any()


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


def _why_not(table: Table, column: Feature, wanted: bool) -> str | None:
    """Return the reason to leave a column out, if there is one."""
    if isinstance(column, TextColumn):
        return None if any(column.vocabularies) else "text in which no word repeats"
    if wanted:
        return None
    if isinstance(column, DateColumn):
        return _why_uniform(column.read(table, column.position))
    if column.categories is None:
        return _why_not_numbers(table, column)
    if len(column.categories) < 2:
        codes = column.read(table, column.position)
        return _why_uniform(np.where(column.is_present(codes), codes, np.nan))
    return "identifier" if _seldom_repeats(table, column) else None


def _seldom_repeats(table: Table, column: Column) -> bool:
    present = _texts(table, column.position, {*MISSING, *column.missing}).total()
    return len(column.categories or ()) > max(present / 2, min(20, len(table) - 1))


def _why_uniform(values: Floats) -> str | None:
    if np.isnan(values).all():
        return "empty"
    return "constant" if (values == values[0]).all() else None


def _why_not_numbers(table: Table, column: Column) -> str | None:
    try:
        values = column.read(table, column.position)
    except InputError as error:
        raise InputError(f"{error} For a column of codes, give --drop or --categorical.") from None
    if reason := _why_uniform(values):
        return reason
    is_named_id = _ID_NAME.search(column.name)
    if column.position > 0 and not is_named_id:
        return None
    present = values[column.is_present(values)]
    if (present != np.rint(present)).any():
        return None
    count = len(np.unique(present))
    if column.name == "column 1" and count > max(0.9 * len(values), 20):
        return "identifier"
    if is_named_id and count > len(values) / 2:
        return "identifier"
    counts_rows = column.position == 0 and present[0] in (0, 1) and (np.diff(present) == 1).all()
    return "row number" if counts_rows and len(table.names) > 2 else None
