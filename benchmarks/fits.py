"""Time kernel fits beside scikit-learn's, and beside scikit-learn-intelex's if it is installed.

    python benchmarks/fits.py random 7 20       # 20 cases drawn from the seed 7; a few minutes
    python benchmarks/fits.py large 100000      # three fits of so many rows; the peers take long
    python benchmarks/fits.py file a9a 1 0.08   # LIBSVM text, with C and gamma

dualgap has its default settings, and the peers have a cache of 2,000 MB. Each line gives the ratio,
our time, the fastest peer's, and the KKT violation that `certify` finds in our model.
"""

import sys
from functools import partial

import numpy as np
from data import mixture, words
from sklearn.datasets import load_svmlight_file
from timing import best_time, peers, report, summarise, warm_time

import dualgap


def random(seed=0, count=20):
    rng = np.random.default_rng(int(seed))
    for _ in range(int(count)):
        name = str(rng.choice(["SVC", "NuSVC", "SVR", "OneClassSVM"], p=[0.6, 0.1, 0.2, 0.1]))
        rows, features = np.exp(rng.uniform(np.log([2000, 4]), np.log([30_000, 500]))).astype(int)
        classes, is_text = rng.choice([2, 2, 3, 10]), rng.random() < 0.15
        if is_text:
            X, y = words(rows // 3, 50_000, classes, rng)
        else:
            X, y = mixture(rows, features, classes, rng)
        variance = 1 if is_text else X.var(axis=0).sum()
        parameters = {"gamma": float(f"{10 ** rng.uniform(-0.5, 1) / variance:.2g}")}
        if name in ("SVC", "SVR"):
            parameters["C"] = float(f"{10 ** rng.uniform(-1, 2):.2g}")
        else:
            parameters["nu"] = round(rng.uniform(0.2, 0.5), 2)
        yield name, parameters, X, y


def large(rows=100_000):
    for features, classes in ((16, 2), (100, 2), (784, 10)):
        yield "SVC", {"C": 10}, *mixture(int(rows), features, classes)


def file(path, C=1.0, gamma=None):
    X, y = load_svmlight_file(path)
    parameters = {"C": float(C), "gamma": float(gamma) if gamma else "scale"}
    yield "SVC", parameters, X.toarray() if X.shape[1] < 2000 else X, y


def compare(name, parameters, X, y):
    model = getattr(dualgap, name)(**parameters)
    ours = warm_time(partial(model.fit, X, y))
    theirs = {
        peer: best_time(partial(getattr(module, name)(cache_size=2000, **parameters).fit, X, y))
        for peer, module in peers().items()
    }
    violation = dualgap.certify(model, X, y).kkt_violation
    shape = f"{X.shape[0]:,} x {X.shape[1]:,}, {len(set(y))} labels"
    return report(f"KKT {violation:.1e}  {model}, {shape}", ours, theirs)


if __name__ == "__main__":
    kind, *arguments = sys.argv[1:] or ["random"]
    cases = {"random": random, "large": large, "file": file}[kind](*arguments)
    summarise([compare(*case) for case in cases])
