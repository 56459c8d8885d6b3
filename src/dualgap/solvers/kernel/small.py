"""Small parts of a QP, which compiled code solves in batches."""

import numpy as np

from dualgap.core.arrays import Indices, spans
from dualgap.core.run import Progress
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.blocks import Workload, solve_blocks, try_plain_steps, update_gradients
from dualgap.solvers.kernel.iterate import Survey
from dualgap.solvers.kernel.sources import Group
from dualgap.solvers.kernel.state import AT_ONCE, State
from dualgap.solvers.kernel.store import LANES


def improve_small(state: State, group: Group, exactly: bool) -> None:
    """Bring the parts of `group` to their `tols`; if `exactly`, end on fresh gradients."""
    qp, run, work = state.qp, state.run, _workload(state, group)
    largest = int(qp.sizes[group.parts].max())
    kept_rows = int(min(max(state.settings.memory / AT_ONCE / 8 / largest, 4), largest + 2))
    has_changes = state.unaccounted.any()

    def improve_batch(batch: Indices) -> None:
        left, memory = batch, run.scratch(kept_rows * (largest + LANES))
        if has_changes:
            update_gradients(work, batch, state.unaccounted)
        if state.is_cold and not run.out_of_time():
            left = try_plain_steps(work, batch, memory)
        while len(left) and not run.out_of_time():
            if len(left := left[solve_blocks(work, left, memory) :]):
                paused = state.iterate(left[0])
                state.watch(left[0], paused.beta, Survey(paused).violation)
        if exactly:
            update_gradients(work, batch, state.beta[:0])
        state.parts_done += len(batch)
        run.report(Progress(0, state.settings.tol, state.parts_done, qp.parts))

    run.map(improve_batch, _batches(qp, group.parts))
    if qp.ceiling < np.inf:
        widest = int(np.add.reduceat(abs(state.beta), qp.bounds[:-1]).argmax())
        state.watch(widest, state.beta[qp.span(widest)], state.tols[widest])


def subtract_outputs(state: State, group: Group) -> None:
    """Take `Kβ` off the gradients of the parts of `group`."""
    work, batches = _workload(state, group), _batches(state.qp, group.parts)
    state.run.map(lambda batch: update_gradients(work, batch, state.beta), batches)


def _workload(state: State, group: Group) -> Workload:
    """Return `state` as compiled code takes it, with the kernel rows of `group`."""
    arrays = state.variables, state.qp.bounds, state.beta, state.gradient, state.tols, state.ledgers
    return Workload(group.source, group.places, *arrays)


def _batches(qp: DualQP, parts: Indices) -> list[Indices]:
    """Cut `parts` into batches that are each worth a thread, and over in a moment."""
    entries = int(qp.sizes[parts].max()) ** 2
    length = min(max(len(parts) // 16, 2**19 // entries), 2**26 // entries)
    return [parts[span] for span in spans(len(parts), length)]
