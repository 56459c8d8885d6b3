"""From rows of cells to batches of a `Table`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dualgap.core.errors import InputError
from dualgap.files.sheets.layout import Layout, find_layout, is_totals
from dualgap.tables.cells import decimal_mark, readings
from dualgap.tables.series import TextSeries
from dualgap.tables.table import BATCH_CELLS, Table, distinct_names

_SAMPLE_ROWS = 2000

Row = tuple[int, Sequence[str]]
"""A row's number in its file, and its cells. A blank line has none."""


@dataclass(frozen=True)
class Sheet:
    """The `rows` of the file `source`. A workbook has no `separator`, and its rows end anywhere."""

    source: str
    rows: Iterator[Row]
    separator: str | None
    notes: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        """What the rows' numbers count."""
        return "line" if self.separator else "row"

    def batches(
        self,
        expected: Collection[str],
        has_header: bool | None,
        decimal: str | None,
        keeps_empty_rows: bool,
    ) -> Iterator[Table]:
        """Yield the table in this sheet. Its header should hold the `expected` names."""
        empty: list[int] = []
        head = self._take(empty)
        sample = [[cell.strip() for cell in row] for _, row in head[:_SAMPLE_ROWS]]
        if sample and not self.separator:
            width = max(map(len, sample))
            sample = [row + [""] * (width - len(row)) for row in sample]
        if not sample or (layout := find_layout(sample, expected, has_header)).start == len(sample):
            raise InputError(f"{self.source} has no rows of data.")
        names = self._names(sample, layout)
        decimal = decimal or self._decimal(sample[layout.start :])
        top = layout.start if layout.header is None else layout.header
        left_out = [(k, "a title") for k, _ in head[:top]]
        left_out += [(k, "units") for k, _ in head[top + 1 : layout.start]]
        batch, width, notes = head[layout.start :], len(names), self.notes
        # Empty rows above the header are no data. Nor are those below a title, if there is none.
        last = head[layout.start - 1][0] if layout.start else 0
        last = batch[0][0] if layout.header is None and layout.start else last
        kept: list[int] = []
        while batch:
            following = self._take(empty)
            if not following and is_totals(batch[-1][1], [row for _, row in batch[:-1]]):
                left_out.append((batch.pop()[0], "a row of totals"))
            inside = [k for k in empty if keeps_empty_rows and last < k < batch[-1][0]]
            last, kept = batch[-1][0], kept + inside
            empty[:] = [k for k in empty if k > last]
            batch = sorted([*batch, *((k, ("",) * width) for k in inside)])
            cells = [row if len(row) == width else self._fit(k, row, width) for k, row in batch]
            notes += tuple(f"{self.unit.title()} {k} is left out as {s}." for k, s in left_out)
            if kept and not following:
                notes += (
                    f"Rows whose cells are all empty, each kept in its place: {len(kept):,}. "
                    f"The first is {self.unit} {kept[0]}.",
                )
            yield Table(
                self.source,
                names,
                TextSeries.of_rows(cells),
                np.array([k for k, _ in batch]),
                has_header=layout.header is not None,
                decimal=decimal,
                notes=notes,
                unit=self.unit,
            )
            batch, left_out, notes = following, [], ()

    def _take(self, empty: list[int]) -> list[Row]:
        """Return the next batch of rows that hold something. Add the others' numbers to `empty`."""
        rows: list[Row] = []
        size = 0
        for number, row in self.rows:
            if "".join(row).strip():
                rows.append((number, tuple(row)))  # the garbage collector passes over such tuples
                size += len(row)
                if size >= BATCH_CELLS and len(rows) >= 100:
                    break
            elif row:
                empty.append(number)
        return rows

    def _decimal(self, rows: list[list[str]]) -> str | None:
        """Return the decimal mark that the numbers show, or else the usual one if that is safe."""
        cells = dict.fromkeys(cell for row in rows for cell in row)
        if mark := decimal_mark(cells):
            return mark
        commas = self.separator != "," and any("," in cell and readings(cell) for cell in cells)
        return None if self.separator == ";" or commas else "."

    def _names(self, rows: list[list[str]], layout: Layout) -> tuple[str, ...]:
        """Return a distinct name for each column, but for empty, nameless ones at the right."""
        data = rows[layout.start :]
        header = [""] * layout.width if layout.header is None else rows[layout.header]
        row_names = len({row[0] for row in data}) == len(data) and any(row[-1] for row in data)
        if len(header) == layout.width - 1 and self.separator in ("\t", " ") and row_names:
            header = ["", *header]  # as R writes tables
        width = len(header)
        if layout.header is not None:
            while width > 1 and not any(any(row[width - 1 : width]) for row in [header, *data]):
                width -= 1
        return distinct_names(header[:width])

    def _fit(self, number: int, row: Sequence[str], width: int) -> Sequence[str]:
        """Return a row with `width` cells, if only empty ones need to come or go."""
        if not self.separator and len(row) < width:
            return [*row, *[""] * (width - len(row))]
        filled = [cell for cell in row if cell.strip()]
        if self.separator == "\t" and len(filled) == width:  # columns lined up with runs of tabs
            return filled
        if len(row) > width and not "".join(row[width:]).strip():
            return row[:width]
        fault = f"{self.source}, {self.unit} {number}: expected {width} cells, not {len(row)}."
        if self.separator:
            fault += f" The separator was taken to be {self.separator!r}; --separator sets it."
        raise InputError(fault)
