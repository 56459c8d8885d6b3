"""A panel: some rows of a `Source` packed into strips, so that other rows can stream past them."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import inlined, leaf
from dualgap.core.rows import RowMatrix, extent, prefetch, signed, unsigned
from dualgap.kernels.functions import PLAIN
from dualgap.kernels.loops.registers import STRIP_BYTES, lanes_of, multiply_dense, multiply_sparse
from dualgap.kernels.loops.source import Source, finish_row, mask_words

WIDE = 2048
"""Features beyond which a sparse panel has room only for those that its own rows use."""
NO_SLOTS = np.empty(0, np.uint32)
_CACHE_LINE = 64


class Panel(NamedTuple):
    """The rows `members` of a source. It has no strips if the source is a table.

    Attributes
    ----------
    strips : strips × `depth` × lanes, flat
    slots : where a strip holds each feature of sparse rows
    rest : the memory that the panel left unused
    """

    members: Indices
    norms: Floats
    strips: Floats
    depth: int
    slots: Indices
    rest: Floats


@leaf
def load_panel(source: Source, members: Indices, memory: Floats, slots: Indices) -> Panel:
    """Pack `members` into `memory`. For `WIDE` rows, `slots` is 0 until `unload_panel` too."""
    rows, lanes = source.rows, lanes_of(memory)
    memory = memory[-signed(memory.ctypes.data) % _CACHE_LINE // memory.itemsize :]
    width = -(-len(members) // lanes) * lanes
    depth = 0 if source.table_factor else _assign_slots(rows, members, slots)
    norms, strips = memory[:width], memory[width : width * (depth + 1)]
    for k in range(len(members)):
        norms[k] = source.norms[members[k]]
    # Dense rows overwrite every strip but the last.
    for at in range(max(len(strips) - depth * lanes, 0) if rows.is_dense else 0, len(strips)):
        strips[unsigned(at)] = 0
    if depth:
        for first in range(0, len(members), lanes):
            for member in members[first : first + lanes]:
                prefetch(rows, member)
            _pack_strip(rows, members[first : first + lanes], slots, strips[first * depth :])
    return Panel(members, norms, strips, depth, slots, memory[width * (depth + 1) :])


@leaf
def unload_panel(rows: RowMatrix, panel: Panel) -> None:
    """Free the slots that `load_panel` assigned."""
    if not rows.is_dense and rows.n_features > WIDE:
        for member in panel.members:
            first, last = extent(rows, member)
            for at in range(first, last):
                panel.slots[rows.indices[at]] = 0


@inlined
def _assign_slots(rows: RowMatrix, members: Indices, slots: Indices) -> int:
    """Give a slot to each feature, and count them. Wide rows share slot 0 for those they lack."""
    if rows.is_dense:
        return rows.n_features
    if rows.n_features <= WIDE:
        for feature in range(rows.n_features):
            slots[feature] = feature
        return rows.n_features
    depth = 1
    for member in members:
        first, last = extent(rows, member)
        for at in range(first, last):
            slot = signed(slots[rows.indices[at]])
            slots[rows.indices[at]] = slot if slot else depth
            depth += slot == 0
    return depth


@inlined
def _pack_strip(rows: RowMatrix, members: Indices, slots: Indices, strip: Floats) -> None:
    lanes, features = unsigned(lanes_of(strip)), unsigned(rows.n_features)
    if rows.is_dense:
        step = unsigned(32)  # features at a time, whose part of the strip stays in the L1 cache
        for start in range(unsigned(0), features, step):
            for lane in range(unsigned(len(members))):
                first = unsigned(members[lane]) * features
                for feature in range(start, min(start + step, features)):
                    strip[feature * lanes + lane] = rows.values[first + feature]
    else:
        for lane in range(unsigned(len(members))):
            first, last = extent(rows, members[lane])
            for at in range(first, last):
                strip[slots[rows.indices[at]] * lanes + lane] = rows.values[at]


@inlined
def multiply_row(source: Source, row: int, slots: Indices, strip: Floats, out: Floats) -> None:
    """Write the products of one row with every lane of `strip` into `out`."""
    rows, (first, last) = source.rows, extent(source.rows, row)
    if not rows.is_dense:
        multiply_sparse(rows.values[first:last], rows.indices[first:last], slots, strip, out)
        return
    words = mask_words(rows.n_features)
    for word in range(0, words, 2):
        at, features = unsigned(row * words + word), strip[64 * word * lanes_of(strip) :]
        masks = source.masks[at], source.masks[at + unsigned(1)]
        multiply_dense(rows.values, (signed(first) + 64 * word,), masks, features, 1, word > 0, out)


@leaf
def compute_row(source: Source, row: int, panel: Panel, out: Floats) -> None:
    """Write the kernel between `row` and the panel's members into `out`, in whole strips."""
    members, lanes = panel.members, lanes_of(out)
    if source.table_factor:
        stored = source.rows.values[extent(source.rows, row)[0] :]
        for k in range(len(members)):
            out[k] = stored[unsigned(members[k])]
        if source.table_factor != 1:
            for k in range(len(members)):
                out[k] *= source.table_factor
    else:
        for first in range(0, len(members), lanes):
            strip = panel.strips[first * panel.depth :]
            multiply_row(source, row, panel.slots, strip, out[first:])
    if source.formula.kind != PLAIN:
        finish_row(source, row, source, members, panel.norms, out[: len(members)])


@inlined
def run_length(places: Indices) -> int:
    """Return how many of the first `places` are consecutive."""
    length = 0
    while length < len(places) and places[length] == places[0] + length:
        length += 1
    return length


def panel_size(members: int, depth: int) -> int:
    """Return the most items of memory that `load_panel` needs, if `depth` bounds the slots."""
    lanes = STRIP_BYTES // 4
    return -(-members // lanes) * lanes * (depth + 1) + _CACHE_LINE
