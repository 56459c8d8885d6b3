"""Large parts of a QP, which the working-set method solves side by side.

It works in float32 where that is safe, and from a cache where kernel entries are dear.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.kernels.cache import ColumnCache
from dualgap.kernels.gram import Gram
from dualgap.kernels.prepared import in_float32, in_float64
from dualgap.kernels.rough import UNIT_ROUNDING
from dualgap.solvers.kernel.iterate import EVERYONE
from dualgap.solvers.kernel.state import AT_ONCE, State
from dualgap.solvers.kernel.store import LANES
from dualgap.solvers.kernel.sweep import sweep
from dualgap.solvers.kernel.working_set import WorkingSet

_DEAR = 8.0  # nanoseconds for a float64 entry, from which a cache pays


def improve_large(state: State, parts: Indices, exactly: bool) -> None:
    """Bring `parts` to their `tols`; if `exactly`, end on fresh float64 gradients."""
    qp, order, cache = state.qp, state.rows_by_class(), None
    gram, exact = _grams(state, order)
    labels = qp.labels[qp.variables.rows]
    classes = {p: np.flatnonzero(np.bincount(labels[qp.span(p)])) for p in parts.tolist()}
    waves = _waves(classes)
    at_once, budget = max(map(len, waves)), state.settings.memory
    if exact.tiler.cost > _DEAR and not exact.tiler.is_linear:
        members = np.split(order, np.bincount(qp.labels[order]).cumsum()[:-1])
        cache = ColumnCache(gram, members, qp.labels, 0.8 * budget, at_once)
        budget -= min(0.8 * budget, cache.most_bytes)

    def improve_part(part: int) -> None:
        iterate, tol = state.iterate(part), state.tols[part]
        entries = min(max(budget / at_once / 24, 2**17), (len(iterate.beta) + LANES) ** 2)
        view = cache.view(classes[part]) if cache else gram
        watch = partial(state.watch, part)
        memory = state.run.scratch(int(entries))
        solver = WorkingSet(view, state.ledgers[part], memory, state.run, watch)
        if state.is_cold and not cache:
            sweep(solver, iterate, tol)
        else:
            changes = state.unaccounted[qp.span(part)]
            solver.account(iterate, EVERYONE, iterate.variables.rows, changes)
        noise = 4 * UNIT_ROUNDING * float(np.linalg.norm(iterate.beta))
        solver.descend(iterate, tol if gram is exact else max(0.8 * tol, noise, 1e-5))
        if exactly:
            solver.refine(iterate, exact, tol)
        state.parts_done += 1

    for wave in waves:
        state.run.map(improve_part, wave)


def _grams(state: State, order: Indices) -> tuple[Gram, Gram]:
    """Return the matrix to work in and the one to finish in. A wide box would swamp float32."""
    _, _, low, high, _ = state.variables
    is_safe = UNIT_ROUNDING * (high - low).max() * np.sqrt(state.qp.sizes.max()) <= 0.01
    if is_safe and (rough := in_float32(state.gram, order, state.run)):
        return rough, state.gram
    exact = in_float64(state.gram, order, state.run)
    return exact, exact


def _waves(classes: Mapping[int, Indices]) -> list[list[int]]:
    """Group the parts so that those in a group share no class."""
    waves: list[tuple[list[int], set[int]]] = []
    for part, own in classes.items():
        for parts, taken in waves[-64:]:
            if len(parts) < AT_ONCE and taken.isdisjoint(own):
                break
        else:
            parts, taken = [], set()
            waves.append((parts, taken))
        parts.append(part)
        taken.update(own)
    return [parts for parts, _ in waves]
