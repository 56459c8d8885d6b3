"""Running tasks on a Dask cluster, and waiting for them without hanging."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from operator import attrgetter
from typing import Any

import dask
import dask.array as da
import numpy as np

from dualgap.core.errors import DualgapError, import_extra

distributed = import_extra("distributed", "dask")


class ClusterError(DualgapError, RuntimeError):
    """A cluster lost something that it could not compute again."""


def current_client() -> Any:
    """Return the `Client` in use, or `None` if there is none."""
    try:
        return distributed.Client.current()
    except ValueError:
        return None


def upload(client: Any, value: Any) -> Any:
    """Send `value` once, and return its future. Unlike scattered data, it outlives any worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(partial(_constant, value), pure=False)


def start_on_chunks(client: Any, function: Callable[..., Any], X: Any, *columns: Any) -> list[Any]:
    """Return the futures of `function` of each chunk of rows, and of the `columns` beside it.

    All are one graph, so a source that they share is computed once. A column may be a constant.
    """
    indexed = [item for c in columns for item in (c, "i" if isinstance(c, da.Array) else None)]
    task = partial(_on_whole_rows, function)
    results = da.blockwise(task, "i", X, "ij", *indexed, align_arrays=False, meta=np.empty(0))
    return sorted(distributed.futures_of(client.persist(results)), key=attrgetter("key"))


def gather(client: Any, futures: Sequence[Any]) -> list[Any]:
    """Return the results of `futures`. Dask recomputes what a lost worker held, where it can."""
    try:
        _wait(client, futures)
        return client.gather(futures)
    except CancelledError as error:
        raise ClusterError(
            "The cluster lost rows that it cannot compute again, so there is no model. Rows that "
            "were scattered die with their worker; read them in tasks, from files for example."
        ) from error
    except distributed.KilledWorker as error:
        raise ClusterError(
            "Workers kept dying on the same task, so there is no model. The usual cause is too "
            "little memory: add workers, or use smaller chunks."
        ) from error


def _wait(client: Any, futures: Sequence[Any]) -> None:
    """Wait for all `futures`, unless the cluster stays without workers."""
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    last_seen = time.perf_counter()
    while True:
        try:
            distributed.wait(futures, timeout=1)
            return
        except TimeoutError:
            if client.nthreads():
                last_seen = time.perf_counter()
        if time.perf_counter() - last_seen > patience:
            raise ClusterError(
                f"The cluster has had no workers for {patience:g} seconds, so there is no model. "
                "If they are still starting, call client.wait_for_workers(1) first."
            )


def _constant(value: Any) -> Any:
    return value


def _on_whole_rows(function: Callable[..., Any], across: list[Any], *columns: Any) -> Any:
    (rows,) = across
    return function(rows, *columns)
