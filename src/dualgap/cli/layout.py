"""Text in columns, for the reports."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from dualgap.cli.terminal import printable

_MAX_LISTED = 20


def grid(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` in indented columns: the first flush left, the others flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [row[0] + pads[0], *map(str.__add__, pads[1:], row[1:])]
        lines.append("  " + "   ".join(cells).rstrip())
    return "\n".join(lines)


def labelled(fields: Sequence[tuple[str, str]]) -> str:
    """Return each text that is not empty, wrapped beside its label."""
    return "\n".join(
        textwrap.fill(
            printable(text),
            100,
            initial_indent=f"{label:<12}",
            subsequent_indent=" " * 12,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in fields
        if text
    )


def listed(items: Sequence[str]) -> str:
    """Return the first `items`, and how many more there are."""
    more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(shortened(item, 80) for item in items[:_MAX_LISTED]) + more


def shortened(text: str, length: int) -> str:
    """Return at most `length` characters."""
    return text if len(text) <= length else text[: length - 3] + "..."
