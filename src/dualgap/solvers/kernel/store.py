"""Kernel rows for compiled code: computed when first asked for, then kept while there is room."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import inner, leaf
from dualgap.kernels.gram import Source
from dualgap.kernels.lanes import STRIP_BYTES, multiply_strip, new_strips
from dualgap.kernels.loops import apply_formula

LANES = STRIP_BYTES // 8  # a row in a store is padded to a multiple of this


class Store(NamedTuple):
    """The kernel matrix among `members`, which index a `Source`."""

    source: Source
    members: Indices
    strips: Floats  # the members' points, transposed
    features: Indices  # all of them, as `multiply_strip` takes them
    norms: Floats
    diagonal: Floats
    values: Floats  # the rows held
    slots: Indices  # each member's row in `values`, or −1
    counts: Indices  # the rows held now, and computed ever


@inner
def open_store(source: Source, members: Indices, memory: Floats) -> Store:
    """Return an empty store that keeps its rows in `memory`."""
    size, width = len(members), 0 if source.table_factor else source.values.shape[1]
    strips, features = new_strips(size, width, memory), np.empty(width, np.int64)
    norms, diagonal, slots = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for feature in range(width):
        features[feature] = feature
    for k in range(size):
        slots[k], diagonal[k] = -1, source.diagonal[members[k]]
        norms[k] = source.norms[members[k]]
        for feature in range(width):
            strips[k // LANES, feature, k % LANES] = source.values[members[k], feature]
    length = max(len(strips), 1) * LANES
    capacity = len(memory) // length
    values = memory[: capacity * length].reshape(capacity, length)
    counts = np.zeros(2, np.int64)
    return Store(source, members, strips, features, norms, diagonal, values, slots, counts)


@leaf
def compute_row(store: Store, row: int, out: Floats) -> None:
    """Write the kernel between the source's `row` and each member into `out`, and past its end."""
    source, strips, members = store.source, store.strips, store.members
    point = source.values[row]
    if source.table_factor:
        for k in range(len(members)):
            out[k] = source.table_factor * point[np.uint64(members[k])]
    else:
        for s in range(len(strips)):
            multiply_strip(point, store.features, 0, len(point), strips, s, out, s * LANES)
    apply_formula(source.formula, out[: len(members)], source.norms[row], store.norms)


@leaf
def fetch(store: Store, member: int, may_forget: bool) -> int:
    """Return the slot of a member's row. After a call that `may_forget`, one more row fits."""
    slots, counts = store.slots, store.counts
    if may_forget and counts[0] + 2 > len(store.values):
        for k in range(len(slots)):
            slots[k] = -1
        counts[0] = 0
    if slots[member] < 0:
        slots[member] = counts[0]
        compute_row(store, store.members[member], store.values[counts[0]])
        counts[0] += 1
        counts[1] += 1
    return slots[member]


@leaf
def release(store: Store, member: int) -> None:
    """Give up a member's row if it is the newest, so that the next lands in the CPU's cache."""
    if store.slots[member] == store.counts[0] - 1:
        store.slots[member] = -1
        store.counts[0] -= 1


@leaf
def add_multiple(target: Floats, factor: float, vector: Floats) -> None:
    """Add `factor * vector` to `target`."""
    for k in range(len(target)):
        target[k] += factor * vector[k]
