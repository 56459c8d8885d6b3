"""How rows in memory are laid out for speed: their form, their groups and their blocks."""

import math

import numpy as np

from dualgap.core.arrays import Rows
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.rows import as_csr, compress
from dualgap.core.run import Run
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear import newton
from dualgap.solvers.linear.newton.curvature import LARGEST_FORMED

_DENSITY = 0.25  # below which rows are faster to read as CSR
_WORK_OF_A_BLOCK = 150_000  # what one more costs, in entries
_HESSIAN_WORK = 0.008  # in an average Newton step, for each pair of a row's entries
_HESSIAN_ENTRIES = 4_000_000  # that all blocks' Hessians may have, or as many as the rows have


def fastest_form(X: Rows, run: Run) -> Rows:
    """Return dense rows in C order, or as CSR if they are mostly zeros."""
    if not isinstance(X, np.ndarray):  # in the index types that compiled code reads
        indices, indptr = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
        return as_csr(X.data, indices, indptr, X.shape[1])
    if X.size > 200_000 and X.shape[1] >= 64:
        sample = X[:: len(X) // 100 + 1]
        if np.count_nonzero(sample) < _DENSITY * sample.size:
            return compress(X, run)
    return np.ascontiguousarray(X)


def group_size(problem: LinearProblem, whole: StoredBlock) -> int:
    """Return how many subproblems should share each pass over the rows."""
    if not isinstance(whole.X, np.ndarray) and whole.X.nnz + problem.features > 100_000:
        return 1  # a sparse pass gains nothing from sharing, and fewer weights stay in the cache
    return newton.group_size(problem)


def blocks_of(
    problem: LinearProblem, whole: StoredBlock, run: Run, *, with_hessians: bool
) -> MemoryBlocks:
    """Return `whole` in so many blocks that their overhead about equals the work of one."""
    subproblems, width, entries = problem.shape
    rows, stored = len(whole.y), whole.X.size
    work, overhead = stored + 10 * rows * subproblems * width, _WORK_OF_A_BLOCK
    most = work / (80 * entries)  # every block returns sums of the size of the weights
    if with_hessians and (width * entries <= LARGEST_FORMED or problem.penalty.l1 > 0):
        hessians = subproblems * min(width * entries, LARGEST_FORMED) ** 2
        work += _HESSIAN_WORK * subproblems * width * stored * min(stored / rows, LARGEST_FORMED)
        overhead += hessians
        most = min(most, max(max(stored, _HESSIAN_ENTRIES) / hessians, 2))
    count = min(1.2 * math.sqrt(work / overhead), most)
    return MemoryBlocks(whole, 2 ** int(math.log2(max(count, 1))), run)
