"""The process's one pool of helper threads, which concurrent and nested maps share.

Ctrl-C can raise at any line on the main thread. So the state is changed only under a plain lock,
in steps that are safe to repeat, and threads sleep on queues, where a needless wake-up is harmless.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from operator import length_hint
from queue import SimpleQueue

from dualgap.core.threads import limit_own_blas

_enclosing: ContextVar[tuple["Job", ...]] = ContextVar("enclosing jobs", default=())


class Job:
    """The calls `task(0)` to `task(size - 1)`, which with nested jobs use up to `threads`."""

    def __init__(
        self, task: Callable[[int], None], size: int, threads: int, interrupts: list[BaseException]
    ) -> None:
        self.task, self.size, self.threads, self.interrupts = task, size, threads, interrupts
        self.pending = iter(range(size))  # `next` is atomic, so claiming a call takes no lock
        self.errors: dict[int, BaseException] = {}
        self.context = copy_context()  # helpers see the caller's `np.errstate`
        self.ancestors = _enclosing.get()
        self.owner: SimpleQueue = SimpleQueue()  # a thread is known by the queue that it sleeps on
        self.helpers: set[SimpleQueue] = set()
        # The pool's threads that work for the outermost job, at any depth.
        self.crew: set[SimpleQueue] = self.ancestors[0].crew if self.ancestors else set()

    def admits(self, awaited: "Job | None") -> bool:
        """Tell whether a thread may help, if it is idle or is waiting for the job `awaited`.

        A waiting thread takes only work that its own job waits for. Other work could hold it up,
        overwrite its scratch space or need a lock that it holds.
        """
        if not length_hint(self.pending) or len(self.helpers) >= self.threads - 1:
            return False
        return awaited in self.ancestors if awaited else len(self.crew) < self.threads - 1

    def work(self) -> None:
        """Make calls until none is left to claim."""
        self.context.copy().run(self._work)

    def _work(self) -> None:
        _enclosing.set((*self.ancestors, self))
        index = -1
        try:
            for index in self.pending:
                self.task(index)
        except BaseException as error:
            self.fail(index, error)

    def fail(self, index: int, error: BaseException) -> None:
        """Record an error and start no more calls. Ctrl-C also stops those that are under way."""
        if not isinstance(error, Exception):
            self.interrupts.append(error)
        self.errors[index] = error
        for _ in self.pending:
            pass


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.size = 0
        self.jobs: list[Job] = []
        self.sleepers: dict[SimpleQueue, Job | None] = {}  # each with the job that it waits for

    def complete(self, job: Job) -> None:
        try:
            self._open(job)
            job.work()
            self._help(job.owner, job)
        except BaseException as interrupt:
            job.fail(-1, interrupt)
            self._help(job.owner, job)

    def _open(self, job: Job) -> None:
        with self.lock:
            self.jobs.append(job)
            suited = [thread for thread, awaited in self.sleepers.items() if job.admits(awaited)]
            for thread in suited[1 - min(job.threads, job.size) :]:  # the last have warm caches
                thread.put(None)
                del self.sleepers[thread]
            missing = job.threads - 1 - self.size
            self.size += max(missing, 0)
        with suppress(RuntimeError):  # no thread can start at exit, and the owner needs none
            for _ in range(missing):
                threading.Thread(target=self._serve, name="dualgap", daemon=True).start()

    def _serve(self) -> None:
        limit_own_blas()
        self._help(SimpleQueue(), None)

    def _help(self, thread: SimpleQueue, awaited: Job | None) -> None:
        """Work or sleep until `awaited` has ended."""
        while step := self._next_step(thread, awaited):
            step()
            del step  # a sleeping thread must not keep a finished job's arrays alive

    def _next_step(self, thread: SimpleQueue, awaited: Job | None) -> Callable[[], object] | None:
        with self.lock:
            self.sleepers.pop(thread, None)
            for job in self.jobs:
                if thread in job.helpers:
                    if len(job.helpers) == 1:
                        job.owner.put(None)
                    job.helpers.remove(thread)
                    job.crew.discard(thread)
            if awaited and not awaited.helpers:
                self.jobs = [job for job in self.jobs if job is not awaited]
                return None
            suited = [job for job in self.jobs if job.admits(awaited)]
            if not suited:
                self.sleepers[thread] = awaited
                return thread.get
            job = min(suited, key=lambda job: len(job.helpers))
            job.helpers.add(thread)
            if not awaited:
                job.crew.add(thread)
            return job.work


_pool = _Pool()


def complete(job: Job) -> None:
    """Do `job`, with idle threads helping. Of its errors, raise the one that a plain loop would."""
    _pool.complete(job)
    if job.interrupts:
        raise job.interrupts[0]
    if job.errors:
        raise job.errors[min(job.errors)]


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]
