"""From a table, and what the user says about its columns, to the rows to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.arrays import Indices, Rows
from dualgap.core.errors import InputError
from dualgap.tables.cells import MISSING, category_key, quoted
from dualgap.tables.free_text import mean_words
from dualgap.tables.indexed import Indexed
from dualgap.tables.inference import Hints, choose_columns
from dualgap.tables.schema import Column, Columns
from dualgap.tables.table import Table
from dualgap.tables.target import NO_TARGET, describe_anomalies, describe_labels, describe_target


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns, each by its name or its number."""

    targets: Sequence[str] = ()
    task: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    use: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    missing: tuple[str, ...] = ()  # more spellings of a missing value, in lower case


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of the file `source` that have their targets, before preprocessing.

    Attributes
    ----------
    ys : what each of the `targets` read
    groups : each row's group, if rows that belong together must be held out together
    finds_anomalies : whether the one target serves only to score the model
    mostly_text : whether a row has at least as many words as other columns
    left_out : the reason for each column that is not used
    notes : the reader's
    """

    source: str
    features: Columns | Indexed
    targets: tuple[Column, ...]
    X: Rows
    ys: tuple[np.ndarray, ...]
    groups: Indices | None
    finds_anomalies: bool
    mostly_text: bool
    rows_without_target: int
    left_out: dict[str, str]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.ys[0])

    def task(self, target: Column) -> str:
        """Return classification, regression or anomaly."""
        if self.finds_anomalies:
            return "anomaly"
        return "regression" if target.categories is None else "classification"

    def select(self, rows: Indices) -> "Dataset":
        """Return some of the rows."""
        groups = None if self.groups is None else self.groups[rows]
        X = self.X.T.take(rows, axis=1).T if isinstance(self.X, np.ndarray) else self.X[rows]
        return replace(self, X=X, ys=tuple(y[rows] for y in self.ys), groups=groups)


def prepare(table: Table, roles: Roles) -> Dataset:
    """Return the features and the targets of `table`."""
    chosen = roles.drop or roles.use or roles.categorical or roles.text or roles.group
    if table.indexed is not None and chosen:
        raise InputError(f"{table.source} is LIBSVM text, which has no columns to choose from.")
    hints = Hints(
        drop=frozenset(map(table.find, roles.drop)),
        use=frozenset(map(table.find, roles.use)),
        categorical=frozenset(map(table.find, roles.categorical)),
        text=frozenset(map(table.find, roles.text)),
        missing=roles.missing,
    )
    targets, finds_anomalies = describe_targets(table, roles, hints), roles.task == "anomaly"
    ys = tuple(
        np.ones(len(table), int) if target is NO_TARGET else target.read(table, target.position)
        for target in targets
    )
    present = np.ones(len(table), bool)
    if not finds_anomalies:
        for target, y in zip(targets, ys, strict=True):
            present &= target.is_present(y)
    if present.sum() < 2:
        raise InputError(f"{table.source}: training needs two or more rows that have a target.")
    if not present.all():
        # A class may occur only in rows that lack another target, so start again.
        data = prepare(table.select(present), roles)
        return replace(data, rows_without_target=len(table) - len(data))

    others = {target.position for target in targets if target is not NO_TARGET}
    groups, left_out, words = None, {}, 0.0
    if roles.group is not None:
        groups = _groups(table, position := table.find(roles.group))
        if position not in hints.use:
            others.add(position)
            left_out[table.names[position]] = "--group"
    features: Columns | Indexed
    if table.indexed is None:
        features, unused = choose_columns(table, hints, others)
        left_out |= unused
        words = sum(mean_words(table, text.position, text.missing) for text in features.texts)
    elif not len((features := Indexed.of(table.indexed)).indices):
        raise InputError(f"{table.source} has no column to learn from.")
    return Dataset(
        source=table.source,
        features=features,
        targets=targets,
        X=features.read(table),
        ys=ys,
        groups=groups,
        finds_anomalies=finds_anomalies,
        mostly_text=isinstance(features, Columns) and words >= len(features.columns),
        rows_without_target=0,
        left_out=left_out,
        notes=table.notes,
    )


def describe_targets(table: Table, roles: Roles, hints: Hints) -> tuple[Column, ...]:
    """Return the columns to predict."""
    positions = list(dict.fromkeys(map(table.find, roles.targets)))
    if roles.task == "anomaly":
        if len(positions) > 1:
            raise InputError("--task anomaly takes at most one --target, to score the model by.")
        return (describe_anomalies(table, positions[0], roles.missing) if positions else NO_TARGET,)
    if table.indexed is None and not positions:
        raise InputError(f"Give --target, the column to predict. {table.describe_names()}")
    if table.indexed is not None and (labels := describe_labels(table, roles.task)):
        return labels
    return tuple(
        describe_target(table, k, roles.task, roles.missing, k in hints.categorical)
        for k in positions or [0]
    )


def _groups(table: Table, position: int) -> Indices:
    """Return each row's group. A row that names none is a group of its own."""
    texts, which = table.columns[position].distinct
    keys = [category_key(text, table.decimal) for text in texts]
    codes = np.unique(np.array(keys, object), return_inverse=True)[1][which]
    nameless = np.array([text.lower() in MISSING for text in texts])[which]
    codes[nameless] = len(texts) + np.arange(nameless.sum())
    if np.ptp(codes) == 0:
        name = quoted(table.names[position])
        raise InputError(f"{table.source}: the column {name} has one group; it needs two or more.")
    return codes
