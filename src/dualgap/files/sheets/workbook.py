"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from dualgap.core.errors import DualgapError, InputError, import_extra
from dualgap.files.sheets.sheet import Row, Sheet
from dualgap.tables.cells import name_key, quoted


def read_workbook(path: Path, name: str | None) -> Sheet:
    """Return the sheet `name`, or else the first visible one that has several columns."""
    content = path.read_bytes()
    with _readable(path):
        sheets = _sheets(content, stored_values=False)
        sheet = _choose(path, sheets, name)
    note = f"The sheet {quoted(sheet.title)} was read"
    note += "; --sheet chooses another." if len(sheets) > 1 and name is None else "."
    return Sheet(str(path), _rows(path, content, sheet), None, (note,))


def _sheets(content: bytes, stored_values: bool) -> dict[str, Any]:
    """Return the sheets by name. openpyxl gives either the formulas or their stored values."""
    openpyxl = import_extra("openpyxl", "xlsx")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=stored_values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write a wrong size
    return {sheet.title: sheet for sheet in book.worksheets}


def _choose(path: Path, sheets: dict[str, Any], name: str | None) -> Any:
    if name is None:
        visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
        tables = (s for s in visible if any(len(row) > 1 for row in islice(s.values, 100)))
        return next(tables, (visible or [*sheets.values()])[0])
    spellings = {name_key(title): sheet for title, sheet in sheets.items()}
    if (sheet := sheets.get(name, spellings.get(name_key(name)))) is None:
        titles = ", ".join(map(quoted, sheets))
        raise InputError(f"{path} has no sheet {quoted(name)}. Its sheets are {titles}.")
    return sheet


def _rows(path: Path, content: bytes, sheet: Any) -> Iterator[Row]:
    calculated = _calculated_rows(content, sheet.title)  # read only once there is a formula
    with _readable(path):
        for number, row in enumerate(sheet.iter_rows(), 1):
            values = [cell.value for cell in row]
            if formulas := [k for k, cell in enumerate(row) if cell.data_type == "f"]:
                values = next(found for k, found in calculated if k == number)
                if stale := [row[k].coordinate for k in formulas if values[k] is None]:
                    raise InputError(
                        f"{path}, cell {stale[0]}: this formula has no stored value. Open the "
                        "workbook in a spreadsheet program, recalculate it and save it."
                    )
            yield number, [_cell_text(value) for value in values] or [""]


def _calculated_rows(content: bytes, title: str) -> Iterator[tuple[int, list[Any]]]:
    """Yield the numbered rows, with None where a formula has no value of its own."""
    formulas = _sheets(content, stored_values=False)[title].iter_rows()
    stored = _sheets(content, stored_values=True)[title].iter_rows()
    # XlsxWriter stores 0 for each formula, and asks for a calculation on loading.
    settings = zipfile.ZipFile(io.BytesIO(content)).read("xl/workbook.xml")
    zero_is_stale = b'fullCalcOnLoad="1"' in settings

    def value(formula: Any, cell: Any) -> Any:
        if cell.data_type == "str":  # the result is empty text
            return ""
        stale = zero_is_stale and formula.data_type == "f" and cell.value == 0
        return None if stale else cell.value

    for number, rows in enumerate(zip(formulas, stored, strict=True), 1):
        yield number, list(map(value, *rows))


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except DualgapError:
        raise
    except Exception as error:  # openpyxl passes on those of the ZIP and XML readers
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error


def _cell_text(cell: Any) -> str:
    text = "" if cell is None else str(cell)
    # Unlike the text 1.234, the number cannot mean a thousand, and 1.2340 shows that.
    return f"{text}0" if isinstance(cell, float) and re.fullmatch(r"-?\d+\.\d{3}", text) else text
