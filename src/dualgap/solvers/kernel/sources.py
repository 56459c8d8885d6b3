"""Which parts of a QP are small enough for compiled code alone, and where it gets their rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices, order_of
from dualgap.kernels.gram import Source, table_source
from dualgap.kernels.sparse import SparseTiler
from dualgap.kernels.tiles import DenseTiler, ProductTiler, Tiler
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.bits import INDEX
from dualgap.solvers.kernel.state import State

_SMALL = 2500  # variables that compiled code alone solves sooner than the working-set method
_TINY = 800  # variables below which a part needs most of its kernel matrix anyway
_DEAR = 4.0  # nanoseconds for an entry, from which computing each once beats float32
_FEW_FEATURES = 12  # up to which single rows always beat a table


class Group(NamedTuple):
    """Small parts, the source of their kernel rows, and each data row's place in that source."""

    parts: Indices
    source: Source
    places: Indices


def small_groups(state: State, parts: Indices) -> Iterator[Group]:
    """Yield those of `parts` that are small: with their points if narrow, or else with tables."""
    qp, gram, tiler = state.qp, state.gram, state.gram.tiler
    sizes, side = qp.sizes[parts], math.isqrt(int(state.settings.memory / 8))
    needs_most_rows = _has_many_vectors(qp, tiler)
    has_formula = isinstance(tiler, ProductTiler) and not tiler.is_linear
    is_dear = needs_most_rows and has_formula and tiler.cost > _DEAR
    is_small = sizes <= (INDEX if is_dear else _SMALL)
    if not len(small := parts[is_small]):
        return
    table_pays = is_dear or sizes.max() <= _TINY or not isinstance(tiler, DenseTiler)
    one_table = gram.is_table or (table_pays and gram.size <= side)
    tiny, largest = parts[sizes <= min(_TINY, side // 4)], int(sizes[is_small].max())
    # BLAS fills a table several times sooner, but an easy problem asks for few of its rows.
    few_features = _FEW_FEATURES if needs_most_rows else max(_FEW_FEATURES, min(largest, 64))
    points_pay = gram.X.shape[1] <= few_features or not (one_table or len(tiny) == len(parts) > 1)
    if points_pay and gram.is_narrow(largest) and (source := gram.all_points):
        yield Group(small, source, np.arange(gram.size))
    elif one_table:
        table = gram.tabulated(order_of(qp.labels), state.run)
        yield Group(small, table.whole, table.places)
    elif len(tiny) > 1:
        yield from _by_bands(state, tiny, side // 2 - int(qp.sizes[tiny].max()))


def _has_many_vectors(qp: DualQP, tiler: Tiler) -> bool:
    """Guess whether most rows become support vectors: sparse ones do, and those of a regression."""
    is_regression = not (qp.scalable or qp.cautious)
    return (
        is_regression
        or isinstance(tiler, SparseTiler)
        or 3 * int(np.count_nonzero(qp.start)) > len(qp.start)
    )


def _by_bands(state: State, parts: Indices, width: int) -> Iterator[Group]:
    """Cut the classes into bands of about `width` rows, and tabulate two bands at a time."""
    qp, labels = state.qp, state.qp.labels[state.variables.rows]
    ends = np.column_stack(
        [f.reduceat(labels, qp.bounds[:-1])[parts] for f in (np.minimum, np.maximum)]
    )
    rows = state.rows_by_class()
    rows = rows[np.isin(qp.labels[rows], ends)]
    band = np.bincount(qp.labels[rows]).cumsum() // width
    pairs = band[ends] @ [band[-1] + 1, 1]
    order = order_of(pairs)
    for chosen in np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1):
        members = rows[np.isin(qp.labels[rows], ends[chosen])]
        places = np.zeros(state.gram.size, np.intp)
        places[members] = np.arange(len(members))
        yield Group(parts[chosen], table_source(state.gram.table(members, state.run)), places)
