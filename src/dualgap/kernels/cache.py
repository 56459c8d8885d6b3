"""A cache of columns around any operator, for entries that cost more to compute than to read."""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.run import Run
from dualgap.kernels.backends.table import table_products
from dualgap.kernels.loops.shortcuts import copy_entries
from dualgap.kernels.operator import KernelBlock, KernelOperator, square_in, table_source
from dualgap.kernels.request import Placement, Request


class ColumnCache(KernelOperator):
    """Keeps `K[focus, j]` for each column `j` that a product uses, for as long as `memory` lasts.

    The focus is a set of rows. Other rows, and columns that find no room, are computed each time.
    It serves one subproblem, whose requests have one segment.
    """

    def __init__(self, operator: KernelOperator, memory: Floats) -> None:
        self.operator, self.memory = operator, memory.view(operator.dtype)
        self.size, self.dtype, self.cost = operator.size, operator.dtype, operator.cost
        self.diagonal, self.error_scales = operator.diagonal, operator.error_scales
        self._clear(np.empty(0, np.int64))

    def focus(self, rows: Indices, columns: int) -> None:
        """Start afresh on `rows` if the columns fit, unless they are all in focus already."""
        if len(rows) * columns <= len(self.memory) and self.positions[rows].min() < 0:
            self._clear(rows[np.append(True, rows[1:] != rows[:-1])])

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        rows, columns = request.rows, request.columns
        positions = self.positions[rows]
        inside = positions >= 0
        if not inside.any():
            return self.operator.products(request, weights, run)
        slots = self._fetch(columns, run)
        held, sums = slots >= 0, np.empty((len(weights), len(rows)))
        stored = Request.of(positions[inside], slots[held])
        sums[:, inside] = table_products(self.source, stored, weights.compress(held, 1), run)
        if not held.all():
            computed = Request.of(rows[inside], columns[~held])
            sums[:, inside] += self.operator.products(computed, weights[:, ~held], run)
        if not inside.all():
            sums[:, ~inside] = self.operator.products(
                Request.of(rows[~inside], columns), weights, run
            )
        return sums

    def block(self, rows: Indices, memory: Floats, run: Run) -> KernelBlock:
        """Copy the columns that are held. The others may not move, so only their square is new."""
        is_held = self.slots[rows] >= 0
        if not is_held.any() or self.positions[rows].min() < 0:
            return self.operator.block(rows, memory, run)
        order, held = np.argsort(~is_held, kind="stable"), int(is_held.sum())
        rows, table = rows[order], square_in(memory, len(rows), self.dtype)
        slots, positions = self.slots[rows[:held]], self.positions[rows]

        def copy(first: int) -> None:
            copy_entries(self.values, slots[first : first + 256], positions, table[first:])

        run.map(copy, range(0, held, 256))
        table[held:, :held] = table[:held, held:].T
        self.operator.write_square(table, rows[held:], held, run)
        return KernelBlock(table_source(table), order.argsort())

    def _fetch(self, columns: Indices, run: Run) -> Indices:
        """Compute the missing `columns`, as far as there is room, and return the slots of all."""
        new = columns[self.slots[columns] < 0][: len(self.values) - self.used]
        if len(new):
            self.operator.write(self.values, Placement(new, self.focused, self.used), run)
            self.slots[new] = np.arange(self.used, self.used + len(new))
            self.used += len(new)
        return self.slots[columns]

    def _clear(self, rows: Indices) -> None:
        self.focused, self.used = rows, 0
        self.slots, self.positions = np.full((2, self.size), -1)
        self.positions[rows] = np.arange(len(rows))
        capacity = min(len(self.memory) // max(len(rows), 1), len(rows))
        self.values = self.memory[: capacity * len(rows)].reshape(capacity, len(rows))
        self.source = table_source(self.values)
