"""Blocks that live on workers.

A shard is the blocks that one thread of one worker looks after. A round is one task per shard,
which takes the last round's task as an argument. So the blocks and their states never travel, and
after a worker is lost Dask replays the chain from the rows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar

from dualgap.cluster.tasks import gather, upload
from dualgap.core.arrays import spans
from dualgap.core.blocks import Round, RowBlock, Sums, total
from dualgap.core.threads import single_threaded_blas

_FAN_IN = 8  # the most sums that reach one task, or the client


@dataclass
class Shards:
    """A source of blocks on a cluster.

    Attributes
    ----------
    shards : for each shard, the future of its list of blocks
    homes, members : for each shard, the worker that it was given to and the numbers of its blocks
    sizes : the rows of each block
    shape : the rows and features of all blocks together
    most_on_a_worker : the most rows that any worker was given
    visits : for each shard, the future of its blocks' states and its last sums
    sums : the futures from which the last round's total came
    """

    is_remote: ClassVar = True

    client: Any
    shards: list[Any]
    homes: list[Any]
    members: list[list[int]]
    sizes: Sequence[int]
    shape: tuple[int, int]
    most_on_a_worker: int
    visits: list[Any] | None = None
    sums: list[Any] | None = None

    @classmethod
    def of(
        cls,
        client: Any,
        chunks: Sequence[Any],
        sizes: Sequence[int],
        features: int,
        builders: Sequence[Callable[[Any], RowBlock]],
    ) -> "Shards":
        """Return the blocks that `builders` make from the futures `chunks`, of `sizes` rows."""
        shards, loads, dealt = [], Counter[Any](), _deal(client, chunks, sizes)
        for worker, members in dealt:
            build = partial(_build, [builders[k] for k in members])
            shards.append(_submit_to(client, worker, build, *(chunks[k] for k in members)))
            loads[worker] += sum(sizes[k] for k in members)
        homes, groups = map(list, zip(*dealt, strict=True))
        shape = sum(sizes), features
        return cls(client, shards, homes, groups, sizes, shape, max(loads.values()))

    def submit(self, shard: int, task: Callable[..., Any], *arguments: Any) -> Any:
        """Return the future of `task(blocks, *arguments)`, for the blocks of one `shard`."""
        return _submit_to(self.client, self.homes[shard], task, self.shards[shard], *arguments)

    def transform(self, function: Callable[[RowBlock, Any], RowBlock], message: Any) -> None:
        """Replace each block by `function` of it and `message`, and forget the states.

        Were the old blocks kept too, Dask would count their rows twice, and spill them too soon.
        """
        messages = [upload(self.client, message)] * len(self.shards)
        self.shards = self._each(partial(_transform, function), self.shards, messages)
        self.visits = None

    def reduce(self, function: Round, message: Any) -> Sums:
        last = self.visits or [None] * len(self.shards)
        self.visits = self._each(partial(_visit, function, message), self.shards, last)
        sums = self._each(itemgetter(1), self.visits)
        while len(sums) > _FAN_IN:
            sums = self._each(total, [sums[span] for span in spans(len(sums), _FAN_IN)])
        # A client sends a batch every 10 ms. Releasing these now would delay the next round.
        self.sums = sums
        return total(gather(self.client, sums))

    def _each(self, task: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        return self.client.map(task, *arguments, pure=False)


def _submit_to(client: Any, worker: Any, task: Callable[..., Any], *arguments: Any) -> Any:
    return client.submit(task, *arguments, workers=worker, allow_other_workers=True, pure=False)


def _deal(client: Any, chunks: Sequence[Any], sizes: Sequence[int]) -> list[tuple[Any, list[int]]]:
    """Share the chunks among the threads. One moves only if its worker has more than its share."""
    threads = [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)]
    threads = threads or [None]  # the last worker has just died: any that comes will do
    holders, share = client.who_has(chunks), sum(sizes) / len(threads)
    members: list[list[int]] = [[] for _ in threads]
    loads, homes, spare = [0] * len(threads), defaultdict(list), []
    for thread, worker in enumerate(threads):
        homes[worker].append(thread)

    def give(k: int, thread: int) -> None:
        members[thread].append(k)
        loads[thread] += sizes[k]

    for k in sorted(range(len(chunks)), key=lambda k: -sizes[k]):
        near = [thread for worker in holders[chunks[k].key] for thread in homes[worker]]
        roomy = [at for at in near if loads[at] == 0 or loads[at] + sizes[k] / 2 < share]
        if roomy:
            give(k, min(roomy, key=loads.__getitem__))
        else:
            spare.append(k)
    for k in spare:
        give(k, loads.index(min(loads)))
    return [(worker, sorted(own)) for worker, own in zip(threads, members, strict=True) if own]


def _build(builders: Sequence[Callable[[Any], RowBlock]], *chunks: Any) -> list[RowBlock]:
    return [build(chunk) for build, chunk in zip(builders, chunks, strict=True)]


def _transform(
    function: Callable[[RowBlock, Any], RowBlock], blocks: list[RowBlock], message: Any
) -> list[RowBlock]:
    with single_threaded_blas():
        return [function(block, message) for block in blocks]


def _visit(
    function: Round, message: Any, blocks: list[RowBlock], last: tuple[list[Any], Sums] | None
) -> tuple[list[Any], Sums]:
    states = list(last[0]) if last else [None] * len(blocks)

    def visit(k: int) -> Sums:
        states[k], sums = function(blocks[k], states[k], message)
        return sums

    with single_threaded_blas():
        return states, total(map(visit, range(len(blocks))))
