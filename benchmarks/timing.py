"""Clocks, peers and the table of ratios that the benchmarks share."""

import importlib.util
import statistics
import time


def best_time(work, budget=1.0, clock=time.perf_counter):
    """Return the shortest time of `work`, which is repeated until `budget` seconds are spent.

    A first call of under a second is not counted against the budget: it may have loaded code.
    """
    times = []
    while not times or (times[0] < 1 and sum(times[1:]) < budget):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def warm_time(work):
    """Return the best time of `work` after a first call, which may compile or start workers."""
    work()
    return best_time(work)


def peers():
    """Return scikit-learn's `svm` module, and scikit-learn-intelex's if it is installed."""
    names = [name for name in ("sklearn", "sklearnex") if importlib.util.find_spec(name)]
    return {name: importlib.import_module(f"{name}.svm") for name in names}


def report(name, ours, theirs):
    """Print our seconds beside those of the fastest peer in `theirs`, and return the ratio."""
    peer = min(theirs, key=theirs.get)
    ratio = theirs[peer] / ours
    print(f"{ratio:8.2f}x {ours:9.4f} s {theirs[peer]:9.4f} s {peer:9}  {name}", flush=True)
    return ratio


def summarise(ratios):
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")
