"""Text whose cells stand between separators. CleverCSV finds the dialect."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain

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
    quote = found.quotechar if found else '"'
    # Quotes may first appear past the sample. Between tabs, they may be ordinary characters.
    literal = separator == "\t" and quote != '"' and '"' in sample
    lines: Iterator[str] = chain(head, rest)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar="'" if quote == "'" and separator != "\t" else '"',
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        escapechar="\\" if found and found.escapechar == "\\" else None,
        skipinitialspace=True,
        strict=True,
    )

    def rows() -> Iterator[Row]:
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{source}, line {line}: a quote is not closed, or text follows it ({error})."
            ) from error

    return Sheet(source, rows(), separator)


def _candidates(sample: str, expected: Sequence[str]) -> list[str]:
    """Return the separators that set an `expected` name apart: prose has more spaces and commas."""
    keys, lines = set(map(name_key, expected)), sample.splitlines()
    if len(keys) == 1 and set(map(name_key, lines[:1])) == keys:
        return ["|"]  # one column, which may well hold commas

    def sets_apart(separator: str) -> bool:
        cells = (cell.strip("\"' ") for line in lines for cell in line.split(separator))
        return not keys.isdisjoint(map(name_key, cells))

    return [*filter(sets_apart, _SEPARATORS)] or [*_SEPARATORS, " "]
