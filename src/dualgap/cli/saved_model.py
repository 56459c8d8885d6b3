"""A saved model of any kind, applied to the rows of a file."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_outlier_detector, is_regressor
from sklearn.pipeline import Pipeline

import dualgap
from dualgap.core.arrays import Rows
from dualgap.core.errors import InputError
from dualgap.files import load
from dualgap.files.libsvm.data import shown_first_index, unknown_first_index
from dualgap.files.libsvm.estimator import read_estimator
from dualgap.files.models.container import is_container
from dualgap.files.reader import Format, read_batches, read_table
from dualgap.problems.certificate import Certificate
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.cells import quoted
from dualgap.tables.indexed import Indexed
from dualgap.tables.model import Head, TableModel, of_heads
from dualgap.tables.schema import UNSEEN, Column, Columns
from dualgap.tables.table import Table


class Batch(NamedTuple):
    """Rows of a file, with their features before preprocessing, and each target that is there."""

    table: Table
    model: BaseTableModel
    X: Rows
    ys: list[np.ndarray | None]


class SavedModel:
    """The model in `path`. The other arguments are what the user says about the columns."""

    def __init__(
        self, path: Path, target: str | None, first_index: int | None, missing: tuple[str, ...] = ()
    ) -> None:
        self.target, self.first_index, self.missing = target, first_index, missing
        self.is_libsvm = not is_container(path)
        if self.is_libsvm:  # its indices are those of its data
            self.saved, self.first_index = read_estimator(path, None, first_index)
        else:
            self.saved = load(path)
        if isinstance(self.saved, Pipeline):
            self.saved.set_output(transform="default")
        # The columns are matched by name here, so the estimator is given plain arrays.
        warnings.filterwarnings("ignore", "X does not have valid feature names")

    def batches(self, path: Path, told: Format) -> Iterator[Batch]:
        """Yield the rows of `path`, in batches of bounded size."""
        tables = read_batches(path, replace(self._expecting(told), keeps_empty_rows=True))
        model, tables = self._suited_to(tables)
        for table in tables:
            yield self._read(model, table)

    def certify(self, path: Path, told: Format) -> Certificate:
        """Return the certificate that the model earns on the training rows in `path`."""
        if self.is_libsvm:
            raise InputError("A LIBSVM model cannot be certified: its file does not record C.")
        table = read_table(path, self._expecting(told))
        _, model, X, ys = self._read(self._suited_to(iter([table]))[0], table)
        parts = model.parts
        if is_outlier_detector(parts[0].estimator):
            return dualgap.certify(parts[0].estimator, model.encode(X), None)
        known = [y for y in ys if y is not None]
        if len(known) < len(parts):
            raise InputError(f"{path} needs the column that was predicted; --target names it.")
        pairs = list(zip(parts, known, strict=True))
        present = np.all([part.target.is_present(y) for part, y in pairs], axis=0)
        table, X = table.select(present), model.encode(X[present])
        return Certificate.join([_certify(part, table, X, y[present]) for part, y in pairs])

    def _expecting(self, told: Format) -> Format:
        names = tuple(getattr(self.saved, "feature_names_in_", ()))
        features = getattr(_table_encoder(self.saved), "columns_", None)
        features = getattr(self.saved, "features", features)
        if isinstance(features, Columns) and features.has_header:
            names = tuple(column.name for column in features.all)
        elif isinstance(features, Columns) and told.has_header is None:
            told = replace(told, has_header=False)  # a wrong guess would lose the first row
        return replace(told, names=names)

    def _suited_to(self, tables: Iterator[Table]) -> tuple[BaseTableModel, Iterator[Table]]:
        """Return the model as one of these `tables`, and all of them again."""
        model, table = self.saved, next(tables)
        seen, first_index = [table], self.first_index
        if not isinstance(model, BaseTableModel):
            position = None if self.target is None else table.find(self.target)
            if table.indexed is not None and first_index is None:
                first_index = _first_index(seen, tables, model.n_features_in_)
            model = _around(model, table, position, first_index or 0)

        def told(column: Any) -> Any:
            return replace(column, missing=column.missing + self.missing)

        features = model.features
        if isinstance(features, Columns):
            features = features.changed(told)
        heads = [Head(told(p.target), p.estimator, p.offset, p.scale) for p in model.parts]
        return of_heads(features, model.encoder, heads), chain(seen, tables)

    def _read(self, model: BaseTableModel, table: Table) -> Batch:
        if table.date_order is None:
            table = replace(
                table, date_order=getattr(_table_encoder(self.saved), "date_order", None)
            )
        X = model.read(table)
        if not isinstance(self.saved, BaseTableModel) and not _table_encoder(self.saved):
            _check_complete(model, table, X)
        if self.target is None:
            return Batch(table, model, X, model.read_targets(table))
        if len(model.parts) > 1:
            raise InputError("This model has several targets, found by name: leave out --target.")
        return Batch(table, model, X, [model.parts[0].target.read(table, table.find(self.target))])


def _certify(part: TableModel, table: Table, X: Rows, y: np.ndarray) -> Certificate:
    if is_regressor(part.estimator):
        y = (y - part.offset) / part.scale
    elif (y == UNSEEN).any():
        place = f"{table.source}, {table.unit} {table.lines[(y == UNSEEN).argmax()]}"
        raise InputError(f"{place}: the model was not trained on this class.")
    else:
        y = part.estimator.classes_[y]
    try:
        return dualgap.certify(part.estimator, X, y)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from error


def _table_encoder(saved: Any) -> Any:
    """Return the `TableEncoder` in a pipeline, if there is one."""
    steps = saved.named_steps.values() if isinstance(saved, Pipeline) else ()
    return next((step for step in steps if hasattr(step, "columns_")), None)


def _first_index(seen: list[Table], others: Iterator[Table], n_features: int) -> int:
    """Return the first index of LIBSVM text. Move batches to `seen` until one of them shows it."""
    while (shown := shown_first_index(seen[-1].indexed.indices, n_features)) is None:
        if (table := next(others, None)) is None:
            raise unknown_first_index(seen[0].source, n_features, "--first-index ")
        seen.append(table)
    return shown


def _around(saved: Any, table: Table, target: int | None, first_index: int) -> TableModel:
    """Return an estimator or a pipeline that was saved from Python as a model of `table`."""
    encoder, estimator = None, saved
    if isinstance(saved, Pipeline):
        encoder, estimator = saved[:-1] if len(saved) > 1 else None, saved[-1]
    count = saved.n_features_in_
    features: Columns | Indexed
    if first := _table_encoder(saved):
        features = first.columns_
        steps = [(name, first.encoder_ if step is first else step) for name, step in saved.steps]
        encoder = Pipeline(steps[:-1])
    elif table.indexed is not None:
        if count > 2**24:
            raise InputError(f"This model has {count:,} features; use dualgap svm-predict.")
        features = Indexed(np.arange(count) + first_index, encoder is not None and count <= 10_000)
    elif hasattr(saved, "feature_names_in_") and table.has_header:
        columns = tuple(Column(name, k) for k, name in enumerate(saved.feature_names_in_))
        features = Columns(columns, count, True)
    else:
        columns = tuple(Column(name, k) for k, name in enumerate(table.names) if k != target)
        if len(columns) != count:
            raise InputError(
                f"The model takes {count} features, in order, but {table.source} has "
                f"{len(columns)}. --target names a column that is not one."
            )
        features = Columns(columns, len(table.names), False)
    name = "" if table.indexed is None else table.names[0]
    classes = None
    if not is_regressor(estimator):
        classes = tuple(map(str, getattr(estimator, "classes_", (-1, 1))))
    return TableModel(features, Column(name, target or 0, classes), encoder, estimator)


def _check_complete(model: BaseTableModel, table: Table, X: Rows) -> None:
    """Refuse what only the preprocessing of `dualgap train` can handle."""
    if isinstance(model.features, Indexed):
        indices, (first, last) = table.indexed.indices, model.features.indices[[0, -1]]
        if (beyond := (indices < first) | (indices > last)).any():
            line = table.lines[table.indexed.indptr.searchsorted(beyond.argmax(), "right") - 1]
            raise InputError(
                f"{table.source}, line {line}: the model has features {first} to {last}, but not "
                f"{indices[beyond.argmax()]}. For a LIBSVM model, use dualgap svm-predict."
            )
    elif np.isnan(X).any() and np.isnan(model.encode(X)).any():
        row, k = np.argwhere(np.isnan(X))[0]
        raise InputError(
            f"{table.source}, {table.unit} {table.lines[row]}: this model cannot fill in the "
            f"missing value of {quoted(model.features.columns[k].name)}."
        )
