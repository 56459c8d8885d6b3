"""A table's columns as inputs, encoded as `tables.encoder` does it."""

from collections.abc import Collection

import numpy as np

from dualgap.core.errors import InputError
from dualgap.onnx.graph import Graph, Port, Value, join_columns
from dualgap.tables.cells import MISSING, quoted
from dualgap.tables.encoder import Encoder
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import ABSENT, UNSEEN, Column, Columns


def read_columns(
    graph: Graph, features: Columns, taken: Collection[str]
) -> tuple[list[Port], Value]:
    """Return an input for each column, under a name that is not `taken`, and the rows they make."""
    ports, columns, names = [], [], {"", *taken}
    for column in features.all:
        if not isinstance(column, Column):
            raise InputError(
                f"The column {quoted(column.name)} holds {column.kind}, and ONNX takes only "
                "numbers and categories. Fit again without it (dualgap train --drop), or export "
                "the estimator alone."
            )
        name = column.name
        while name in names:
            name += "_"
        names.add(name)
        cells = Value(graph, name)
        ports.append(Port(cells, float if column.categories is None else object))
        values = cells if column.categories is None else _codes(cells, column)
        columns.append(values.apply("Unsqueeze", [1]))
    return ports, join_columns(columns)


def read_matrix(graph: Graph, features: Indexed, dtype: type) -> tuple[list[Port], Value]:
    """Return the input for a model of LIBSVM text, and the columns that it uses."""
    columns = features.indices - features.origin
    X = Value(graph, "X")
    return [Port(X, dtype, int(columns[-1]) + 1)], X.astype(float).take(columns)


def encoded(encoder: Encoder | None, X: Value) -> Value:
    """Return what `encoder` makes of the rows `X`, which have no dates or free text."""
    if encoder is None:
        return X
    numbers = X.take(encoder.numeric_)
    filled = _is_missing(numbers).where(encoder.fill_, numbers)
    flags = _is_missing(X.take(encoder.flagged_))
    levels = X.take(encoder.level_columns_).apply("Equal", encoder.level_codes_.astype(float))
    scaled = (filled - encoder.mean_) / encoder.scale_
    return join_columns([scaled, flags.astype(float), levels.astype(float)])


def _is_missing(X: Value) -> Value:
    return X.astype(np.float32).apply("IsNaN")  # older runtimes have it for float32 alone


def _codes(cells: Value, column: Column) -> Value:
    words = sorted({*MISSING, *column.missing})
    spellings = ["NaN", *(case(word) for word in words for case in (str, str.upper, str.title))]
    codes = dict.fromkeys(spellings, ABSENT)
    codes |= {category: code for code, category in enumerate(column.categories or ())}
    found = cells.apply(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=UNSEEN,
    )
    return found.astype(float)
