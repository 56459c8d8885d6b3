"""Parquet files, and folders of them, through Arrow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from dualgap.core.errors import InputError
from dualgap.tables.arrow import ArrowSeries
from dualgap.tables.table import BATCH_CELLS, Table, distinct_names

PART_CELLS = 2**21


@dataclass(frozen=True)
class Part:
    """Row groups of the table in `path`, which any process can read. `start` rows come before."""

    path: Path
    schema: Any
    row_groups: tuple[Any, ...]
    start: int
    rows: int

    def batches(self, decimal: str | None) -> Iterator[Table]:
        """Yield the rows in batches of bounded size."""
        names, count = distinct_names(self.schema.names), self.start
        size = max(4 * BATCH_CELLS // len(names), 1)
        with _readable(self.path):
            for group in self.row_groups:
                for batch in filter(len, group.to_batches(self.schema, batch_size=size)):
                    columns = tuple(ArrowSeries(pa.chunked_array([c])) for c in batch.columns)
                    rows = count + 1 + np.arange(len(batch))
                    yield Table(
                        str(self.path), names, columns, rows, decimal=decimal or ".", unit="row"
                    )
                    count += len(batch)


def read_parquet(path: Path, decimal: str | None) -> Iterator[Table]:
    """Yield the rows of a file, or of a folder's files in the order of their names, in batches."""
    return (batch for part in split_parquet(path) for batch in part.batches(decimal))


def split_parquet(path: Path) -> list[Part]:
    """Return the table in order, as parts of at least `PART_CELLS` but for the last."""
    parts: list[Part] = []
    groups, start, rows = [], 0, 0
    with _readable(path):
        dataset = _open(path)
        for group in (g for file in dataset.get_fragments() for g in file.split_by_row_group()):
            groups.append(group)
            rows += group.row_groups[0].num_rows
            if rows * len(dataset.schema) >= PART_CELLS:
                parts.append(Part(path, dataset.schema, tuple(groups), start, rows))
                groups, start, rows = [], start + rows, 0
    if rows:
        parts.append(Part(path, dataset.schema, tuple(groups), start, rows))
    if not parts:
        raise InputError(f"{path} has no rows of data.")
    return parts


def release_memory() -> None:
    """Give back the memory of tables that are gone, which Arrow would keep for later ones."""
    pa.default_memory_pool().release_unused()


def _open(path: Path) -> Any:
    """Return the dataset in `path`. A subfolder such as `site=north` stands for a column."""
    if not path.is_dir():
        path.open("rb").close()  # for the usual error if there is no such file
        return ds.dataset(path.absolute(), format="parquet")
    files = sorted(_files(path.absolute()), key=_by_numbers)
    if not files:
        raise InputError(f"{path} is a folder with no Parquet files in it.")
    options = {"partitioning": "hive", "partition_base_dir": path.absolute().as_posix()}
    dataset = ds.dataset(files, format="parquet", **options)
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    for file, schema in zip(files, schemas, strict=True):
        if odd := set(schema.names) ^ set(schemas[0].names):
            raise InputError(f"Only one of {files[0]} and {file} has the column {min(odd)!r}.")
    schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    return ds.dataset(files, schema, format="parquet", **options)


def _files(folder: Path) -> Iterator[str]:
    """Yield the files of data. The names of Spark's and Dask's others start with _ or a dot."""
    for entry in folder.iterdir():
        if not entry.name.startswith(("_", ".")):
            yield from _files(entry) if entry.is_dir() else [entry.as_posix()]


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
