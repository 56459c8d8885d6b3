"""Which parts of a QP are small enough for compiled code alone, and where it gets their rows."""

from typing import NamedTuple

from dualgap.core.arrays import Indices, Mask
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram, Source
from dualgap.kernels.tiles import DenseTiler, StoredTiler
from dualgap.problems.kernel.qp import DualQP

_SMALL = 2500  # variables that compiled code alone solves sooner than the working-set method
_TINY = 800  # variables below which a part needs most of its kernel matrix anyway


class SmallSource(NamedTuple):
    """The small parts, the source of their kernel rows, and each variable's row in that source."""

    parts: Mask
    source: Source
    rows: Indices


def small_source(qp: DualQP, gram: Gram, memory: float, run: Run) -> SmallSource | None:
    """Return the points themselves if they are narrow, or else one table for all parts to share."""
    small = qp.sizes <= _SMALL
    if not small.any():
        return None
    if source := gram.point_source(slice(None), qp.sizes[small].max()):
        return SmallSource(small, source, qp.variables.rows)
    pays = qp.sizes.max() <= _TINY or not isinstance(gram.tiler, DenseTiler)
    if isinstance(gram.tiler, StoredTiler) or (pays and 8 * gram.size**2 <= memory):
        table = gram.tabulated(qp.labels.argsort(kind="stable"), run)
        return SmallSource(small, table.whole, table.places[qp.variables.rows])
    return None
