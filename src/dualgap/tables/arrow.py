"""Typed columns, from Parquet or a data frame. Their numbers never pass through text."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.errors import InputError
from dualgap.tables.cells import readings
from dualgap.tables.series import Series
from dualgap.tables.table import Table


class ArrowSeries(Series):
    """Cells in an Arrow chunked array."""

    @classmethod
    def of(cls, cells: Any) -> Self:
        """Return a pandas or polars series, an array or a list as a column."""
        kind = getattr(cells, "dtype", None)
        if isinstance(kind, np.dtype) and kind.kind in "fiu" and hasattr(cells, "to_numpy"):
            cells = cells.to_numpy()  # pandas' own way to Arrow parses two versions for each column
        try:
            is_arrow = hasattr(cells, "__arrow_c_stream__")
            return cls(pa.chunked_array(cells if is_arrow else [pa.array(cells, from_pandas=True)]))
        except (pa.ArrowException, TypeError, OverflowError):  # cells of several types
            return cls(pa.chunked_array([[_text(cell) for cell in cells]], pa.string()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        chunks = [chunk for part in parts for chunk in part.values.chunks]
        return cls(pa.chunked_array(chunks, parts[0].values.type))

    def select(self, rows: Mask) -> Self:
        return type(self)(self.values.filter(rows))

    def numbers(self, decimal: str | None, missing: Collection[str]) -> Floats | None:
        kind = self.values.type
        if pa.types.is_duration(kind):
            return self.values.to_numpy() / np.timedelta64(1, "s")
        if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
            return None
        values = self.values.to_numpy()
        codes = [found["."] for found in map(readings, missing) if "." in found]
        if codes:
            exact = np.array(codes, values.dtype if values.dtype.kind == "f" else float)
            values = np.where(np.isin(values, exact), np.nan, values)
        return values.astype(float, copy=False)

    def days(self) -> Floats | None:
        values, kind = self.values, self.values.type
        if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
            return None
        if getattr(kind, "tz", None):
            values = pc.local_timestamp(values)
        moments = values.to_numpy().astype("datetime64[us]")
        return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")

    @property
    def is_categorical(self) -> bool:
        return pa.types.is_dictionary(self.values.type)

    def factorize(self) -> tuple[list[str], Indices]:
        values, kind = self.values, self.values.type
        if pa.types.is_dictionary(kind):  # it may list values that no row has
            values = pa.chunked_array([_decoded(chunk) for chunk in values.chunks])
        elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
            values = pa.chunked_array([[_text(cell) for cell in values.to_pylist()]], pa.string())
        elif pa.types.is_null(kind):  # no cell has a value
            values = values.cast(pa.string())
        encoded = values.dictionary_encode(null_encoding="encode").combine_chunks()
        pool = encoded.dictionary
        # NumPy prints the shortest digits of a float32, and Python those of a float64.
        cells = pool.to_numpy(False) if pa.types.is_floating(pool.type) else pool.to_pylist()
        return [_text(cell) for cell in cells], encoded.indices.to_numpy()


def is_table(rows: Any) -> bool:
    """Tell whether `rows` has named columns, as `table_of` needs."""
    is_mapping = isinstance(rows, Mapping) and not sp.issparse(rows)
    return hasattr(rows, "columns") or is_mapping or _is_records(rows)


def table_of(frame: Any) -> Table:
    """Return a data frame, a dict of columns, or one or more rows as dicts, as a table."""
    if isinstance(frame, Mapping) and not any(map(_is_column, frame.values())):
        frame = [frame]
    if _is_records(frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        frame = {key: [row.get(key) for row in frame] for key in keys}
    labels = list(frame if isinstance(frame, Mapping) else _column_names(frame))
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The table has several columns named {twice!r}.")
    cells = [frame[label] for label in labels]
    if not all(map(_is_column, cells)) or len(set(map(len, cells))) != 1:
        raise InputError("The table needs one or more columns, all of one length.")
    columns = tuple(map(ArrowSeries.of, cells))
    return Table("The table", names, columns, np.arange(len(columns[0])), unit="row")


def _is_records(rows: Any) -> bool:
    is_list = isinstance(rows, list | tuple) and len(rows) > 0
    return is_list and all(isinstance(row, Mapping) for row in rows)


def _column_names(frame: Any) -> Any:
    return frame.column_names if isinstance(frame, pa.Table) else frame.columns


def _is_column(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes)


def _decoded(chunk: Any) -> Any:
    pool = chunk.dictionary
    if pa.types.is_string_view(pool.type):  # as polars has them; Arrow cannot take from these
        pool = pool.cast(pa.large_string())
    return pool.take(chunk.indices)


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    is_nan = isinstance(cell, float | np.floating) and np.isnan(cell)
    return "" if cell is None or is_nan else str(cell).strip()
