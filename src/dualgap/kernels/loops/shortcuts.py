"""Products that need no tiles: with a stored table, and with a linear kernel."""

from dualgap.core.arrays import (
    Floats,
    IndexVector,
    Indices,
    Matrix,
    RealMatrix,
    RealVector,
    UInt32Vector,
    Vector,
)
from dualgap.core.compiled import compiled, inlined
from dualgap.core.linalg import axpy
from dualgap.core.rows import RowMatrix, extent, unsigned
from dualgap.kernels.functions import PLAIN
from dualgap.kernels.loops.panels import compute_row, load_panel
from dualgap.kernels.loops.source import Source
from dualgap.kernels.request import Request, first_segment

STRETCH = 1024
"""Rows whose sums stay in the L1 cache while a table's rows stream past."""


@compiled
def add_table_products(
    table: Source,
    request: Request,
    weights: Matrix,
    first: int,
    last: int,
    sums: Matrix,
    memory: RealVector,
    no_slots: UInt32Vector,
) -> None:
    """Do `tiles.add_products`, where each of the request's columns is a row of `table`."""
    segment, is_plain = first_segment(request, first), table.formula.kind == PLAIN
    while first < last:
        stop = min(first + STRETCH, last, request.row_bounds[segment + 1])
        members = request.rows[first:stop]
        panel = load_panel(table, members, memory, no_slots)
        is_in_place = is_plain and table.table_factor == 1 and _is_range(members)
        for k in range(request.column_bounds[segment], request.column_bounds[segment + 1]):
            if is_in_place:
                entries = table.rows.values[
                    request.columns[k] * table.rows.n_features + members[0] :
                ]
            else:
                entries = panel.rest
                compute_row(table, request.columns[k], panel, entries)
            for output in range(len(weights)):
                axpy(weights[output, k], entries, sums[output, first:stop])
        segment += stop == request.row_bounds[segment + 1]
        first = stop


@inlined
def _is_range(places: Indices) -> bool:
    gaps = 0
    for k in range(1, len(places)):
        gaps += places[k] != places[k - 1] + 1
    return len(places) > 0 and gaps == 0


@compiled
def copy_entries(
    stored: RealMatrix, rows: IndexVector, columns: IndexVector, out: RealMatrix
) -> None:
    """Write `stored[np.ix_(rows, columns)]` into the first rows and columns of `out`."""
    for i in range(len(rows)):
        source, target = stored[rows[i]], out[i]
        for k in range(len(columns)):
            target[k] = source[unsigned(columns[k])]


@compiled
def add_linear_products(
    left: RowMatrix, right: RowMatrix, request: Request, weights: Vector, sums: Vector, w: Vector
) -> None:
    """Add the products of a linear kernel, through `w = Σ weight·column`, which is 0 at rest."""
    rows, columns, row_bounds, column_bounds, _ = request
    for segment in range(len(row_bounds) - 1):
        for k in range(column_bounds[segment], column_bounds[segment + 1]):
            _add_row(right, columns[k], weights[k], 1.0, w)
        for k in range(row_bounds[segment], row_bounds[segment + 1]):
            sums[k] += _dot_row(left, rows[k], w)
        for k in range(column_bounds[segment], column_bounds[segment + 1]):
            _add_row(right, columns[k], 0.0, 0.0, w)


@inlined
def _add_row(rows: RowMatrix, row: int, weight: float, kept: float, w: Floats) -> None:
    first, last = extent(rows, row)
    if rows.is_dense:
        for feature in range(last - first):
            w[feature] = kept * w[feature] + weight * rows.values[first + feature]
    else:
        for at in range(first, last):
            w[rows.indices[at]] = kept * w[rows.indices[at]] + weight * rows.values[at]


@inlined
def _dot_row(rows: RowMatrix, row: int, w: Floats) -> float:
    (first, last), total = extent(rows, row), 0.0
    if rows.is_dense:
        for feature in range(last - first):
            total += rows.values[first + feature] * w[feature]
    else:
        for at in range(first, last):
            total += rows.values[at] * w[rows.indices[at]]
    return total
