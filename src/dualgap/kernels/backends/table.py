"""A kernel matrix whose entries, or whose inner products, are stored."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.run import Run
from dualgap.kernels.functions import PLAIN
from dualgap.kernels.loops.panels import NO_SLOTS, panel_size
from dualgap.kernels.loops.products import (
    STRETCH,
    add_table_products,
    add_whole_rows,
    copy_entries,
    round_entries,
)
from dualgap.kernels.loops.source import Source
from dualgap.kernels.operator import KernelBlock, KernelOperator, share, square_in, table_source
from dualgap.kernels.request import Placement, Request
from dualgap.kernels.rounding import given_scales

READING = 0.3
"""The nanoseconds in which a stored entry is read back."""
_FORMULA = 0.8
_WHOLE_ROWS = 0.3  # the share of a row from which reading all of it is sooner than picking entries
_SPAN = 2048  # of a row, read by one thread


class TableOperator(KernelOperator):
    """The matrix in which row `i` is the row `places[i]` of a square `source`.

    With the table in order of class, a pair of classes reads two stretches of each of its rows.
    """

    def __init__(
        self, source: Source, places: Indices, diagonal: Floats, error_scales: Floats
    ) -> None:
        self.source, self.places, self.size = source, places, len(places)
        self.source_of_blocks, self.diagonal, self.error_scales = source, diagonal, error_scales
        self.cost = READING if source.formula.kind == PLAIN else READING + _FORMULA

    @property
    def is_stored(self) -> bool:  # type: ignore[override]
        """Whether solvers can read the table itself. A user's float32 would cost them digits."""
        return self.source.norms.dtype == self.dtype

    @classmethod
    def given(cls, table: Floats) -> "TableOperator":
        """Return the operator of a symmetric matrix in C order."""
        diagonal = table.diagonal().astype(np.float64)
        return cls(table_source(table), np.arange(len(table)), diagonal, given_scales(diagonal))

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        request = Request(self.places[request.rows], self.places[request.columns], *request[2:])
        width, segments = self.source.rows.n_rows, len(request.row_bounds) - 1
        is_most = len(request.rows) > _WHOLE_ROWS * segments * width
        if not (is_most and self.source.formula.kind == PLAIN and self.source.table_factor == 1):
            return table_products(self.source, request, weights, run)
        sums, table = np.zeros((len(weights), segments, width)), self._table

        def add(span: slice) -> None:
            run.check_deadline()
            for own_weights, own_sums in zip(weights, sums, strict=True):
                add_whole_rows(table, request, own_weights, span.start, span.stop, own_sums)

        run.map(add, spans(width, _SPAN))
        starts = np.arange(0, segments * width, width).repeat(np.diff(request.row_bounds))
        return sums.reshape(len(weights), -1).take(starts + request.rows, axis=1)

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        tile = np.empty((len(rows), len(columns)), self.source.norms.dtype)
        copy_entries(self._table, self.places[rows], self.places[columns], tile)
        formula, norms, factor = self.source.formula, self.source.norms, self.source.table_factor
        if formula.kind == PLAIN and factor == 1:
            return tile
        return formula.apply(
            factor * tile, norms[self.places[rows], None], norms[self.places[columns]]
        )

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        return KernelBlock(self.source_of_blocks, self.places[rows])

    def row_cost(self, length: int) -> float:
        return self.cost if self.is_stored else np.inf

    def with_float32_blocks(self, run: Run) -> "TableOperator":
        """Return this matrix of entries within ±1, whose blocks can be `prepared` in float32.

        SMO then reads half the bytes. The products stay exact, and correct its rounding.
        """
        table, rounded = self._table, np.empty(self._table.shape, np.float32)
        run.map(lambda own: round_entries(table[own], rounded[own]), spans(len(table), _SPAN // 4))
        both, single = copy.copy(self), copy.copy(self)
        single.source_of_blocks = table_source(rounded)
        both.has_float32, both.derived = True, {rounded.dtype: single}
        return both

    def prepared(self, dtype: np.dtype, run: Run) -> KernelOperator:
        return self.derived.get(dtype, self)

    @property
    def _table(self) -> Floats:
        return self.source.rows.values.reshape(self.source.rows.n_rows, -1)


def table_products(table: Source, request: Request, weights: Floats, run: Run) -> Floats:
    """Return `KernelOperator.products`, where each of the request's columns is a row of `table`."""
    sums, dtype = np.zeros((len(weights), len(request.rows))), table.norms.dtype

    def add(pieces: Iterator[range]) -> None:
        memory = np.empty(5 * panel_size(STRETCH, 0), dtype)
        for piece in pieces:
            add_table_products(
                table, request, weights, piece.start, piece.stop, sums, memory, NO_SLOTS
            )

    share(add, len(request.rows), request.entries * READING, run)
    return sums


def tabulate(operator: KernelOperator, order: Indices, run: Run) -> TableOperator:
    """Return the matrix of `operator` computed whole, and laid out with its rows in `order`."""
    if TableOperator not in operator.derived:
        table = np.empty((operator.size, operator.size))
        operator.write_square(table, order, 0, run)
        operator.derived[TableOperator] = _reading(table, order, operator)
    return operator.derived[TableOperator]


def tabulate_pairs(
    operator: KernelOperator, classes: Sequence[Indices], pairs: Indices, memory: Floats, run: Run
) -> KernelOperator:
    """Return the matrix on the rows of some `classes`, of which only the `pairs` will be read.

    Each pair is two places in `classes`, the lower first.
    """
    order, bounds = np.concatenate(classes), np.cumsum([0, *map(len, classes)]).tolist()
    table = square_in(memory, len(order), operator.dtype)

    firsts, seconds = pairs.T
    if firsts.max() < seconds.min():  # each pair has a class from the start and one from the end
        split = bounds[seconds.min()]
        operator.write(table, Placement(order[:split], order[split:], 0, split, True), run)
        for own, rows in enumerate(classes):
            operator.write_square(table, rows, bounds[own], run)
    else:
        operator.write_square(table, order, 0, run)
    return _reading(table, order, operator)


def _reading(table: Floats, order: Indices, operator: KernelOperator) -> TableOperator:
    places = np.zeros(operator.size, np.int64)
    places[order] = np.arange(len(order))
    stored = TableOperator(table_source(table), places, operator.diagonal, operator.error_scales)
    stored.dtype, stored.has_relative_errors = operator.dtype, operator.has_relative_errors
    return stored
