"""Training rows in blocks, which a solver reaches only by reducing a pure function over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from dualgap.core.arrays import Floats, Rows, spans
from dualgap.core.rows import as_csr
from dualgap.core.run import Run

Sums = tuple[Any, ...]


class RowBlock(Protocol):
    """Some of the training rows. There may be none."""

    @property
    def X(self) -> Rows:
        """The rows. A round reads them at most once, so they may be computed on demand."""

    @property
    def y(self) -> Floats:
        """The class indices or targets, as a float64 array."""

    @property
    def costs(self) -> Floats:
        """What each row's loss is multiplied by, as a float64 array."""


Round = Callable[[RowBlock, Any, Any], tuple[Any, Sums]]
"""`(block, its state, message) → (its new state, sums)`, changing none of its arguments.

The sizes of the message and the sums do not depend on the number of rows.
"""

Call = tuple[Round, Any]
"""A round with its message."""


class Blocks(Protocol):
    """A source of blocks, which also keeps a state for each. The first state is `None`."""

    is_remote: ClassVar[bool]
    """Whether a round is so expensive that it pays to add work to it that may not be needed."""

    def reduce(self, function: Round, message: Any) -> Sums:
        """Apply `function` to each block, keep the new states, and return the `total` sums."""


@dataclass(frozen=True)
class Largest:
    """An entry of `Sums` that is combined by taking the maximum."""

    value: Any

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(np.maximum(self.value, other.value))


def total(sums: Iterable[Sums]) -> Sums:
    """Add up the sums of several blocks, entry by entry and in order."""
    remaining = iter(sums)
    result = next(remaining)
    for more in remaining:
        result = tuple(a + b for a, b in zip(result, more, strict=True))
    return result


def together(block: RowBlock, state: Any, calls: Sequence[Call]) -> tuple[Any, Sums]:
    """Make one round of several, since a cluster charges for each. Their sums follow each other."""
    sums: Sums = ()
    for function, message in calls:
        state, more = function(block, state, message)
        sums += more
    return state, sums


class StoredBlock(NamedTuple):
    """A block whose rows are in memory."""

    X: Rows
    y: Floats
    costs: Floats


class MemoryBlocks:
    """`count` views of one stored block, shared out among the threads of `run`."""

    is_remote: ClassVar = False

    def __init__(self, whole: StoredBlock, count: int, run: Run) -> None:
        self.run = run
        self.spans = spans(len(whole.y), -(-len(whole.y) // count))
        self.blocks = [whole] if count == 1 else [_view(whole, span) for span in self.spans]
        self.states: list[Any] = [None] * len(self.blocks)

    def reduce(self, function: Round, message: Any) -> Sums:
        def visit(k: int) -> Sums:
            self.states[k], sums = function(self.blocks[k], self.states[k], message)
            return sums

        if len(self.blocks) == 1:
            return visit(0)
        return total(self.run.map(visit, range(len(self.blocks))))


def _view(whole: StoredBlock, span: slice) -> StoredBlock:
    X = whole.X
    if isinstance(X, np.ndarray):
        rows = X[span]
    else:  # slicing would copy
        indptr = X.indptr[span.start : span.stop + 1]
        stored = slice(indptr[0], indptr[-1])
        rows = as_csr(X.data[stored], X.indices[stored], indptr - indptr[0], X.shape[1])
    return StoredBlock(rows, whole.y[span], whole.costs[span])
