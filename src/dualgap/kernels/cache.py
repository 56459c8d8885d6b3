"""A cache of kernel columns, for kernels that cost more to compute than to read back.

Columns are kept in strips: one class's rows against the columns of one class. A class's strip
against itself serves every pair that the class is in.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram, new_table


class Strip:
    """`K[columns, rows]` for fixed `rows`, and for as many columns as fit in `budget` bytes."""

    def __init__(self, gram: Gram, rows: Indices, columns: int, budget: float) -> None:
        self.gram, self.rows = gram, rows
        kind = np.dtype(np.float64 if gram.roughness is None else np.float32)
        capacity = min(columns, int(budget / kind.itemsize / len(rows)))
        self.values = np.empty((capacity, len(rows)), kind)  # pages are taken as they are written
        self.slots = np.full(gram.size, -1, np.int32)
        self.used = 0

    def multiply(self, places: Indices, columns: Indices, weights: Floats, run: Run) -> Floats:
        """Return `K[rows[places], columns] @ weights.T`."""
        if 2 * len(places) > len(self.rows):  # for fewer rows, whole columns would be a waste
            new = np.unique(columns[self.slots[columns] < 0])[: len(self.values) - self.used]
            if len(new):
                self.gram.fill(self.values[self.used : self.used + len(new)], new, self.rows, run)
                self.slots[new] = np.arange(self.used, self.used + len(new))
                self.used += len(new)
        slots = self.slots[columns]
        held = np.flatnonzero(slots >= 0)

        def read(span: slice) -> Floats:
            sums = np.zeros((len(weights), len(self.rows)))
            chosen = held[span]
            _add_stored_rows(self.values, slots[chosen], weights.take(chosen, axis=1), sums)
            return sums[:, places].T

        computed = self.gram.multiply(
            self.rows[places], columns[slots < 0], weights[:, slots < 0], run
        )
        return sum(run.map(read, spans(len(held), 2**22 // len(self.rows))), computed)


class CachedGram(Gram):
    """A `Gram` over the classes of one problem, which reads and fills their strips."""

    def __init__(self, gram: Gram, labels: Indices, strips: dict[tuple[int, int], Strip]) -> None:
        super().__init__(gram.tiler, gram.X)
        self.diagonal, self.roughness = gram.diagonal, gram.roughness
        self.uncached, self.labels, self.strips = gram, labels, strips

    def multiply(self, rows: Indices, columns: Indices, weights: Floats, run: Run) -> Floats:
        sums = np.zeros((len(rows), len(weights)))
        row_labels, column_labels = self.labels[rows], self.labels[columns]
        for (own, other), strip in self.strips.items():
            here, there = row_labels == own, column_labels == other
            places = strip.rows.searchsorted(rows[here])
            sums[here] += strip.multiply(places, columns[there], weights[:, there], run)
        return sums

    def table(self, rows: Indices, run: Run, memory: Floats | None = None) -> Floats:
        labels, table = self.labels[rows], new_table(len(rows), memory)
        held = np.ones(len(rows), bool)
        for (_, other), strip in self.strips.items():
            held &= (labels != other) | (strip.slots[rows] >= 0)
        for (own, other), strip in self.strips.items():
            here, there = np.flatnonzero(labels == own), np.flatnonzero(held & (labels == other))
            places = strip.rows.searchsorted(rows[here])
            _gather(strip.values, strip.slots[rows[there]], places, table, there, here)
        if len(rest := np.flatnonzero(~held)):
            _mirror(table, rest, np.flatnonzero(held))
            square, order = self.uncached.table(rows[rest], run), np.arange(len(rest))
            _gather(square, order.astype(np.int32), order, table, rest, rest)
        return table


class ColumnCache:
    """Hands each problem a `CachedGram`, within `budget` bytes for `at_once` problems together.

    Two problems that share a class must not run at the same time. Then the content of a strip
    depends on the order of the problems alone, and so no result depends on the threads.
    """

    def __init__(
        self, gram: Gram, members: list[Indices], labels: Indices, budget: float, at_once: int
    ) -> None:
        self.gram, self.members, self.labels = gram, members, labels
        self.cross_budget = budget / 4 / at_once
        share = budget / (2 if len(members) > 1 else 1) / sum(map(len, members))
        self.own = [Strip(gram, rows, len(rows), share * len(rows)) for rows in members]
        crossing = 2 * at_once * self.cross_budget if len(members) > 1 else 0
        self.most_bytes = sum(strip.values.nbytes for strip in self.own) + crossing

    def view(self, classes: Indices) -> CachedGram:
        """Return the matrix for a problem on the rows of `classes`."""
        strips = {
            (own, other): self.own[own]
            if own == other
            else Strip(self.gram, self.members[own], len(self.members[other]), self.cross_budget)
            for own in classes
            for other in classes
        }
        return CachedGram(self.gram, self.labels, strips)


@compiled
def _add_stored_rows(stored: Floats, slots: Indices, weights: Floats, sums: Floats) -> None:
    """Add `weights @ stored[slots]` to `sums` in float64, without gathering the rows."""
    for j in range(len(slots)):
        for output in range(len(weights)):
            weight = weights[output, j]
            for k in range(stored.shape[1]):
                sums[output, k] += weight * stored[slots[j], k]


@compiled
def _gather(
    stored: Floats, slots: Indices, places: Indices, table: Floats, rows: Indices, columns: Indices
) -> None:
    """Do `table[np.ix_(rows, columns)] = stored[np.ix_(slots, places)]`, several times sooner."""
    for i in range(len(rows)):
        source, target = stored[slots[i]], table[rows[i]]
        for k in range(len(columns)):
            target[np.uint64(columns[k])] = source[np.uint64(places[k])]


@compiled
def _mirror(table: Floats, rows: Indices, columns: Indices) -> None:
    """Copy `table[np.ix_(rows, columns)]` from its mirror image."""
    for first in range(0, len(rows), 16):  # a few rows at a time keep both sides in cache
        for column in columns:
            for row in rows[first : first + 16]:
                table[np.uint64(row), np.uint64(column)] = table[np.uint64(column), np.uint64(row)]
