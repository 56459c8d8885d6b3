"""Parquet files, and folders of them, through Arrow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from dualgap.core.errors import InputError
from dualgap.tables.arrow import ArrowSeries
from dualgap.tables.table import BATCH_CELLS, Table, distinct_names


def read_parquet(path: Path, decimal: str | None) -> Iterator[Table]:
    """Yield the rows of a file, or of a folder's parts in the order of their names, in batches."""
    count = 0
    with _readable(path):
        dataset = _open(path)
        size = max(4 * BATCH_CELLS // len(dataset.schema), 1)
        for batch in dataset.to_batches(batch_size=size, batch_readahead=2, fragment_readahead=1):
            if len(batch):
                columns = tuple(ArrowSeries(pa.chunked_array([cells])) for cells in batch.columns)
                names, rows = distinct_names(batch.schema.names), count + 1 + np.arange(len(batch))
                yield Table(str(path), names, columns, rows, decimal=decimal or ".", unit="row")
                count += len(batch)
    if not count:
        raise InputError(f"{path} has no rows of data.")


def _open(path: Path) -> Any:
    """Return the dataset in `path`. A subfolder such as `site=north` stands for a column."""
    if not path.is_dir():
        path.open("rb").close()  # for the usual error if there is no such file
        return ds.dataset(path.absolute(), format="parquet")
    parts = sorted(_parts(path.absolute()), key=_by_numbers)
    if not parts:
        raise InputError(f"{path} is a folder with no Parquet files in it.")
    options = {"partitioning": "hive", "partition_base_dir": path.absolute().as_posix()}
    dataset = ds.dataset(parts, format="parquet", **options)
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    for part, schema in zip(parts, schemas, strict=True):
        if odd := set(schema.names) ^ set(schemas[0].names):
            raise InputError(f"Only one of {parts[0]} and {part} has the column {min(odd)!r}.")
    schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    return ds.dataset(parts, schema, format="parquet", **options)


def _parts(folder: Path) -> Iterator[str]:
    """Yield the files of data. The names of Spark's and Dask's others start with _ or a dot."""
    for entry in folder.iterdir():
        if not entry.name.startswith(("_", ".")):
            yield from _parts(entry) if entry.is_dir() else [entry.as_posix()]


def _by_numbers(name: str) -> list[Any]:
    """Sort part.2 before part.10."""
    return [int(piece) if k % 2 else piece for k, piece in enumerate(re.split(r"(\d+)", name))]


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "filename", None):
            raise
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise InputError(f"{path} cannot be read as Parquet: {cause}.") from error
