"""Time and memory at millions of generated rows, on one machine and on a local Dask cluster.

python benchmarks/scaling.py rows 5000000
python benchmarks/scaling.py workers linear 2000000
python benchmarks/scaling.py exact 200000
"""

import pickle
import resource
import sys
import time

import numpy as np

from dualgap import SVC, HingeClassifier, LinearSVC, NystroemSVC

CHUNK = 100_000
MODELS = {  # each with its number of features
    "linear": (LinearSVC(), 100),
    "hinge": (HingeClassifier(), 100),
    "nystroem": (NystroemSVC(n_components=500), 20),
}


def labels(X):
    """Return a curved boundary. The last feature's digits stand in for noise."""
    noise = X[:, -1] * 1e6 % 1 - 0.5
    return (X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + noise > 0).astype(np.int8)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def rows(count):
    model, features = MODELS["nystroem"]
    X = np.random.default_rng(0).standard_normal((int(count), features))
    y = labels(X)
    model.fit(X[:2000], y[:2000])  # loads the compiled code
    seconds = timed_fit(model, X, y)
    fresh = np.random.default_rng(1).standard_normal((100_000, features))
    print(f"{len(X):,} rows: {seconds:.1f} s, peak {peak_megabytes():.0f} MB,", end=" ")
    print(f"accuracy {model.score(fresh, labels(fresh)):.4f}, {model.certificate_.status}")


def workers(name, count, *sizes):
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    model, features = MODELS[name]
    traffic = watch_rounds()
    for size in map(int, sizes or (1, 2)):
        cluster = LocalCluster(
            n_workers=size, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, Client(cluster):
            shape = int(count), features
            X = da.random.default_rng(0).standard_normal(shape, chunks=(CHUNK, -1)).persist()
            y = X.map_blocks(labels, drop_axis=1, dtype=np.int8).persist()
            wait([X, y])
            model.fit(X[::1000], y[::1000])  # loads the compiled code
            traffic.clear()
            seconds = timed_fit(model, X, y)
        print(f"{name}, {size} workers: {seconds:.2f} s, {len(traffic)} rounds,", end=" ")
        print(
            f"{sum(traffic) / 1e6:.2f} MB a shard, client peak {peak_megabytes():.0f} MB,", end=" "
        )
        print(f"objective {model.certificate_.primal:.10g}, {model.certificate_.status}")


def wide_chunk(seed, count=10_000):
    """Return float32 rows of 784 features near 30 clusters in 16 dimensions, and then a label."""
    shared, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    centres, axes = 1.6 * shared.normal(size=(30, 16)), shared.normal(size=(16, 784))
    cluster = random.integers(30, size=count)
    X = (centres[cluster] + random.normal(size=(count, 16))) @ axes
    return (X + random.normal(size=X.shape)).astype(np.float32), cluster % 2


def exact(count, *sizes):
    """Fit `SVC` to wide rows on one-thread workers. With 0 workers, fit here on one thread."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    model, seeds = SVC(C=10, n_jobs=1), range(int(count) // 10_000)
    for size in map(int, sizes or (2, 1, 0)):
        cluster = LocalCluster(
            n_workers=max(size, 1), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, Client(cluster):
            chunks = [dask.delayed(wide_chunk)(seed) for seed in seeds]
            X = da.concatenate([da.from_delayed(c[0], (10_000, 784), "f4") for c in chunks])
            y = da.concatenate([da.from_delayed(c[1], (10_000,), int) for c in chunks])
            X, y = (dask.persist if size else dask.compute)(X, y)
            wait([X, y] if size else [])
            model.fit(X[::50], y[::50])  # loads the compiled code
            before, seconds = peak_megabytes(), timed_fit(model, X, y)
        print(
            f"{size} workers: {seconds:.1f} s, client peak {before:.0f} MB before the fit and "
            f"{peak_megabytes():.0f} MB after, X {X.nbytes / 2**20:.0f} MB, {len(model.support_):,}"
            f" vectors, objective {model.certificate_.primal:.10g}, {model.certificate_.status}"
        )


def watch_rounds():
    """Return a list that gains each round's bytes: its message and its sums."""
    from dualgap.cluster.shards import Shards

    traffic, reduce = [], Shards.reduce

    def watched(shards, function, message):
        sums = reduce(shards, function, message)
        traffic.append(len(pickle.dumps((message, sums))))
        return sums

    Shards.reduce = watched
    return traffic


if __name__ == "__main__":
    {"rows": rows, "workers": workers, "exact": exact}[sys.argv[1]](*sys.argv[2:])
