"""Sharing a time limit among subproblems, so that the last classes get a model too."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dualgap.core.run import Item, Result, Run


def map_in_shares(
    run: Run, function: Callable[[Item, Run], Result], items: Sequence[Item]
) -> list[Result]:
    """Do `run.map`, giving each item a `Run` whose deadline is its share of the time left."""
    if run.deadline == math.inf:
        return run.map(lambda item: function(item, run), items)

    def in_share(index: int) -> Result:
        now, turns = time.perf_counter(), math.ceil((len(items) - index) / run.threads)
        return function(items[index], replace(run, deadline=now + (run.deadline - now) / turns))

    return run.map(in_share, range(len(items)))
