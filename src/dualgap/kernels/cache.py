"""Caches around any operator, which keep the entries that a solver comes back to."""

import math

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.rows import NO_INDICES, RowMatrix
from dualgap.core.run import Run
from dualgap.kernels.backends.table import READING, table_products
from dualgap.kernels.operator import KernelBlock, KernelOperator, Wrapper, table_source
from dualgap.kernels.request import Placement, Request


class KernelCache(Wrapper):
    """Keeps entries of one subproblem in `memory`, in one of two shapes.

    If it is given `rows`, it keeps whole columns: `K[rows, j]` for each `j` in a block. Otherwise,
    or once those fill the memory, it keeps the square among the rows of the latest blocks.

    Attributes
    ----------
    values : `K[i, j]` is `values[slots[j], positions[i]]`, where neither is −1
    """

    def __init__(self, operator: KernelOperator, memory: Floats, rows: Indices | None) -> None:
        super().__init__(operator)
        self.memory = memory.view(operator.dtype)
        self.side = math.isqrt(len(self.memory))
        self.rows: Indices
        self._clear(rows)

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        self.focus(rows, run)
        width, places = self.values.shape[1], self.positions[rows]
        starts = np.zeros(width + 1, np.uint64)
        starts[places] = self.slots[rows] * width
        table = RowMatrix(self.values.ravel(), NO_INDICES, starts, width, 0, is_dense=False)
        return KernelBlock(self.source._replace(rows=table), places)

    def focus(self, rows: Indices, run: Run) -> None:
        """Make sure of the columns of `rows`, if they can fit."""
        rows = _distinct(rows)
        new = rows[self.slots[rows] < 0]
        if len(new) == 0 or len(rows) > self.side:
            return
        if self.used + len(new) > len(self.values):
            self._clear(None)
            new = rows
        if self.slots is self.positions:
            old = self.rows[: self.used]
            self.operator.write(self.values, Placement(old, new, 0, self.used, mirror=True), run)
            self.operator.write_square(self.values, new, self.used, run)
            self.rows[self.used : self.used + len(new)] = new
        else:
            self.operator.write(self.values, Placement(new, self.rows, self.used), run)
        self.slots[new] = np.arange(self.used, self.used + len(new))
        self.used += len(new)

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        rows, columns = request.rows, request.columns
        positions, slots = self.positions[rows], self.slots[columns]
        inside, held = positions >= 0, slots >= 0
        saved = np.count_nonzero(inside) * np.count_nonzero(held) * (self.cost - READING)
        if self.operator.is_linear or saved <= 0.1 * request.entries * self.cost:
            return self.operator.products(request, weights, run)
        sums = np.empty((len(weights), len(rows)))
        sums[:, inside] = self._read(positions[inside], slots[held], weights.compress(held, 1), run)
        if not held.all():
            computed = Request.of(rows[inside], columns[~held])
            sums[:, inside] += self.operator.products(computed, weights.compress(~held, 1), run)
        if not inside.all():
            outside = Request.of(rows[~inside], columns)
            sums[:, ~inside] = self.operator.products(outside, weights, run)
        return sums

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        slots, positions = self.slots[rows], self.positions[columns]
        is_held = min(slots.min(initial=0), positions.min(initial=0)) >= 0
        return self.values[slots][:, positions] if is_held else self.operator.entries(rows, columns)

    def _read(self, positions: Indices, slots: Indices, weights: Floats, run: Run) -> Floats:
        """Read whole stretches of the table, which is quicker than picking from them."""
        stored = Request.of(np.arange(positions.max() + 1), slots)
        return table_products(self.source, stored, weights, run)[:, positions]

    def _clear(self, rows: Indices | None) -> None:
        self.used, self.slots = 0, np.full(self.size, -1)
        if rows is None:
            self.rows, self.positions = np.empty(self.side, np.int64), self.slots
        else:
            self.rows, self.positions = _distinct(rows), self.slots.copy()
            self.positions[self.rows] = np.arange(len(self.rows))
        capacity = min(len(self.memory) // len(self.rows), len(self.rows))
        self.values = self.memory[: capacity * len(self.rows)].reshape(capacity, len(self.rows))
        self.source = table_source(self.values)


def _distinct(rows: Indices) -> Indices:
    """Return each row once. In a regression, the two variables of a row are neighbours."""
    return rows[np.append(True, rows[1:] != rows[:-1])]
