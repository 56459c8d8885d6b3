"""What a long computation is given: threads, a deadline and somewhere to report progress."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dualgap.core import pool, threads
from dualgap.core.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")


class Progress(NamedTuple):
    """A solver's report of where it stands."""

    iteration: int
    error: float  # the quantity that `tol` bounds
    parts_done: int = 0
    parts: int = 1


Reporter = Callable[[Progress], None]


@dataclass
class Run:
    """The resources of one fit or prediction. The default works on the calling thread alone."""

    threads: int = 1
    deadline: float = math.inf
    report: Reporter = lambda progress: None
    _interrupts: list[BaseException] = field(default_factory=list)  # shared with `replace` copies
    _scratch: dict[int, Floats] = field(default_factory=dict)  # by thread; shared likewise

    def out_of_time(self) -> bool:
        """Tell whether the deadline has passed. In a helper thread, also pass Ctrl-C on."""
        if self._interrupts:
            raise KeyboardInterrupt
        return time.monotonic() > self.deadline

    def scratch(self, size: int) -> Floats:
        """Return the calling thread's scratch space, which is valid until it next asks for it.

        The system clears new pages, and that would cost the many fits of a search a fifth more.
        """
        thread = threading.get_ident()
        if len(self._scratch.get(thread, ())) < size:
            self._scratch[thread] = np.empty(size)
        return self._scratch[thread][:size]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function` of each item, in order, with idle threads helping. Calls may nest.

        Cut the items by the size of the work, never by `threads`: then no result depends on it.
        """
        results: list[Any] = [None] * len(items)

        def task(index: int) -> None:
            self.out_of_time()
            results[index] = function(items[index])

        if min(self.threads, len(items)) > 1:
            pool.complete(pool.Job(task, len(items), self.threads, self._interrupts))
        else:
            for index in range(len(items)):
                task(index)
        return results


@contextmanager
def start_run(
    n_jobs: int | None = None, time_limit: float | None = None, report: Reporter = Run.report
) -> Iterator[Run]:
    """Yield a `Run` on `n_jobs` threads, with BLAS held to one thread meanwhile.

    `None` takes every core that the caller's BLAS and OpenMP limits allow. Negative numbers count
    back from there, and a positive one is taken as it is, as in joblib.
    """
    with threads.single_threaded_blas() as allowed:
        if n_jobs is None or n_jobs < 0:
            n_jobs = max(min(allowed, threads.cpu_count()) + 1 + (n_jobs or -1), 1)
        deadline = math.inf if time_limit is None else time.monotonic() + time_limit
        yield Run(n_jobs, deadline, report)
