"""From a table, and what the user says about its columns, to the rows to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.inference import choose_columns
from dualgap.tables.schema import Column, Columns, Indexed
from dualgap.tables.table import Table
from dualgap.tables.target import describe_target


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns, each by its name or its number."""

    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    use: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: tuple[str, ...] = ()  # more spellings of a missing value, in lower case


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of the file `source` that have a target, before preprocessing."""

    source: str
    features: Columns | Indexed
    target: Column
    X: Rows
    y: np.ndarray
    rows_without_target: int
    left_out: dict[str, str]  # the reason for each column
    notes: tuple[str, ...]  # the reader's

    @property
    def task(self) -> str:
        """Classification or regression."""
        return "regression" if self.target.categories is None else "classification"


def prepare(table: Table, roles: Roles) -> Dataset:
    """Return the features and the target of `table`."""
    if table.indexed is None and roles.target is None:
        raise InputError(f"Give --target, the column to predict. {table.describe_names()}")
    if table.indexed is not None and (roles.drop or roles.use or roles.categorical):
        raise InputError(f"{table.source} is LIBSVM text, which has no columns to choose from.")
    position = table.find(roles.target or "1")
    drop, use, categorical = (
        set(map(table.find, columns)) for columns in (roles.drop, roles.use, roles.categorical)
    )
    target = describe_target(table, position, roles.task, roles.missing, position in categorical)
    y = target.read(table, position)
    present = target.is_present(y)
    if present.sum() < 2:
        raise InputError(f"{table.source}: training needs two or more rows that have a target.")
    if not present.all():
        table, y = table.select(present), y[present]

    features: Columns | Indexed
    if table.indexed is None:
        candidates = [k for k in range(len(table.names)) if k != position and k not in drop]
        features, left_out = choose_columns(table, candidates, categorical, use, roles.missing)
    else:
        features, left_out = Indexed.of(table.indexed), {}
    X = features.read(table, position)
    if X.shape[1] == 0:
        reasons = "".join(f" {quoted(name)}: {why}." for name, why in list(left_out.items())[:9])
        cure = " --use keeps a column." if left_out else ""
        raise InputError(f"{table.source} has no column to learn from.{reasons}{cure}")
    left_out |= {table.names[k]: "--drop" for k in sorted(drop - {position})}
    return Dataset(
        table.source, features, target, X, y, len(present) - len(y), left_out, table.notes
    )
