"""Any file of rows, as batches of a `Table`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from dualgap.core.errors import InputError
from dualgap.files.arff import looks_like_arff, read_arff
from dualgap.files.libsvm import data as libsvm
from dualgap.files.sheets.delimited import read_delimited
from dualgap.files.sheets.workbook import read_workbook
from dualgap.files.text import read_lines
from dualgap.tables.dataset import Dataset, Roles, prepare
from dualgap.tables.table import Table


@dataclass(frozen=True)
class Format:
    """What the user says about a file. None leaves a matter to the file itself."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    has_header: bool | None = None
    sheet: str | None = None
    date_order: str | None = None
    names: tuple[str, ...] = ()  # some that the header should hold
    keeps_empty_rows: bool = False  # those inside the data; a blank line is never a row


def is_parquet(path: Path) -> bool:
    """Tell whether `path` names a Parquet file, or a folder."""
    return path.suffix.lower() in (".parquet", ".pq") or path.is_dir()


def read_dataset(path: Path, told: Format, roles: Roles) -> Dataset:
    """Return the rows of `path` to train on."""
    data = prepare(read_table(path, told), roles)
    if is_parquet(path):
        from dualgap.files.parquet import release_memory

        release_memory()
    return data


def read_table(path: Path, told: Format) -> Table:
    """Return all the rows of `path`."""
    return Table.join(list(read_batches(path, told)))


def read_batches(path: Path, told: Format) -> Iterator[Table]:
    """Yield the rows of `path` in order, in one or more batches of bounded size."""
    return (replace(table, date_order=told.date_order) for table in _batches(path, told))


def _batches(path: Path, told: Format) -> Iterator[Table]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods"):
        raise InputError(f"{path}: this kind of workbook cannot be read; save it as xlsx or CSV.")
    is_workbook = suffix in (".xlsx", ".xlsm")
    if told.sheet is not None and not is_workbook:
        raise InputError(f"{path} is not a workbook, so --sheet does not apply.")
    if is_parquet(path):
        from dualgap.files.parquet import read_parquet

        return read_parquet(path, told.decimal)
    if is_workbook:
        sheet = read_workbook(path, told.sheet)
    else:
        lines = read_lines(path, told.encoding)
        head = list(islice(lines, 100))
        if told.separator is None and looks_like_arff(head):
            return read_arff(str(path), chain(head, lines))
        if told.separator is None and libsvm.looks_like_libsvm(head):
            return libsvm.read_batches(str(path), chain(head, lines), labelled=False)
        sheet = read_delimited(str(path), head, lines, told.separator, told.names)
    return sheet.batches(told.names, told.has_header, told.decimal, told.keeps_empty_rows)
