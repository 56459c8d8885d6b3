"""A near-optimal start for a large QP, from one pass that admits the variables in chunks.

A newcomer is judged by the model so far, so most take their final value at once. This is the online
pass of LASVM (Bordes and others, JMLR 6, 2005), done in blocks. It computes each kernel entry
between a row and a support vector about once, where greedy blocks from β = 0 take three to six.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.kernel.qp import scattered
from dualgap.solvers.kernel.iterate import Iterate, Survey
from dualgap.solvers.kernel.working_set import WorkingSet

_FIRST_CHUNK = 1024
_PRECISION = 0.03  # of a block's solution, as a share of its violation; the next chunk disturbs it


def sweep(solver: WorkingSet, whole: Iterate, tol: float) -> None:
    """Improve `whole`, whose β is feasible and whose gradient is still that of β = 0."""
    rows, size = whole.variables.rows, len(whole.beta)
    start, turns = whole.beta.copy(), scattered(rows) * (size / 2.0**64)
    whole.beta[:] = 0
    # The blocks keep the pool's gradients current. The true ones wait until the end.
    guide = Iterate(whole.variables, whole.beta, np.zeros(size), np.zeros(size))
    pool: Indices = rows[:0]
    admitted = 0
    history: list[tuple[Indices, Indices, Floats]] = []
    while admitted < size:
        count = size if solver.is_stopped() else _chunk_size(whole.beta, admitted, len(pool))
        chunk: Indices = np.flatnonzero((admitted <= turns) & (turns < admitted + count))
        admitted += count
        whole.beta[chunk] = start[chunk]
        solver.account(whole, chunk, rows, whole.beta)
        solver.account(guide, pool, rows[chunk], start[chunk])
        guide.gradient[chunk] = whole.gradient[chunk]

        present = np.sort(np.concatenate([pool, chunk]), kind="stable")
        survey = Survey(guide.take(present))
        pool = present[survey.most_urgent(min(_in_play(survey), solver.largest_block))]
        block = guide.take(pool)
        history.append((chunk, pool, block.beta.copy()))
        solver.solve_block(block, max(_PRECISION * survey.violation, tol))
        whole.beta[pool], guide.gradient[pool] = block.beta, block.gradient
        solver.watch(whole.beta, survey.violation)
        survey = Survey(block)
        pool = pool[survey.nearest(_in_play(survey))]

    earlier = whole.beta.copy()  # wound back to what each chunk saw
    for chunk, pool, beta in reversed(history):
        earlier[pool] = beta
        solver.account(whole, chunk, rows, whole.beta - earlier)
        earlier[chunk] = 0


def _in_play(survey: Survey) -> int:
    """Return how many variables to keep: the contested, and some content ones near the margin."""
    return survey.contested + min(64 + 4 * survey.contested, 512)


def _chunk_size(beta: Floats, admitted: int, pool: int) -> int:
    """Return enough variables for about a pool's worth of support vectors.

    That at most doubles the rows seen, unless so few matter that a poor guess costs little.
    """
    rate = max(int(np.count_nonzero(beta)), 1) / max(admitted, 1)
    most = max(admitted, min(10 * admitted, 200 / rate))
    count = max(_FIRST_CHUNK, int(min(most, max(1000, 0.7 * pool) / rate)))
    return count if admitted + 1.3 * count < len(beta) else len(beta)
