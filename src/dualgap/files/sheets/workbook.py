"""Excel workbooks."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from dualgap.core.errors import InputError, import_extra
from dualgap.files.sheets.sheet import Row, Sheet


def read_workbook(path: Path) -> Sheet:
    """Return the first sheet that has several columns, with its formulas' last values."""
    return Sheet(str(path), _rows(path), None)


def _rows(path: Path) -> Iterator[Row]:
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
