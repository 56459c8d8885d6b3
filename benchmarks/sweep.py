"""Look for slow corners: time every operation beside scikit-learn's, on many shapes of data.

    python benchmarks/sweep.py            # everything; about ten minutes
    python benchmarks/sweep.py SVR wide   # only the cases whose names have all of these words

Each line gives the ratio, our time and scikit-learn's, as processor time on one thread. The ten
worst ratios come last. scikit-learn is stopped once it is well behind, and `>` marks that ratio as
a lower bound. It is stopped in a forked process, so this does not run on Windows.
"""

import multiprocessing
import pickle
import signal
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from data import clusters, words
from jobs import scikit_learn
from sklearn import calibration, compose, ensemble, metrics, pipeline, preprocessing, svm
from sklearn.kernel_approximation import Nystroem
from threadpoolctl import threadpool_limits
from timing import best_time

import dualgap

LEAD = 1.5  # scikit-learn may be stopped once it takes this many times as long


def laid_out(convert):
    X, y = clusters(3000, 20)
    return convert(X), y


SHAPES = {
    "100x2": partial(clusters, 100, 2),
    "100x20": partial(clusters, 100, 20, 3),
    "wide 100x100000": partial(clusters, 100, 100_000),
    "wide 100x5000": partial(clusters, 100, 5000),
    "3000x2": partial(clusters, 3000, 2),
    "3000x20": partial(clusters, 3000, 20),
    "wide 3000x500": partial(clusters, 3000, 500),
    "3000x20 float32": partial(laid_out, np.float32),
    "3000x20 Fortran": partial(laid_out, np.asfortranarray),
    "3000x20 DataFrame": partial(laid_out, pd.DataFrame),
    "3000x20 30-classes": partial(clusters, 3000, 20, 30),
    "3000x20 1000-classes": partial(clusters, 3000, 20, 1000),
    "sparse 100x100000": partial(words, 100, 100_000),
    "sparse 3000x100000": partial(words, 3000, 100_000),
    "sparse 6000x100000 100-classes": partial(words, 6000, 100_000, 100),
    "wide 600x1000 20-classes": partial(clusters, 600, 1000, 20, 0.25),
    "easy 3000x20": partial(clusters, 3000, 20, 2, 0.25),
    "easy 100000x5": partial(clusters, 100_000, 5, 2, 0.25),
    "100000x20": partial(clusters, 100_000, 20, 2, 0.6),
}
KERNEL_MODELS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "NystroemSVC", "NystroemSVR")
MODELS = (*KERNEL_MODELS, "LinearSVC", "LinearSVR", "HingeClassifier")
VARIANTS = [
    *((name, {"gamma": 10}) for name in KERNEL_MODELS),  # a sharp kernel
    ("SVC", {"gamma": 1e-4}),
    *(("SVC", {"kernel": kernel}) for kernel in ("linear", "poly", "sigmoid")),
    *((name, {"C": C}) for name in ("SVC", "LinearSVC") for C in (0.001, 1000)),
    *((name, {"probability": True}) for name in ("SVC", "LinearSVC")),
]
WITH_VARIANTS = ("100x20", "3000x2", "easy 3000x20", "sparse 3000x100000")
WITH_EVERY_MODEL = (*WITH_VARIANTS, "wide 100x100000", "wide 3000x500", "easy 100000x5")
GRID = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}
WRAPPERS = {
    "RFE": lambda m: m.RFE(m.SVC(kernel="linear", C=0.1), step=0.2),
    "RFECV": lambda m: m.RFECV(m.LinearSVC(), step=0.2),
    "OneVsRestClassifier": lambda m: m.OneVsRestClassifier(m.SVC()),
    "GridSearchCV": lambda m: m.GridSearchCV(m.SVC(), GRID),
    "RandomizedSearchCV": lambda m: m.RandomizedSearchCV(m.SVC(), GRID, n_iter=3, random_state=0),
    "Bagging": lambda m: ensemble.BaggingClassifier(m.SVC(), random_state=0),
    "Calibrated": lambda m: calibration.CalibratedClassifierCV(m.SVC()),
}


