"""How a `DualQP` will be solved: a frozen record that can be printed, and injected in tests."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.kernels.operator import KernelOperator

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
LARGEST_BLOCK = 3072  # variables; in a larger one, SMO spends its time on rows that hardly matter


class Method(Enum):
    """How a subproblem is solved."""

    DIRECT = "as one block"
    SWEEP = "by a sweep, then working sets"
    GREEDY = "by working sets that grow"


class Storage(Enum):
    """What a batch keeps of the kernel matrix."""

    NONE = "no stored entries"
    TABLE = "a table of their classes"
    CACHE = "a cache"


class Sizes(NamedTuple):
    """The sizes of a decomposition's working sets.

    Attributes
    ----------
    block : the most variables that are solved at once
    is_frugal : whether to bring in few new variables at a time, because each costs a column
    """

    block: int
    is_frugal: bool = False
    first_chunk: int = 1024

    @property
    def neighbourhood(self) -> int:
        """A block among more free variables than fit. Small ones stay in the CPU's cache."""
        return 2 * min(self.block, LARGEST_BLOCK) // 3

    def newcomers(self, vectors: int) -> int:
        """Return the most violators to bring into a block, when there are so many `vectors`."""
        return max(128, vectors // 3) if self.is_frugal else 2**62

    def with_margin(self, active: int) -> int:
        """Return how many variables to solve for: the `active`, and some that may become so."""
        return int(1.15 * active) + min(100, self.block // 8)

    def shrunk(self, variables: int, active: int) -> int:
        """Return how many `variables` to keep up to date for a while; 0 unless that is few."""
        return max(3 * active, variables // 10) if variables > max(self.block, 7.5 * active) else 0

    def is_settled(self, active: int, free: int) -> bool:
        """Tell whether so few variables want to leave a bound that the free set is about final."""
        return active - free < 0.02 * free

    def pool(self, active: int) -> int:
        """Return how many variables a sweep keeps in play."""
        return active + min(64 + 4 * active, max(512, active // 6))

    def chunk(self, size: int, admitted: int, vectors: int, pool: int) -> int:
        """Return enough variables for about a pool's worth of support vectors.

        That at most doubles the rows seen, unless so few matter that a poor guess costs little.
        """
        rate = max(vectors, 1) / max(admitted, 1)
        most = max(admitted, min(10 * admitted, 200 / rate))
        count = max(self.first_chunk, int(min(most, max(max(1000, 0.7 * pool) / rate, size / 64))))
        return count if admitted + 1.3 * count < size else size


class Stage(NamedTuple):
    """Batches of subproblems that are solved alike, `at_once` of them side by side.

    Attributes
    ----------
    row_bytes, storage_bytes : what a batch has for the rows of a block, and for its `storage`
    """

    batches: list[Indices]
    method: Method
    storage: Storage
    dtype: np.dtype
    sizes: Sizes
    at_once: int
    row_bytes: int
    storage_bytes: int = 0

    def __str__(self) -> str:
        megabytes = (self.row_bytes + self.storage_bytes) / 2**20
        return (
            f"Subproblems: {sum(map(len, self.batches)):,}, each {self.method.value}, in "
            f"{self.dtype} with {self.storage.value}. Batches: {len(self.batches):,}, up to "
            f"{min(self.at_once, len(self.batches))} at once with {megabytes:,.1f} MB each. "
            f"Blocks: up to {self.sizes.block:,} variables."
        )


class Plan(NamedTuple):
    """The `stages`, in order. If it `tabulates`, they all read one table of the whole matrix."""

    stages: list[Stage]
    tabulates: bool = False
    shortcut: KernelOperator | None = None

    def __str__(self) -> str:
        first = "Compute the whole kernel matrix first." if self.tabulates else self.shortcut
        return "\n".join(str(step) for step in (first, *self.stages) if step)
