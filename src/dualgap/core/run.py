"""What a long computation is given: threads, a deadline and somewhere to report progress."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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
    subproblems_done: int = 0
    subproblems: int = 1


Reporter = Callable[[Progress], None]


class OutOfTimeError(Exception):
    """Work that has no useful partial result met the deadline."""


@dataclass
class Run:
    """The resources of one fit or prediction. The default works on the calling thread alone."""

    threads: int = 1
    deadline: float = math.inf
    report: Reporter = lambda progress: None
    _interrupts: list[BaseException] = field(default_factory=list)  # shared with `replace` copies
    _spare: list[Floats] = field(default_factory=list)  # scratch space; shared likewise

    def out_of_time(self) -> bool:
        """Tell whether the deadline has passed. In a helper thread, also pass Ctrl-C on."""
        if self._interrupts:
            raise KeyboardInterrupt
        return time.perf_counter() > self.deadline

    def check_deadline(self) -> None:
        """Raise `OutOfTimeError` if the deadline has passed."""
        if self.out_of_time():
            raise OutOfTimeError

    def unhurried(self, seconds: float = math.inf) -> "Run":
        """Return this run with a deadline that is so many `seconds` later."""
        return (
            self if self.deadline == math.inf else replace(self, deadline=self.deadline + seconds)
        )

    @contextmanager
    def scratch(self, size: int) -> Iterator[Floats]:
        """Lend `size` floats of scratch space, which later calls use again.

        The system clears new pages, and that would cost the many fits of a search a fifth more.
        """
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = np.empty(size)
        memory = memory if len(memory) >= size else np.empty(size)
        yield memory[:size]
        self._spare.append(memory)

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

    def each(self, function: Callable[[Item], None], items: Sequence[Item], at_once: int) -> None:
        """Do `map` for its effects, with at most `at_once` items in hand."""
        pending = iter(items)

        def drain(_: int) -> None:
            try:
                for item in pending:
                    self.out_of_time()
                    function(item)
            finally:
                list(pending)  # after an error, leave nothing for the other threads to start

        self.map(drain, range(min(at_once, self.threads, len(items))))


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
        deadline = math.inf if time_limit is None else time.perf_counter() + time_limit
        yield Run(n_jobs, deadline, report)
