"""Weka's ARFF, through liac-arff."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import arff
import numpy as np

from dualgap.core.errors import InputError
from dualgap.tables.table import BATCH_CELLS, Table, distinct_names

_STAND_INS = {"date": "string", "integer": "real"}
_ATTRIBUTE = re.compile(r"""@attribute\s++('(?:[^'\\]|\\.)*+'|"[^"]*+"|[^\s{]++)\s*+(.*)""", re.I)


def looks_like_arff(lines: Iterable[str]) -> bool:
    """Tell whether the first lines of a file are ARFF's comments, or reach its `@relation`."""
    texts = [line.strip().lower() for line in lines if line.strip()]
    first = next((text for text in texts if text[0] != "%"), "@relation" if texts else "")
    return first.startswith("@relation")


def read_arff(source: str, lines: Iterator[str]) -> Iterator[Table]:
    """Yield the rows in batches. Dense and sparse rows both become cells."""
    numbers: list[int] = []
    empty = True
    try:
        content = arff.load(_supported(source, lines, numbers), return_type=arff.DENSE_GEN)
        header, kinds = zip(*content["attributes"], strict=True)
        numbers.clear()
        while rows := list(islice(content["data"], BATCH_CELLS // len(header) + 1)):
            columns = tuple(map(_series, zip(*rows, strict=True), kinds))
            yield Table(source, distinct_names(header), columns, np.array(numbers))
            numbers.clear()
            empty = False
    except arff.ArffException as error:
        cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        raise InputError(f"{source}, line {numbers[-1]}: not valid ARFF ({cause}).") from error
    if empty:
        raise InputError(f"{source} has no rows of data.")


def _supported(source: str, lines: Iterator[str], numbers: list[int]) -> Iterator[str]:
    """Yield the lines that hold something, in the forms that the library reads, and number them.

    It knows no dates, and no tabs in the header, and it cuts the fractions off an `integer`.
    """
    for number, line in enumerate(lines, 1):
        if (text := line.strip())[:1] in ("", "%"):
            continue
        numbers.append(number)
        if text.lower().startswith("@relation"):
            text = "@relation table"
        elif match := _ATTRIBUTE.fullmatch(text):
            name, kind = match.groups()
            if kind.startswith("{") and "}" not in kind:
                raise InputError(f"{source}, line {number}: the list of values is not closed.")
            word = kind.lower().partition(" ")[0]
            kind = kind[: kind.rfind("}") + 1] if kind.startswith("{") else word
            text = f"@attribute {name} {_STAND_INS.get(kind, kind)}"
        yield text


def _series(cells: tuple[Any, ...], kind: Any) -> Any:
    import pyarrow as pa

    from dualgap.tables.arrow import ArrowSeries

    values = pa.chunked_array([cells], pa.float64() if kind in ("REAL", "NUMERIC") else pa.string())
    return ArrowSeries(values.dictionary_encode() if isinstance(kind, list) else values)
