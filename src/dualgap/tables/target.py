"""The column to predict: classes or quantities."""

from dataclasses import replace

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING_NUMBER, category_key, quoted
from dualgap.tables.inference import describe
from dualgap.tables.schema import Column
from dualgap.tables.table import Table

MAX_CLASSES = 1000
_MAX_CODES = 30  # with more, 2.5 and 2.50 are likelier to be one price, typed in two ways


def describe_target(
    table: Table, position: int, task: str | None, missing: tuple[str, ...], categorical: bool
) -> Column:
    """Return the target, with its classes if `task` is classification, or if they look like it."""
    column = describe(table, position, missing, categorical)
    if task == "regression":
        return replace(column, categories=None)
    if column.categories is None:
        y = column.read(table, position)
        if task is None and not (_look_like_classes(y) or _look_like_codes(table, position, y)):
            return column
        column = describe(table, position, tuple(sorted({*missing, *MISSING_NUMBER})), True)
    count = len(column.categories or ())
    name = f"{table.source}: the target {quoted(column.name)}"
    if count < 2:
        raise InputError(
            f"{name} has {'one value' if count else 'no values'}; it needs two or more."
        )
    if count > min(MAX_CLASSES, max(len(table) / 2, 20)):
        raise InputError(
            f"{name} has {count:,} different values in {len(table):,} rows: too many for classes "
            f"(the limit is half the rows, and {MAX_CLASSES:,})."
        )
    return column


def _look_like_codes(table: Table, position: int, y: Floats) -> bool:
    """Accept a few values that repeat, among which are codes such as 1.1 and 1.10."""
    present = ~np.isnan(y)
    count = len(np.unique(y[present]))
    if count > min(_MAX_CODES, present.sum() / 3):
        return False
    texts, which = table.columns[position].distinct
    return len({category_key(texts[k], table.decimal) for k in np.unique(which[present])}) > count


def _look_like_classes(y: Floats) -> bool:
    """Accept two values, a few whole numbers that repeat, or a run of them in even shares."""
    values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if len(values) <= 2:
        return True
    if (values != np.rint(values)).any() or counts.mean() < 3:
        return False
    even_run = (np.diff(values) == 1).all() and counts.min() >= max(counts.max() / 3, 5)
    return len(values) <= 12 or bool(even_run and values[0] in (0, 1) and len(values) <= 200)
