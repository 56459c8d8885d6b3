"""What the benchmarks share."""

import time


def best_time(work, budget=1.0):
    """Repeat `work` until `budget` seconds are spent. Return its best time and its last result."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
