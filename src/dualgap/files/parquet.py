"""Parquet files, through DuckDB."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from dualgap.core.errors import InputError
from dualgap.tables.table import BATCH_CELLS, Table, as_cells

_OFFLINE: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_QUERY = "SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM read_parquet($1, hive_partitioning = false)"


def read_parquet(path: Path) -> Iterator[Table]:
    """Yield the rows of `path` in batches."""
    path.open("rb").close()  # for the usual error if there is no such file
    try:
        with duckdb.connect(config=_OFFLINE) as database:
            database.execute("SET enable_progress_bar = false")
            result = database.execute(_QUERY, [glob.escape(str(path.absolute()))])
            names, count = tuple(column[0] for column in result.description), 0
            while rows := result.fetchmany(BATCH_CELLS // len(names) + 1):
                numbers = count + 1 + np.arange(len(rows))
                yield Table(str(path), names, as_cells(rows), numbers, unit="row")
                count += len(rows)
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as Parquet: {cause}.") from error
    if not count:
        raise InputError(f"{path} has no rows of data.")
