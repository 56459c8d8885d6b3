"""The process's one thread pool, and the hold on BLAS while we run threads of our own."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import joblib
import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before the libraries are listed)
from threadpoolctl import ThreadpoolController


class _Libraries(NamedTuple):
    shared: ThreadpoolController  # BLAS with one limit for the whole process
    local: ThreadpoolController  # BLAS with a limit per thread
    openmp: ThreadpoolController


@cache
def _libraries() -> _Libraries:
    loaded = ThreadpoolController()
    paths: dict[bool, list[str]] = {False: [], True: []}
    for blas in loaded.select(user_api="blas").info():
        per_thread = blas["internal_api"] == "mkl" or blas.get("threading_layer") == "openmp"
        paths[per_thread].append(blas["filepath"])
    shared, local = loaded.select(filepath=paths[False]), loaded.select(filepath=paths[True])
    return _Libraries(shared, local, loaded.select(user_api="openmp"))


@cache
def cpu_count() -> int:
    """Return the cores that this process may use, by its affinity and its container's quota."""
    return joblib.cpu_count()


@cache
def pool() -> ThreadPoolExecutor:
    """Return the helper threads, which concurrent fits share. Callers work too, so one is spare."""
    return ThreadPoolExecutor(
        max(cpu_count() - 1, 1), "dualgap", lambda: _libraries().local.limit(limits=1)
    )


def _limit(*controllers: ThreadpoolController) -> int:
    limits = [lib.num_threads for each in controllers for lib in each.lib_controllers]
    return min([cpu_count(), *filter(None, limits)])


class _SharedHold:
    """Holds process-wide BLAS at one thread, from the first of overlapping runs to the last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.callers_limit = 1
        self.limiter: Any = None

    def acquire(self) -> int:
        with self.lock:
            if self.holders == 0:
                shared = _libraries().shared
                self.callers_limit = _limit(shared)
                self.limiter = shared.limit(limits=1)
                # threadpoolctl lets no other thread restore a limit until a block has ended here.
                with shared.limit():
                    pass
            self.holders += 1
            return self.callers_limit

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                with self.limiter:
                    pass


_hold = _SharedHold()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Keep BLAS to one thread, and yield the number of threads that the caller's limits allow."""
    libraries, hold = _libraries(), _hold
    allowed = min(_limit(libraries.local, libraries.openmp), hold.acquire())
    try:
        with libraries.local.limit(limits=1) if libraries.local else nullcontext():
            yield allowed
    finally:
        hold.release()


def _start_afresh() -> None:
    """Forget the parent's threads, which a forked child does not have."""
    global _hold
    pool.cache_clear()
    cpu_count.cache_clear()
    if _hold.holders:
        _hold.limiter.restore_original_limits()
    _hold = _SharedHold()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
