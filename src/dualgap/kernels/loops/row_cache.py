"""Rows of a block of the kernel matrix, computed when first asked for and kept while there is room.

This is all that a compiled solver knows of a kernel, as `QMatrix` is in LIBSVM.
"""

from typing import NamedTuple

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import inlined, leaf
from dualgap.core.rows import extent, signed
from dualgap.kernels.functions import PLAIN
from dualgap.kernels.loops.panels import Panel, compute_row, load_panel, run_length
from dualgap.kernels.loops.source import Source

_HELD, _COMPUTED, _CAPACITY = range(3)


class RowCache(NamedTuple):
    """The kernel matrix among the panel's members.

    Attributes
    ----------
    values : the memory after the panel, or the source's table if its rows serve as they are
    places : where each member's row starts in `values`, or −1
    counts : the rows held now, computed ever, and that there is room for
    """

    source: Source
    panel: Panel
    values: Floats
    places: Indices
    counts: Indices


@leaf
def open_rows(
    source: Source, members: Indices, memory: Floats, slots: Indices, integers: Indices
) -> RowCache:
    """Return an empty cache in `memory`. `integers` has room for three more than the members."""
    panel = load_panel(source, members, memory, slots)
    is_in_place = serves_in_place(source, members)
    values = source.rows.values if is_in_place else panel.rest
    cache = RowCache(source, panel, values, integers[3 : 3 + len(members)], integers[:3])
    cache.counts[_COMPUTED] = 0
    _forget(cache)
    leave_free(cache, 0)
    if is_in_place:
        for k in range(len(members)):
            cache.places[k] = signed(extent(source.rows, members[k])[0]) + members[0]
    return cache


@inlined
def serves_in_place(source: Source, members: Indices) -> bool:
    """Tell whether the members' rows are unbroken stretches of a table of entries."""
    is_table = source.formula.kind == PLAIN and source.table_factor == 1
    return is_table and run_length(members) == len(members)


@inlined
def fetch(cache: RowCache, member: int, may_forget: bool) -> int:
    """Return where a member's row starts in `values`. After `may_forget`, one more row fits."""
    if may_forget and cache.counts[_HELD] + 2 > cache.counts[_CAPACITY]:
        _forget(cache)
    if cache.places[member] < 0:
        _compute(cache, member)
    return cache.places[member]


@inlined
def release(cache: RowCache, member: int) -> None:
    """Give up a member's row if it is the newest, so that the next lands in the CPU's cache."""
    if cache.places[member] == (cache.counts[_HELD] - 1) * len(cache.panel.norms):
        cache.places[member] = -1
        cache.counts[_HELD] -= 1


@inlined
def leave_free(cache: RowCache, size: int) -> None:
    """Keep the rows out of the last `size` bytes of the memory, from the next `fetch` on."""
    memory = cache.panel.rest
    cache.counts[_CAPACITY] = (len(memory) - size // memory.itemsize) // len(cache.panel.norms)


@inlined
def spare_bytes(cache: RowCache) -> int:
    """Return the most that `leave_free` can be asked for: the cache needs two rows."""
    return (len(cache.panel.rest) - 2 * len(cache.panel.norms)) * cache.values.itemsize


@inlined
def rows_computed(cache: RowCache) -> int:
    """Return how many rows the cache has computed."""
    return cache.counts[_COMPUTED]


@leaf
def _compute(cache: RowCache, member: int) -> None:
    panel, place = cache.panel, cache.counts[_HELD] * len(cache.panel.norms)
    compute_row(cache.source, panel.members[member], panel, cache.values[place:])
    cache.places[member] = place
    cache.counts[_HELD] += 1
    cache.counts[_COMPUTED] += 1


@inlined
def _forget(cache: RowCache) -> None:
    cache.places[:] = -1
    cache.counts[_HELD] = 0