def counterpart(name, parameters, X):
    """Return the nearest that scikit-learn has to one of our models."""
    if name == "HingeClassifier":
        C = 1 / (2 * dualgap.HingeClassifier().reg * X.shape[0])
        return svm.LinearSVC(multi_class="crammer_singer", C=C)
    if name.startswith("Nystroem"):
        rank = min(getattr(dualgap, name)().n_components, X.shape[0])
        linear = svm.LinearSVC() if name == "NystroemSVC" else svm.LinearSVR(epsilon=0.1)
        return pipeline.make_pipeline(Nystroem(n_components=rank, **parameters), linear)
    if name == "LinearSVC" and "probability" in parameters:
        return calibration.CalibratedClassifierCV(svm.LinearSVC(), ensemble=False)
    return getattr(svm, name)(**parameters)


def uses(model, X, y):
    """Yield each operation's name and work. `fit` comes first, and the rest use its model."""
    yield "fit", partial(model.fit, X, y)
    batch = X[: 100 if y.max() > 100 else 1000]
    yield "predict one", partial(model.predict, X[:1])
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            yield method, partial(getattr(model, method), batch)


def plain(name, parameters, library, X, y):
    if library is dualgap:
        return uses(getattr(dualgap, name)(**parameters), X, y)
    return uses(counterpart(name, parameters, X), X, y)


def wrapped(name, library, X, y):
    return uses(WRAPPERS[name](library), X, y)


def outputs(library, X, y):
    return uses(library.MultiOutputRegressor(library.SVR()), X, np.c_[y, y == 0, y * y])


def validation(library, X, y):
    for name in ("cross_validate", "cross_val_score", "cross_val_predict"):
        yield name, partial(getattr(library, name), library.SVC(), X, y)
    test = partial(library.permutation_test_score, n_permutations=3)
    yield "permutation_test_score", partial(test, library.SVC(), X, y)


def tiny_fits(name, library, X, y):
    """A new estimator and other rows each time, as in a loop of the user's."""
    subsets = np.random.default_rng(0).random((300, len(y))).argsort()[:, :60]
    yield "300 fits", lambda: [getattr(library, name)().fit(X[rows], y[rows]) for rows in subsets]


def tables(library, X, y):
    table = pd.DataFrame(X).add_prefix("x").assign(site=np.array(["north", "south"])[y % 2])
    categories, numbers = (preprocessing.OneHotEncoder(), ["site"]), preprocessing.StandardScaler()
    theirs = compose.make_column_transformer(categories, remainder=numbers)
    encoder = dualgap.TableEncoder() if library is dualgap else theirs
    yield "fit", partial(encoder.fit, table)
    yield "transform", partial(encoder.transform, table)
    yield "transform one", partial(encoder.transform, table[:1])


