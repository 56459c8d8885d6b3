"""Text whose cells stand between separators. CleverCSV finds the separator."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from dualgap.core.errors import InputError
from dualgap.files.sheets.sheet import Row, Sheet
from dualgap.tables.cells import name_key

MAX_CELL_LENGTH = 2**24

_SAMPLE_LENGTH = 2**17
_SEPARATORS = ",;\t|"


def read_delimited(
    source: str,
    head: list[str],
    rest: Iterator[str],
    separator: str | None,
    expected: Sequence[str],
) -> Sheet:
    """Return the rows of the text that starts with the lines `head`, and `expected` names."""
    from clevercsv import Sniffer  # it takes a fifth of a second to load

    sample = "".join(line for line in head if line.strip())[:_SAMPLE_LENGTH].replace("\0", "")
    candidates = [separator] if separator else _candidates(sample, expected)
    found = Sniffer().sniff(sample, delimiters=candidates)
    separator = (found and found.delimiter) or candidates[0]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    standard: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True, "strict": True}
    dialect: dict[str, Any]
    if separator == "\t" and found and found.quotechar != '"' and '"' in sample:
        dialect = standard | {"quoting": csv.QUOTE_NONE}  # they are ordinary characters
    else:
        dialect = _quoting(_tidied(io.StringIO(sample), separator), standard)
    text = ""  # the last line read, which tells a blank line from one that holds ""

    def lines() -> Iterator[str]:
        nonlocal text
        for line in _tidied(chain(head, rest), separator):
            yield (text := line)

    def rows() -> Iterator[Row]:
        line, reader = 1, csv.reader(lines(), **dialect)
        try:
            for row in reader:
                yield line, row if len(row) > 1 or text.strip() else ()
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{source}, line {line}: a quote is not closed, or text follows it ({error})."
            ) from error

    return Sheet(source, rows(), separator)


def _tidied(lines: Iterator[str], separator: str) -> Iterator[str]:
    return (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == " " else lines


def _quoting(sample: Iterator[str], standard: dict[str, Any]) -> dict[str, Any]:
    """Return the `standard` dialect of RFC 4180, unless another gives fewer uneven rows.

    So backslashes and single quotes are ordinary characters wherever they can be.
    """
    lines, separator = list(sample), standard["delimiter"]
    dialects = [standard, standard | {"escapechar": "\\"}]
    if separator != "\t":
        single = [dialect | {"quotechar": "'"} for dialect in dialects]
        first = next((line.strip() for line in lines if separator in line), "")
        quotes_names = first[:1] == first[-1:] == "'" and f"'{separator}'" in first
        dialects = single + dialects if quotes_names else dialects + single

    def uneven_rows(dialect: dict[str, Any]) -> float:
        widths: Counter[int] = Counter()
        try:
            widths.update(map(len, csv.reader(lines, **dialect)))
        except csv.Error as error:
            if "end of data" not in str(error):  # the sample may end inside a cell
                return math.inf
        return widths.total() - max(widths.values(), default=0)

    return min(dialects, key=uneven_rows)


def _candidates(sample: str, expected: Sequence[str]) -> list[str]:
    """Return the separators that set an `expected` name apart: prose has more spaces and commas."""
    keys, lines = set(map(name_key, expected)), sample.splitlines()
    if len(keys) == 1 and set(map(name_key, lines[:1])) == keys:
        return ["|"]  # one column, which may well hold commas

    def sets_apart(separator: str) -> bool:
        cells = (cell.strip("\"' ") for line in lines for cell in line.split(separator))
        return not keys.isdisjoint(map(name_key, cells))

    return [*filter(sets_apart, _SEPARATORS)] or [*_SEPARATORS, " "]
