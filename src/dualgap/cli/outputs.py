"""Where the columns of `dualgap predict` go: CSV, a terminal or Parquet."""

import csv
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from dualgap.cli.terminal import printable
from dualgap.files.atomic import atomic_write
from dualgap.files.reader import is_parquet
from dualgap.tables.cells import quoted, readings
from dualgap.tables.series import Series, TextSeries

Results = Mapping[str, Series | np.ndarray]
"""Columns by name: those that are carried over, and arrays of numbers or of labels."""

_FORMULA = re.compile(r"[\s\0]*(=|[-+@][-+]*[^-+])")


class CsvOutput:
    """CSV in which no text runs: neither as a spreadsheet's formula, nor as a terminal's codes."""

    def __init__(self, stream: IO[str], terminal: bool) -> None:
        self.writer = csv.writer(stream, lineterminator="\n")
        self.terminal, self.started = terminal, False
        self.guarded, self.example = 0, ""

    def write(self, results: Results) -> None:
        """Add rows."""
        if not self.started:
            self.writer.writerow(self._safe(list(results)))
            self.started = True
        self.writer.writerows(zip(*map(self._cells, results.values()), strict=True))

    def notes(self) -> list[str]:
        """Return what the user should know about the file."""
        note = (
            f"Cells written with ' before them, lest a spreadsheet run them: {self.guarded:,}, "
            f"such as {quoted(self.example)}. -o FILE.parquet writes every value unchanged."
        )
        return [note] if self.guarded else []

    def _cells(self, column: Series | np.ndarray) -> list[Any]:
        if isinstance(column, Series):
            return self._safe(column.texts())
        return self._safe(column.tolist()) if column.dtype == object else column.tolist()

    def _safe(self, cells: list[str]) -> list[str]:
        if self.terminal:
            return list(map(printable, cells))
        formulas = {cell for cell in set(cells) if _FORMULA.match(cell) and not readings(cell)}
        if formulas:
            self.guarded += sum(cell in formulas for cell in cells)
            self.example = self.example or min(formulas)
        return [f"'{cell}" if cell in formulas else cell for cell in cells]


class ParquetOutput:
    """Parquet, in which a column from a Parquet file keeps its type."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.writer: Any = None

    def write(self, results: Results) -> None:
        """Add rows."""
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        def cells(column: Series | np.ndarray) -> Any:
            if isinstance(column, TextSeries):
                return column.texts()
            return column.values if isinstance(column, Series) else column

        table = pa.table({name: cells(column) for name, column in results.items()})
        self.writer = self.writer or ParquetWriter(self.stream, table.schema)
        self.writer.write_table(table)

    def notes(self) -> list[str]:
        """Return what the user should know about the file."""
        return []

    def close(self) -> None:
        """Write the file's footer."""
        if self.writer:
            self.writer.close()


Output = CsvOutput | ParquetOutput


@contextmanager
def open_output(path: Path | None) -> Iterator[Output]:
    """Yield the output that the name of `path` asks for. None is standard output."""
    if path and is_parquet(path):
        with atomic_write(path, "wb") as stream, closing(ParquetOutput(stream)) as output:
            yield output
    else:
        with atomic_write(path) as stream:
            yield CsvOutput(stream, path is None and sys.stdout.isatty())