def tools(library, X, y):
    """Our other functions, each beside what scikit-learn's users do, or else beside a fit."""
    model, values = library.SVC().fit(X, y), np.logspace(-2, 2, 5)
    refit, weights = partial(model.fit, X, y), np.ones((y.max() + 1, X.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        pairs = {
            "save, beside pickle": (
                partial(dualgap.save, model, path),
                lambda: path.write_bytes(pickle.dumps(model)),
            ),
            "load, beside pickle": (
                partial(dualgap.load, path),
                lambda: pickle.loads(path.read_bytes()),
            ),
            "l1_min_c": (partial(dualgap.l1_min_c, X, y), partial(svm.l1_min_c, X, y)),
            "multiclass_hinge_loss": (
                partial(dualgap.multiclass_hinge_loss, weights, X, y),
                lambda: metrics.hinge_loss(y, X @ weights.T if y.max() > 1 else X @ weights[1]),
            ),
            "certify, beside a fit": (partial(dualgap.certify, model, X, y), refit),
            "to_sklearn, beside a fit": (partial(dualgap.to_sklearn, model), refit),
            "to_onnx, beside a fit": (partial(dualgap.to_onnx, model), refit),
            "compress, beside a fit": (partial(dualgap.compress, model, X, 20), refit),
            "shapley_values, beside 2,000 predictions": (
                partial(dualgap.shapley_values, model, X[:1], X[:10]),
                partial(model.decision_function, X[np.arange(2000) % len(y)]),
            ),
            "regularization_path, beside its fits": (
                partial(dualgap.regularization_path, model, X, y, values),
                lambda: [svm.SVC(C=C).fit(X, y).score(X, y) for C in values],
            ),
        }
        for name, (ours, theirs) in pairs.items():
            yield name, ours if library is dualgap else theirs


def cases():
    """Yield each case's shape, its title, and its operations as a function of `library, X, y`."""
    for shape in SHAPES:
        names = MODELS if shape in WITH_EVERY_MODEL else ("SVC", "LinearSVC")
        for name, parameters in [(name, {}) for name in names] + VARIANTS * (
            shape in WITH_VARIANTS
        ):
            settings = [f"{key}={value}" for key, value in parameters.items()]
            yield shape, " ".join([name, *settings]), partial(plain, name, parameters)
    for shape in ("100x20", "3000x20", "wide 100x5000"):
        for name in WRAPPERS:
            yield shape, name, partial(wrapped, name)
        yield shape, "MultiOutputRegressor", outputs
        yield shape, "TableEncoder", tables
        yield shape, "validation", validation
        yield shape, "tools", tools
    for name in ("SVC", "LinearSVC"):
        yield "100x20", f"loop {name}", partial(tiny_fits, name)


def seconds(work):
    return best_time(work, 0.01, time.thread_time)


def within_limits(operations, limits):
    """Return each operation's seconds. One that overruns its limit has None, and is the last."""

    def work():
        for name, operation in operations:
            messages.put((name, None))
            # Only a signal can stop LIBSVM. This one counts processor time, and kills.
            signal.setitimer(signal.ITIMER_PROF, limits[name])
            messages.put((name, seconds(operation)))
            signal.setitimer(signal.ITIMER_PROF, 0)

    context = multiprocessing.get_context("fork")
    messages, times = context.SimpleQueue(), {}
    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"scikit-learn's process failed with exit code {process.exitcode}.")
    while not messages.empty():
        times.update([messages.get()])
    return times


def compare(title, operations, X, y):
    """Print a line for each operation. Yield the ratio and the line, unless it is a lower bound."""
    ours = {name: seconds(work) for name, work in operations(dualgap, X, y)}
    limits = {name: 2 * LEAD * own + 0.5 for name, own in ours.items()}
    peers = (pair for pair in operations(scikit_learn(), X, y) if pair[0] in ours)
    if X.size < 5000:  # too small to take long, and a fork would cost more than the work
        theirs = {name: seconds(work) for name, work in peers}
    else:
        theirs = within_limits(peers, limits)
    for name, finished in theirs.items():
        peer = finished or limits[name] / 2  # the limit may have ended a second call
        ratio, mark = peer / ours[name], " " if finished else ">"
        line = f"{mark}{ratio:7.2f}x {ours[name]:9.5f} s {peer:9.5f} s  {title}: {name}"
        print(line, flush=True)
        if finished:
            yield ratio, line


def main():
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    lines = []
    for shape, title, operations in cases():
        if set(sys.argv[1:]) <= {*shape.split(), *title.split()}:
            lines.extend(compare(f"{shape} {title}", operations, *SHAPES[shape]()))
    print("\nThe worst ratios:", *(line for _, line in sorted(lines)[:10]), sep="\n")


if __name__ == "__main__":
    main()
