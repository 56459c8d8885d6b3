"""Look for slow corners: time every operation beside scikit-learn's, on many shapes of data.

    python benchmarks/sweep.py            # everything; about ten minutes
    python benchmarks/sweep.py SVR wide   # only the cases whose names have all of these words

Each line gives our time, scikit-learn's, and their ratio. The ten worst ratios come last.
`commands.py` does the same for the commands.
"""

import io
import pickle
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import (
    calibration,
    ensemble,
    feature_selection,
    model_selection,
    multiclass,
    pipeline,
    svm,
)
from sklearn.kernel_approximation import Nystroem
from timing import best_time

import dualgap


def clusters(rows, features, classes=2, spread=1.0):
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    centres = rng.normal(size=(classes, features)) * 2 / np.sqrt(features) / spread
    return centres[y] + rng.normal(size=(rows, features)), y


def words(rows, features, classes=2):
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    columns = (features ** rng.random((rows, 40))).astype(int) + y[:, None] * (
        rng.random((rows, 40)) < 0.5
    )
    entries = (
        np.full(columns.size, 40**-0.5),
        (np.arange(rows).repeat(40), columns.ravel() % features),
    )
    return sp.csr_matrix(entries, (rows, features)), y


def laid_out(convert):
    X, y = clusters(3000, 20)
    return convert(X), y


SHAPES = {
    "100x2": partial(clusters, 100, 2),
    "100x20": partial(clusters, 100, 20, 3),
    "wide 100x100000": partial(clusters, 100, 100_000),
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
EVERYWHERE = [("SVC", {}), ("LinearSVC", {})]
VARIANTS = [
    *((name, {}) for name in ("NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVR")),
    ("HingeClassifier", {}),
    ("NystroemSVC", {}),
    *(("SVC", {"C": C}) for C in (0.001, 1000)),
    *(("SVC", {"gamma": gamma}) for gamma in (1e-4, 10)),
    *(("SVC", {"kernel": kernel}) for kernel in ("linear", "poly", "sigmoid")),
    ("SVC", {"probability": True}),
    *(("LinearSVC", {"C": C}) for C in (0.001, 1000)),
]
WITH_VARIANTS = ("100x20", "3000x2", "3000x20", "easy 3000x20", "sparse 3000x100000")
COUNTERPARTS = {  # the nearest that scikit-learn has
    "HingeClassifier": lambda X: svm.LinearSVC(
        multi_class="crammer_singer", C=1 / (2 * dualgap.HingeClassifier().reg * X.shape[0])
    ),
    "NystroemSVC": lambda X: pipeline.make_pipeline(
        Nystroem(n_components=min(dualgap.NystroemSVC().n_components, X.shape[0])), svm.LinearSVC()
    ),
}
WRAPPERS = {
    "RFE": lambda m: feature_selection.RFE(m.SVC(kernel="linear", C=0.1), step=4),
    "OneVsRest": lambda m: multiclass.OneVsRestClassifier(m.SVC()),
    "Bagging": lambda m: ensemble.BaggingClassifier(m.SVC(), random_state=0),
    "Calibrated": lambda m: calibration.CalibratedClassifierCV(m.SVC()),
    "GridSearchCV": lambda m: (dualgap if m is dualgap else model_selection).GridSearchCV(
        m.SVC(), {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}, n_jobs=-1
    ),
}


def operations(module, name, parameters, X, y):
    """Yield each operation's name and work. `fit` comes first, and the rest use its model."""
    is_new = not hasattr(module, name)
    model = COUNTERPARTS[name](X) if is_new else getattr(module, name)(**parameters)
    yield "fit", lambda: model.fit(X, y)
    batch, row = X[: 100 if len(set(y)) > 100 else 1000], X[:1]
    yield "predict", lambda: model.predict(batch)
    yield "predict one", lambda: model.predict(row)
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            yield method, partial(getattr(model, method), batch)


def wrapped(module, wrapper, X, y):
    if wrapper == "cross_val_score":
        yield "fit", lambda: model_selection.cross_val_score(module.SVC(), X, y, n_jobs=-1)
    else:
        yield "fit", lambda: WRAPPERS[wrapper](module).fit(X, y)


def tiny_fits(module, name, X, y):
    """A new estimator and other rows each time, as in a permutation test."""
    subsets = np.random.default_rng(0).random((10_000, len(y))).argsort()[:, :60]

    def fit_all():
        for rows in subsets:
            getattr(module, name)().fit(X[rows], y[rows])

    yield "10,000 fits of 60 rows", fit_all


def our_own(module, X, y):
    """Operations that scikit-learn lacks, beside what its users do instead."""
    model, values = module.SVC().fit(X, y), np.logspace(-2, 2, 20)
    path = Path(tempfile.gettempdir()) / "dualgap-sweep.model"
    if module is dualgap:
        yield "certify (beside a fit)", lambda: dualgap.certify(model, X, y)
        yield "path (beside 20 fits)", lambda: dualgap.regularization_path(model, X, y, values)
        yield "save (beside pickle)", lambda: dualgap.save(model, path)
        yield "load (beside pickle)", lambda: dualgap.load(path)
    else:
        yield "", lambda: model.fit(X, y)
        yield "", lambda: [svm.SVC(C=C).fit(X, y).score(X, y) for C in values]
        yield "", lambda: path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
        yield "", lambda: pickle.load(io.BytesIO(path.with_suffix(".pickle").read_bytes()))


def cases():
    for shape in SHAPES:
        for name, parameters in EVERYWHERE + VARIANTS * (shape in WITH_VARIANTS):
            settings = " ".join(f"{key}={value}" for key, value in parameters.items())
            yield shape, f"{name} {settings}", partial(operations, name=name, parameters=parameters)
    for shape in ("100x20", "3000x20"):
        for wrapper in (*WRAPPERS, "cross_val_score"):
            yield shape, f"wrapped {wrapper}", partial(wrapped, wrapper=wrapper)
        yield shape, "own", our_own
    for name in ("SVC", "LinearSVC"):
        yield "100x20", f"loop {name}", partial(tiny_fits, name=name)


def main():
    warnings.simplefilter("ignore")
    lines = []
    for shape, title, make in cases():
        if not set(sys.argv[1:]) <= set(f"{shape} {title}".split()):
            continue
        X, y = SHAPES[shape]()
        pairs = zip(make(dualgap, X=X, y=y), make(svm, X=X, y=y), strict=True)
        for (operation, ours), (_, theirs) in pairs:
            ours()  # compiles, the first time
            seconds, peer = best_time(ours, 0.1)[0], best_time(theirs, 0.1)[0]
            name = f"{shape}: {title} {operation}"
            line = f"{peer / seconds:7.2f}x {seconds:9.5f} s {peer:9.5f} s  {name}"
            lines.append((peer / seconds, line))
            print(line, flush=True)
    print("\nThe worst ratios:", *(line for _, line in sorted(lines)[:10]), sep="\n")


if __name__ == "__main__":
    main()
