"""What a method for rows in memory is given."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear import losses
from dualgap.problems.linear.bounds import GapEvaluator, RowState
from dualgap.problems.linear.frame import Frame, find_frame
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear.columns import take_columns
from dualgap.solvers.linear.layout import blocks_of


class WarmStart(NamedTuple):
    """Weights to start from and, if the rows may be the same, duals. Any values are safe."""

    weights: Floats
    duals: Floats | None = None

    def subset(self, subproblems: slice | Mask) -> "WarmStart":
        """Return the start of some of the subproblems."""
        duals = None if self.duals is None else self.duals[subproblems]
        return WarmStart(self.weights[subproblems], duals)

    def on_columns(self, columns: Indices) -> "WarmStart":
        """Return the start for some of the columns."""
        return WarmStart(self.weights.take(np.append(columns, -1), axis=-1), self.duals)


class LinearTask(NamedTuple):
    """A problem on the rows of `whole`, which `blocks` shares out, and how far to take it."""

    problem: LinearProblem
    whole: StoredBlock
    blocks: MemoryBlocks
    frame: Frame
    run: Run
    tol: float
    max_iter: int
    start: WarmStart | None

    @classmethod
    def of(
        cls, problem: LinearProblem, whole: StoredBlock, run: Run, tol: float, max_iter: int
    ) -> "LinearTask":
        """Return the task of solving `problem` from a cold start."""
        blocks = blocks_of(problem, whole, run, with_hessians=True)
        frame = find_frame(problem, blocks)
        return cls(problem, whole, _in_frame(blocks, frame), frame, run, tol, max_iter, None)

    def without_hessians(self) -> "LinearTask":
        """Return this task on the smaller blocks that a first-order method can afford."""
        blocks = blocks_of(self.problem, self.whole, self.run, with_hessians=False)
        if len(blocks.spans) == len(self.blocks.spans):
            return self
        return self._replace(blocks=_in_frame(blocks, self.frame))

    def after(self, iterations: int) -> "LinearTask":
        """Return this task with some of its iterations spent."""
        left = max(self.max_iter - iterations, 0)
        return self if self.max_iter < 0 else self._replace(max_iter=left)

    def on_columns(self, columns: Indices) -> "LinearTask":
        """Return this task with the weights of all other columns held at 0."""
        whole = self.whole._replace(X=take_columns(self.whole.X, columns))
        problem = self.problem._replace(features=len(columns))
        task = LinearTask.of(problem, whole, self.run, self.tol, self.max_iter)
        return task._replace(start=self.start and self.start.on_columns(columns))

    def starting_from(self, start: WarmStart) -> "LinearTask":
        """Return this task with a `start` that may come from other costs, or other rows."""
        W, duals = start
        if duals is not None:
            duals = duals * self._share_to_keep(W, duals)[:, None, None]
            # A proximal step with all but infinite smoothing projects them onto their boxes.
            smoothing, live = np.full(len(W), 1e100), np.ones(len(W), bool)
            duals = losses.prox(self.problem.loss, self.whole, duals, duals, smoothing, live)
        return self._replace(start=WarmStart(W, duals))

    def _share_to_keep(self, W: Floats, duals: Floats) -> Floats:
        """Return the factor on each subproblem's duals by which they best account for `W`.

        Duals at their bounds grow with the costs. But where the rows are all but separable, few
        are there, and the others stay as they were.
        """
        (loss, penalty, _, _), sizes = self.problem, abs(duals)
        bounded = sizes * (sizes > 0.999 * self.whole.costs[:, None])
        live = loss.squared | (2 * bounded.sum(axis=(1, 2)) < sizes.sum(axis=(1, 2)))
        slopes = (penalty.l2 * W + penalty.l1 * np.sign(W))[..., :-1]
        Xtu = self.frame.products(self.whole.X).accumulate(duals, live)
        implied = -Xtu[..., :-1] * (slopes != 0)
        fit, size = (implied * slopes).sum(axis=(1, 2)), (implied**2).sum(axis=(1, 2))
        return np.divide(fit, size, np.ones(len(W)), where=(fit > 0) & (fit < size))

    def gap_evaluator(self) -> GapEvaluator:
        """Return an evaluator of the duals that were last scattered."""
        return GapEvaluator(self.problem, self.frame, self.blocks, self.tol)

    def scatter(self, duals: Floats) -> None:
        """Give each block the duals of its rows. Of its state, only the scores are kept."""
        states = self.blocks.states
        for k, span in enumerate(self.blocks.spans):
            own = np.ascontiguousarray(duals[:, span])
            states[k] = RowState(own, states[k].scores) if states[k] else RowState(own)

    def gather(self, name: str) -> Floats:
        """Return one field of the blocks' states, for all the rows."""
        return np.concatenate([getattr(state, name) for state in self.blocks.states], axis=1)


def _in_frame(blocks: MemoryBlocks, frame: Frame) -> MemoryBlocks:
    """Give each block its `Products`, which every round would otherwise make anew."""
    blocks.blocks = [block._replace(X=frame.products(block.X)) for block in blocks.blocks]
    return blocks
