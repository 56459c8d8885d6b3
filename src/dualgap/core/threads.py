"""How many threads we may use, and the hold on BLAS while we run threads of our own."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from threadpoolctl import LibController, ThreadpoolController

Limits = dict[LibController, int]


class _Libraries(NamedTuple):
    shared: list[LibController]  # BLAS with one limit for the whole process
    local: list[LibController]  # BLAS with a limit per thread
    openmp: list[LibController]
    none: ThreadpoolController


def _libraries() -> _Libraries:
    return _list_libraries("scipy.linalg" in sys.modules)  # which loads a BLAS of its own


@cache
def _list_libraries(with_scipy: bool) -> _Libraries:
    loaded = ThreadpoolController()
    libraries = _Libraries([], [], [], loaded.select(filepath=[]))
    for library in loaded.lib_controllers:
        if library.user_api == "openmp":
            libraries.openmp.append(library)
        elif library.internal_api == "mkl" or library.info().get("threading_layer") == "openmp":
            libraries.local.append(library)
        else:
            libraries.shared.append(library)
    return libraries


@cache
def cpu_count() -> int:
    """Return the cores that this process may use, by its affinity and its container's quota."""
    import joblib  # slow to import, and not needed where `n_jobs` is given

    return joblib.cpu_count()


def _get_limits(libraries: list[LibController]) -> Limits:
    return {library: limit for library in libraries if (limit := library.num_threads)}


def _set_limits(limits: Limits) -> None:
    if limits:
        for library, limit in limits.items():
            library.set_num_threads(limit)
        # threadpoolctl lets no other thread set a limit until a block has ended on this one.
        with _libraries().none.limit():
            pass


def limit_own_blas() -> None:
    """Keep the calling thread's BLAS calls to one thread, where BLAS has a limit per thread."""
    _set_limits(dict.fromkeys(_libraries().local, 1))


class _SharedHold:
    """Holds process-wide BLAS at one thread, from the first of overlapping runs to the last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: set[object] = set()
        self.callers_limits: Limits = {}

    def acquire(self, holder: object) -> Limits:
        with self.lock:
            self.holders.add(holder)
            if not self.callers_limits:
                self.callers_limits = _get_limits(_libraries().shared)
                _set_limits(dict.fromkeys(self.callers_limits, 1))
            return self.callers_limits

    def release(self, holder: object) -> None:
        with self.lock:
            self.holders.discard(holder)
            if not self.holders:
                _set_limits(self.callers_limits)
                self.callers_limits = {}


_hold = _SharedHold()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Keep BLAS to one thread, and yield the number of threads that the caller's limits allow."""
    libraries, holder = _libraries(), object()
    local = _get_limits(libraries.local)

    def restore() -> None:
        _hold.release(holder)
        _set_limits(local)

    try:
        limits = _get_limits(libraries.openmp) | local | _hold.acquire(holder)
        limit_own_blas()
        yield min(limits.values(), default=sys.maxsize)
    finally:
        try:
            restore()
        except BaseException:  # Ctrl-C cut it short
            restore()
            raise


def _start_afresh() -> None:
    """Forget the parent's runs, whose threads a forked child does not have."""
    global _hold
    cpu_count.cache_clear()
    _set_limits(_hold.callers_limits)
    _hold = _SharedHold()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
