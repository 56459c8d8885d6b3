"""Any file of rows, as batches of a `Table`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from dualgap.core.errors import InputError
from dualgap.files import sheets
from dualgap.files.layout import Layout, find_layout
from dualgap.files.libsvm import data as libsvm
from dualgap.files.sheets import Sheet
from dualgap.files.text import read_lines
from dualgap.tables.cells import decimal_mark, name_key, readings
from dualgap.tables.table import TEXT, Table

BATCH_CELLS = 2**18

_TOTAL = re.compile(r"(grand )?totals?:?|sum(me|ma)?:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Format:
    """What the user says about a file. None leaves a matter to the file itself."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    has_header: bool | None = None
    names: tuple[str, ...] = ()  # some that the header should hold


def read_table(path: Path, told: Format) -> Table:
    """Return all the rows of `path`."""
    return Table.join(list(read_batches(path, told)))


def read_batches(path: Path, told: Format) -> Iterator[Table]:
    """Yield the rows of `path` in order, in one or more batches of bounded size."""
    source, suffix = str(path), path.suffix.lower()
    if suffix in (".xls", ".ods"):
        raise InputError(f"{path}: this kind of workbook cannot be read; save it as xlsx or CSV.")
    if suffix in (".parquet", ".pq"):
        return _batches(source, sheets.parquet_rows(path), told, "parquet")
    if suffix in (".xlsx", ".xlsm"):
        return _batches(source, sheets.workbook_rows(path), told, "workbook")
    lines = read_lines(path, told.encoding)
    head = list(islice(lines, 100))
    if told.separator is None and libsvm.looks_like_libsvm(head):
        return libsvm.read_batches(source, chain(head, lines), labelled=False)
    # A file of one column has no separator to detect.
    alone = len(told.names) == 1 and [*map(name_key, head[:1])] == [name_key(told.names[0])]
    separator, rows = sheets.delimited_rows(
        source, head, lines, told.separator or ("|" if alone else None)
    )
    return _batches(source, rows, told, separator)


def _batches(source: str, sheet: Sheet, told: Format, kind: str) -> Iterator[Table]:
    """Yield the table in `sheet`, which is "parquet", a "workbook", or text with that separator."""
    unit = "line" if len(kind) == 1 else "row"
    if kind != "parquet":
        sheet = (row for row in sheet if "".join(row[1]).strip())
    head = _take(sheet)
    if not head:
        raise InputError(f"{source} has no rows of data.")
    rows = [[cell.strip() for cell in row] for _, row in head]
    if kind == "workbook":
        width = max(map(len, rows))
        rows = [row + [""] * (width - len(row)) for row in rows]
    if kind == "parquet":
        layout = Layout(len(rows[0]), 0, 1)
    else:
        layout = find_layout(rows, told.names, told.has_header)
    if layout.start == len(rows):
        raise InputError(f"{source} has no rows of data.")

    names = _names(rows, layout, kind)
    decimal = "." if kind == "parquet" else told.decimal or _decimal(rows[layout.start :], kind)
    top = layout.start if layout.header is None else layout.header
    notes = [f"{unit.title()} {k} is left out as a title." for k, _ in head[:top]]
    notes += [f"{unit.title()} {k} is left out as units." for k, _ in head[top + 1 : layout.start]]
    batch = head[layout.start :]
    while batch:
        following = _take(sheet)
        if not following and kind != "parquet" and _ends_in_totals(batch):
            notes.append(f"{unit.title()} {batch.pop()[0]} is left out as a row of totals.")
        cells = [
            row if len(row) == len(names) else _fit(row, len(names), kind, f"{source}, {unit} {k}")
            for k, row in batch
        ]
        yield Table(
            source,
            names,
            np.strings.strip(np.array(cells, TEXT)),
            np.array([k for k, _ in batch]),
            has_header=layout.header is not None,
            decimal=decimal,
            notes=tuple(notes),
            unit=unit,
        )
        batch, notes = following, []


def _decimal(rows: list[list[str]], separator: str) -> str | None:
    """Return the decimal mark that the numbers show, or else the usual one if that is safe."""
    cells = {cell for row in rows[:2000] for cell in row}
    commas = separator != "," and any("," in cell and readings(cell) for cell in cells)
    return decimal_mark(cells) or (None if separator == ";" or commas else ".")


def _take(sheet: Sheet) -> list[tuple[int, tuple[str, ...]]]:
    rows, size = [], 0
    for number, row in sheet:
        rows.append((number, tuple(row)))  # the garbage collector passes over tuples of text
        size += len(row)
        if size >= BATCH_CELLS and len(rows) >= 100:
            break
    return rows


def _names(rows: list[list[str]], layout: Layout, kind: str) -> tuple[str, ...]:
    """Return a distinct name for each column, but for empty ones at the right that have none."""
    data = rows[layout.start :]
    header = [""] * layout.width if layout.header is None else rows[layout.header]
    row_names = len({row[0] for row in data}) == len(data) and any(row[-1] for row in data)
    if len(header) == layout.width - 1 and kind in "\t " and row_names:  # as R writes tables
        header = ["", *header]
    width = len(header)
    if layout.header is not None:
        while width > 1 and not any(any(row[width - 1 : width]) for row in [header, *data]):
            width -= 1
    names: dict[str, None] = {}
    for k, name in enumerate(header[:width], 1):
        name = name or f"column {k}"
        while name in names:
            name = f"{name} (column {k})"
        names[name] = None
    return tuple(names)


def _fit(row: Sequence[str], width: int, kind: str, place: str) -> Sequence[str]:
    """Return a row with `width` cells, if only empty ones need to come or go."""
    if kind == "workbook" and len(row) < width:
        return [*row, *[""] * (width - len(row))]
    filled = [cell for cell in row if cell.strip()]
    if kind == "\t" and len(filled) == width:  # columns that are lined up with runs of tabs
        return filled
    if len(row) > width and not "".join(row[width:]).strip():
        return row[:width]
    raise InputError(
        f"{place}: expected {width} cells, not {len(row)}."
        + (f" The separator was taken to be {kind!r}; --separator sets it." * (len(kind) == 1))
    )


def _ends_in_totals(batch: list[tuple[int, tuple[str, ...]]]) -> bool:
    last = batch[-1][1]
    k, word = next(((k, cell.strip()) for k, cell in enumerate(last) if cell.strip()), (0, ""))
    is_category = any(row[k : k + 1] == last[k : k + 1] for _, row in batch[:-1])
    return len(batch) > 1 and bool(_TOTAL.fullmatch(word)) and not is_category
