"""Text whose cells stand between separators. CleverCSV finds the dialect."""

import csv
from collections.abc import Iterator
from itertools import chain

from dualgap.core.errors import InputError
from dualgap.files.sheets.sheet import Row, Sheet

MAX_CELL_LENGTH = 2**24


def read_delimited(
    source: str, head: list[str], rest: Iterator[str], separator: str | None
) -> Sheet:
    """Return the rows of the text that starts with the lines `head`."""
    from clevercsv import Sniffer  # it takes a fifth of a second to load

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
