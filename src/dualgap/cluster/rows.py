"""Rows that stay on the workers, and are reached by their numbers."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from dualgap.cluster.shards import Shards
from dualgap.cluster.tasks import gather
from dualgap.core.arrays import Indices, Rows, spans
from dualgap.core.blocks import RowBlock
from dualgap.core.threads import single_threaded_blas

Prepare = Callable[..., Callable[[Rows], Any]]
"""Makes, on a worker, the function that is applied to each batch of its rows."""


class RemoteRows:
    """The `X` of some `shards`. Indexing it brings those rows to the client.

    Its tasks depend only on the shards, so a lost worker costs its rows and the current round.

    Attributes
    ----------
    size, dtype : as those of an array, or of a sparse matrix
    """

    is_remote: ClassVar = True

    def __init__(self, shards: Shards) -> None:
        self.shards, self.client, self.shape = shards, shards.client, shards.shape
        sizes, dtypes = zip(*self.collect(attrgetter("X.size", "X.dtype")), strict=True)
        self.size, self.dtype = sum(sizes), np.result_type(*dtypes)
        self._bounds = np.append(0, np.cumsum(shards.sizes))

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return `function(block, *arguments)` for each block, in the order of the rows."""
        count = len(self.shards.members)
        tasks = [self.shards.submit(k, _on_blocks, function, *arguments) for k in range(count)]
        results = [result for shard in gather(self.client, tasks) for result in shard]
        return [results[k] for k in np.concatenate(self.shards.members).argsort()]

    def __getitem__(self, rows: Indices) -> Rows:
        if len(rows) == 0:
            return self[np.zeros(1, np.int64)][:0]
        return self.map(rows, self.shape[0], _unchanged)

    def together(self, rows: Indices) -> Any:
        """Return the future of `X[rows]`, which goes from worker to worker."""
        pieces, order = self._start(rows, self.shape[0], _unchanged)
        return self.client.submit(_joined, order, *pieces, pure=False)

    def map(self, rows: Indices, batch: int, prepare: Prepare, *arguments: Any) -> Any:
        """Return `prepare(*arguments)(X[rows])`, computed where they lie, a `batch` at a time."""
        pieces, order = self._start(rows, batch, prepare, *arguments)
        return _joined(order, *gather(self.client, pieces))

    def _start(self, rows: Indices, *work: Any) -> tuple[list[Any], Indices]:
        """Start a task on each shard that has some `rows`. Return those, and each row's place."""
        is_chosen, places = np.zeros(self.shape[0], bool), np.empty(self.shape[0], np.int64)
        is_chosen[rows] = True
        masks, pieces, count = np.split(is_chosen, self._bounds[1:-1]), [], 0
        for shard, members in enumerate(self.shards.members):
            own = np.concatenate([self._bounds[k] + np.flatnonzero(masks[k]) for k in members])
            if len(own):
                packed = tuple(np.packbits(masks[k]) for k in members)
                pieces.append(self.shards.submit(shard, _on_rows, packed, *work))
                places[own], count = np.arange(count, count + len(own)), count + len(own)
        return pieces, places[rows]


def _on_blocks(blocks: list[RowBlock], function: Callable[..., Any], *arguments: Any) -> list[Any]:
    with single_threaded_blas():
        return [function(block, *arguments) for block in blocks]


def _on_rows(
    blocks: list[RowBlock], masks: tuple[Any, ...], batch: int, prepare: Prepare, *arguments: Any
) -> Any:
    with single_threaded_blas():
        function, results = prepare(*arguments), []
        for block, mask in zip(blocks, masks, strict=True):
            rows = np.flatnonzero(np.unpackbits(mask))
            results += [function(block.X[rows[span]]) for span in spans(len(rows), batch)]
    return _joined(slice(None), *results)


def _joined(order: Indices | slice, *pieces: Any) -> Any:
    stacked = sp.vstack(pieces, "csr") if sp.issparse(pieces[0]) else np.concatenate(pieces)
    return stacked[order]


def _unchanged() -> Callable[[Rows], Rows]:
    return lambda rows: rows
