"""What a method for rows in memory is given."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear.bounds import Judge, RowState
from dualgap.problems.linear.problem import Frame, Problem, find_frame
from dualgap.solvers.linear.layout import blocks_of


class Start(NamedTuple):
    """Weights to start from and, if the rows may be the same, duals. Any values are safe."""

    weights: Floats
    duals: Floats | None = None

    def of_parts(self, parts: slice | Mask) -> "Start":
        """Return the start of some of the parts."""
        return Start(self.weights[parts], None if self.duals is None else self.duals[parts])

    def on_columns(self, columns: Indices) -> "Start":
        """Return the start for some of the columns."""
        return Start(self.weights.take(np.append(columns, -1), axis=-1), self.duals)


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

    @classmethod
    def of(
        cls, problem: Problem, whole: StoredBlock, run: Run, tol: float, max_iter: int
    ) -> "Task":
        """Return the task of solving `problem` from a cold start."""
        blocks = blocks_of(problem, whole, run)
        return cls(problem, whole, blocks, find_frame(problem, blocks), run, tol, max_iter, None)

    def after(self, iterations: int) -> "Task":
        """Return this task with some of its iterations spent."""
        left = max(self.max_iter - iterations, 0)
        return self if self.max_iter < 0 else self._replace(max_iter=left)

    def on_columns(self, columns: Indices) -> "Task":
        """Return this task with the weights of all other columns held at 0."""
        X = self.whole.X
        whole = self.whole._replace(
            X=X.take(columns, 1) if isinstance(X, np.ndarray) else X[:, columns]
        )
        problem = self.problem._replace(features=len(columns))
        task = Task.of(problem, whole, self.run, self.tol, self.max_iter)
        return task._replace(start=self.start and self.start.on_columns(columns))

    def starting_from(self, start: Start) -> "Task":
        """Return this task with a `start` that may come from other costs, or other rows."""
        W, duals = start
        if duals is not None:
            duals = duals * self._share_to_keep(W, duals)[:, None, None]
            # A proximal step with all but infinite inertia projects them onto their boxes.
            inertia, live = np.full(len(W), 1e100), np.ones(len(W), bool)
            duals, _ = self.problem.loss.respond(self.whole, duals, duals, inertia, live)
        return self._replace(start=Start(W, duals))

    def _share_to_keep(self, W: Floats, duals: Floats) -> Floats:
        """Return the factor on each part's duals by which they best account for the weights `W`.

        Duals at their bounds grow with the costs. But where the rows are all but separable, few
        are there, and the others stay as they were.
        """
        (loss, penalty, _, _), sizes = self.problem, abs(duals)
        bounded = sizes * (sizes > 0.999 * self.whole.costs[:, None])
        live = loss.squared | (2 * bounded.sum(axis=(1, 2)) < sizes.sum(axis=(1, 2)))
        slopes = (penalty.l2 * W + penalty.l1 * np.sign(W))[..., :-1]
        pulls = -self.frame.products(self.whole.X).accumulate(duals, live)[..., :-1] * (slopes != 0)
        fit, size = (pulls * slopes).sum(axis=(1, 2)), (pulls**2).sum(axis=(1, 2))
        return np.divide(fit, size, np.ones(len(W)), where=(fit > 0) & (fit < size))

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
