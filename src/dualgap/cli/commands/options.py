"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise BadParameter(f"{name!r} is not an encoding, such as cp1252 or utf-16.") from None
    return name


def _one_character(text: str | None) -> str | None:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text) != 1 or text in "\"'\\\r\n"):
        raise BadParameter("give one character, or 'tab' or 'space'.")
    return text


def _lower_case(words: list[str] | None) -> list[str]:
    return sorted({word.strip().lower() for word in words or ()})


File = Annotated[
    Path,
    Argument(metavar="FILE", help="CSV, TSV, xlsx, ARFF, LIBSVM text, or Parquet; - is stdin."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]
Encoding = Annotated[
    str, Option(metavar="NAME", callback=_text_encoding, help="The file's text encoding.")
]
Separator = Annotated[
    str | None,
    Option(metavar="CHAR", callback=_one_character, help="The separator of cells, if misjudged."),
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark, if it is in doubt.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether there is a header, if misjudged.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet; by default, the first table.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option(help="The order of day, month and year, if it is in doubt."),
]
FirstIndex = Annotated[
    int | None,
    Option(
        metavar="0|1", min=0, max=1, help="Where LIBSVM text counts from, for a model from Python."
    ),
]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="TEXT", callback=_lower_case, help="Another spelling of a missing value; repeats."
    ),
]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="The true values, if not the column of training.")
]
