"""The rows of delimited text, a workbook or a Parquet file, as numbered lists of text."""

import csv
import glob
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dualgap.core.errors import InputError, import_extra

MAX_CELL_LENGTH = 2**24

Sheet = Iterator[tuple[int, list[str]]]


def delimited_rows(
    source: str, head: list[str], rest: Iterator[str], separator: str | None
) -> tuple[str, Sheet]:
    """Return the separator of the text that starts with the lines `head`, and its rows."""
    from clevercsv import Sniffer

    sample = "".join(line[:2000].rstrip("\n") + "\n" for line in head if line.strip())
    sample = sample.replace("\0", "")
    found = Sniffer().sniff(sample, delimiters=[separator] if separator else [*",;\t| "])
    separator = separator or (found and found.delimiter) or ","
    # Quotes may first appear past the sample, unless it shows them to be ordinary characters.
    literal = found is not None and not found.quotechar and '"' in sample and separator == "\t"
    lines: Iterator[str] = chain(head, rest)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar="'" if found and found.quotechar == "'" else '"',
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        escapechar="\\" if found and found.escapechar == "\\" else None,
        skipinitialspace=True,
        strict=True,
    )

    def rows() -> Sheet:
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{source}, line {line}: a quote is not closed, or text follows it ({error})."
            ) from error

    return separator, rows()


def workbook_rows(path: Path) -> Sheet:
    """Yield the rows of a workbook's first sheet of several columns, with formulas' last values."""
    openpyxl = import_extra("openpyxl", "xlsx")
    stream = io.BytesIO(path.read_bytes())
    try:
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs write a wrong size
        tables = (s for s in sheets if any(len(row) > 1 for row in islice(s.values, 100)))
        for number, row in enumerate(next(tables, sheets[0]).values, 1):
            yield number, [_cell_text(cell) for cell in row]
    except Exception as error:  # openpyxl passes on those of the ZIP and XML readers
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error


def _cell_text(cell: Any) -> str:
    text = "" if cell is None else str(cell)
    # Unlike the text 1.234, the number cannot mean a thousand, and 1.2340 shows that.
    return f"{text}0" if isinstance(cell, float) and re.fullmatch(r"-?\d+\.\d{3}", text) else text


def parquet_rows(path: Path) -> Sheet:
    """Yield a Parquet file's names as row 0, and then its rows."""
    import duckdb

    path.open("rb").close()  # for the usual error if there is no such file
    offline: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    query = (
        "SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM read_parquet($1, hive_partitioning = false)"
    )
    try:
        with duckdb.connect(config=offline) as database:
            database.execute("SET enable_progress_bar = false")
            result = database.execute(query, [glob.escape(str(path.absolute()))])
            yield 0, [column[0] for column in result.description]
            rows = chain.from_iterable(iter(lambda: result.fetchmany(2048), []))
            yield from enumerate(map(list, rows), 1)
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as Parquet: {cause}.") from error
