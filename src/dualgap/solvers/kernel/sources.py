"""Which parts of a QP are small enough for compiled code alone, and where it gets their rows."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask, spans
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram, Source
from dualgap.kernels.tiles import DenseTiler, StoredTiler
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.solvers.kernel.blocks import update_gradients
from dualgap.solvers.kernel.iterate import Iterate
from dualgap.solvers.kernel.ledger import open_ledgers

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
    X = gram.X
    is_table = isinstance(gram.tiler, StoredTiler) and X.dtype == float and X.flags["CARRAY"]
    if is_table or (pays and 8 * gram.size**2 <= memory):
        table = gram.tabulated(qp.labels.argsort(kind="stable"), run)
        return SmallSource(small, table.whole, table.places[qp.variables.rows])
    return None


def dual_at(qp: DualQP, beta: Floats, gram: Gram, memory: float, run: Run) -> Dual:
    """Return `beta` with its `Kβ`, computed in float64 from nothing else."""
    gradient, errors, large = np.zeros(len(beta)), np.zeros(len(beta)), np.ones(qp.parts, bool)
    if small := small_source(qp, gram, memory, run):
        problem = small.source, qp.variables._replace(rows=small.rows), qp.bounds
        state = beta, gradient, np.zeros(qp.parts), open_ledgers(qp.sizes, 0), beta
        parts, large = np.flatnonzero(small.parts), ~small.parts
        run.map(lambda batch: update_gradients(*problem, batch, *state), batches(qp, parts))
    for span in map(qp.span, np.flatnonzero(large).tolist()):
        part = Iterate(qp.variables.take(span), beta[span], gradient[span], errors[span])
        part.account_for(slice(None), part.variables.rows, part.beta, gram, run)
    return Dual(beta, -gradient, errors)


def batches(qp: DualQP, parts: Indices) -> list[Indices]:
    """Cut small `parts` into batches that are each worth a thread, and over in a moment."""
    entries = int(qp.sizes[parts].max()) ** 2
    length = min(max(len(parts) // 16, 2**19 // entries), 2**26 // entries)
    return [parts[span] for span in spans(len(parts), length)]
