"""What a method for rows in memory is given."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear.bounds import Judge, RowState
from dualgap.problems.linear.problem import Frame, Problem


class Start(NamedTuple):
    """Weights to start from and, if the rows may be the same, duals. Any values are safe."""

    weights: Floats
    duals: Floats | None = None

    def of_parts(self, parts: slice | Mask) -> "Start":
        """Return the start of some of the parts."""
        return Start(self.weights[parts], None if self.duals is None else self.duals[parts])


class Task(NamedTuple):
    """A problem on the rows of `whole`, which `blocks` shares out, and how far to take it."""

    problem: Problem
    whole: StoredBlock
    blocks: MemoryBlocks
    frame: Frame
    run: Run
    tol: float
    max_iter: int
    start: Start | None

    def judge(self) -> Judge:
        """Return a judge of the duals that were last dealt."""
        return Judge(self.problem, self.frame, self.blocks, self.tol)

    def deal(self, duals: Floats) -> None:
        """Give each block the duals of its rows, as its state."""
        spans = self.blocks.spans
        self.blocks.states = [RowState(np.ascontiguousarray(duals[:, at])) for at in spans]

    def collect(self, name: str) -> Floats:
        """Return one field of the blocks' states, for all the rows."""
        return np.concatenate([getattr(state, name) for state in self.blocks.states], axis=1)
