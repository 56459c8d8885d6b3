"""What is predicted: classes, quantities, sets of labels, or anomalies."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING_NUMBER, category_key, quoted
from dualgap.tables.inference import describe
from dualgap.tables.schema import Column
from dualgap.tables.table import MAX_CLASSES, Table

_MAX_CODES = 30  # with more, 2.5 and 2.50 are likelier to be one price, typed in two ways


@dataclass(frozen=True)
class Label(Column):
    """Whether a row of LIBSVM text lists the label `name` among its own, as in `3,17`."""

    def read(self, table: Table, position: int) -> np.ndarray:
        texts, which = table.columns[position].distinct
        return np.array([self.name in labels_in(text) for text in texts], np.int8)[which]


NO_TARGET = Column("", 0, ("anomaly", "normal"))
"""That of a search for anomalies among rows that have no labels."""


@lru_cache(maxsize=2**16)
def labels_in(text: str) -> frozenset[str]:
    """Return the labels in a list such as `3,17`."""
    return frozenset(category_key(label) for label in text.split(",") if label)


def describe_labels(table: Table, task: str | None) -> tuple[Label, ...]:
    """Return a target for each label of LIBSVM text, if any row has several."""
    texts, which = table.columns[0].distinct
    first = next((k for k, text in enumerate(texts) if "," in text), None)
    if first is None:
        return ()
    if task == "regression":
        raise table.fault(int((which == first).argmax()), 0, "is a list of labels, not a number.")
    sets = list(map(labels_in, texts))
    labels = sorted(frozenset().union(*sets), key=float)
    if everywhere := frozenset.intersection(*sets):
        raise InputError(f"{table.source}: every row has the label {min(everywhere)}; remove it.")
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"{table.source} has {len(labels):,} labels; the limit is {MAX_CLASSES:,}."
        )
    return tuple(Label(label, 0, ("0", "1")) for label in labels)


def describe_anomalies(table: Table, position: int, missing: tuple[str, ...]) -> Column:
    """Return a column of two classes with the rarer first, which is taken to mark anomalies."""
    column = describe_target(table, position, "classification", missing, False)
    classes = column.categories or ()
    if len(classes) != 2:
        raise InputError(
            f"{table.source}: to score anomalies, the target {quoted(column.name)} needs two "
            f"values, not {len(classes):,}. To train without it, give --drop."
        )
    y = column.read(table, position)
    return column if (y == 0).sum() < (y == 1).sum() else replace(column, categories=classes[::-1])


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
