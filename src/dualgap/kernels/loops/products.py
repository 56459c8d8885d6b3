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
from dualgap.core.rows import RowMatrix, extent, signed, unsigned
from dualgap.kernels.functions import PLAIN
from dualgap.kernels.loops.panels import compute_row, load_panel, run_length
from dualgap.kernels.loops.source import Source
from dualgap.kernels.request import Request, first_segment

STRETCH = 4096
"""Rows whose sums stay near the core while a table's rows stream past, four at a time."""
_LONG_RUN = 24  # consecutive rows that are sooner read in place than gathered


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
        end = min(first + STRETCH, last, request.row_bounds[segment + 1])
        run = run_length(request.rows[first:end]) if is_plain and table.table_factor == 1 else 0
        is_in_place = run >= min(_LONG_RUN, end - first)
        stop = first + run if is_in_place else end
        start, finish = request.column_bounds[segment], request.column_bounds[segment + 1]
        panel = load_panel(
            table, request.rows[first : first if is_in_place else stop], memory, no_slots
        )
        for k in range(start, finish if first < stop else start, 4):
            count, values = min(4, finish - k), panel.rest
            if is_in_place:
                a, b, c, d = _starts(table.rows, request.columns[k:finish], request.rows[first])
                values = table.rows.values
            else:
                for turn in range(count):
                    compute_row(table, request.columns[k + turn], panel, values[turn * STRETCH :])
                a, b, c, d = (
                    0,
                    STRETCH * (count > 1),
                    2 * STRETCH * (count > 2),
                    3 * STRETCH * (count > 3),
                )
            for output in range(len(weights)):
                rows = values[a:], values[b:], values[c:], values[d:]
                _add_four(weights[output, k:finish], rows, sums[output, first:stop])
        segment += stop == request.row_bounds[segment + 1]
        first = stop


@inlined
def _starts(table: RowMatrix, rows: Indices, column: int) -> tuple[int, int, int, int]:
    """Return where `column` is in each of the first four `rows`, repeating the last if need be."""
    last = len(rows) - 1
    return (
        signed(extent(table, rows[0])[0]) + column,
        signed(extent(table, rows[min(1, last)])[0]) + column,
        signed(extent(table, rows[min(2, last)])[0]) + column,
        signed(extent(table, rows[min(3, last)])[0]) + column,
    )


@inlined
def _add_four(weights: Floats, rows: tuple[Floats, Floats, Floats, Floats], sums: Floats) -> None:
    """Add to `sums` each of the `rows` that has a weight."""
    first, second, third, fourth = rows
    a, b = weights[0], weights[1] if len(weights) > 1 else 0.0
    c, d = weights[2] if len(weights) > 2 else 0.0, weights[3] if len(weights) > 3 else 0.0
    for k in range(len(sums)):
        sums[k] += a * first[k] + b * second[k] + c * third[k] + d * fourth[k]


@compiled
def add_whole_rows(
    table: RealMatrix, request: Request, weights: Vector, first: int, last: int, sums: Matrix
) -> None:
    """Add `weights @ table[columns, first:last]` to each segment's `sums[first:last]`."""
    _, columns, _, bounds, _ = request
    for segment in range(len(sums)):
        total, start, end = sums[segment, first:last], bounds[segment], bounds[segment + 1]
        for k in range(start, end - 3, 4):  # four streams keep more of the memory busy than one
            a, b = table[columns[k], first:], table[columns[k + 1], first:]
            c, d = table[columns[k + 2], first:], table[columns[k + 3], first:]
            u, v, w, x = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for j in range(len(total)):
                total[j] += u * a[j] + v * b[j] + w * c[j] + x * d[j]
        for k in range(end - (end - start) % 4, end):
            axpy(weights[k], table[columns[k], first:], total)


@compiled
def round_entries(table: Matrix, out: RealMatrix) -> None:
    """Copy entries within ±1, with 0 for those whose products would be slow subnormal numbers."""
    for i in range(len(table)):
        for j in range(table.shape[1]):
            out[i, j] = table[i, j] if abs(table[i, j]) > 1e-18 else 0.0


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
