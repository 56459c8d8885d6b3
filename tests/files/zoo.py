"""One small model of every kind that a file can hold, with rows to try it on."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

import dualgap
from dualgap.files.libsvm.data import read_batches
from dualgap.tables.arrow import table_of
from dualgap.tables.dataset import Roles, prepare
from dualgap.tables.training import Recipe

# The kept files were fitted to these rows, so they must never change.
X = np.sin(np.arange(30.0)[:, None] * [1.0, 2.3, 0.7] + [0.0, 1.0, 2.0]).round(3)
QUANTITY = X @ [2.0, -1.0, 0.5] + 10
TWO, THREE = (QUANTITY > 10).astype(int), np.array(["ant", "bee", "gnu"])[X.argmax(axis=1)]
TABLE = {
    "size": [None if k % 7 == 0 else value for k, value in enumerate(X[:, 0])],
    "weight": X[:, 1],
    "colour": ["red", "blue", None] * 10,
}
NEWER_TABLE = TABLE | {
    "day": [f"2024-{k % 12 + 1:02}-{k % 28 + 1:02} {k % 24:02}:00" for k in range(30)],
    "note": [
        f"a {size} {animal} in row {k}"
        for k, (size, animal) in enumerate(zip(TWO, THREE, strict=True))
    ],
}


def _of_table(y, estimator):
    return _trained(table_of(TABLE | {"y": y}), [estimator], ["y"])


def _of_libsvm_text():
    lines = [f"{y} {k % 3 + 1}:{X[k, k % 3]}" for k, y in enumerate(TWO)]
    return _trained(next(read_batches("text", lines)), [dualgap.SVC()])


def _trained(table, estimators, *roles):
    data = prepare(table, Roles(*roles))
    return Recipe(estimators).fit(data)


def _of_label_lists():
    lines = [f"{k % 2},{2 + y} 1:{X[k, 0]} 2:{X[k, 1]}" for k, y in enumerate(TWO)]
    return _trained(next(read_batches("text", lines, labelled=False)), [dualgap.LinearSVC()] * 4)


def _scaled():
    names = "StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "Normalizer"
    scalers = [getattr(preprocessing, name)() for name in names]
    return make_pipeline(*scalers, "passthrough", dualgap.SVC()).fit(X, THREE)


VERSION_1 = {
    "svc": lambda: dualgap.SVC(probability=True, class_weight={"ant": 2.0}).fit(X, THREE),
    "svc_sparse": lambda: dualgap.SVC(kernel="linear").fit(sp.csr_matrix(X), TWO),
    "svc_precomputed": lambda: dualgap.SVC(kernel="precomputed").fit(X @ X.T, TWO > 0),
    "nu_svc": lambda: dualgap.NuSVC(nu=0.2, kernel="poly", coef0=1).fit(X, THREE.astype(object)),
    "svr": lambda: dualgap.SVR(kernel="sigmoid", gamma=0.1).fit(X, QUANTITY),
    "nu_svr": lambda: dualgap.NuSVR().fit(X, QUANTITY),
    "one_class": lambda: dualgap.OneClassSVM(nu=0.2).fit(X),
    "linear_svc": lambda: dualgap.LinearSVC().fit(X, TWO).sparsify(),
    "linear_svr": lambda: dualgap.LinearSVR().fit(X, QUANTITY),
    "hinge": lambda: dualgap.HingeClassifier().fit(X, THREE),
    "nystroem": lambda: dualgap.NystroemSVC(n_components=8).fit(X, THREE),
    "pipeline": _scaled,
    "table_classes": lambda: _of_table(THREE, dualgap.SVC()),
    "table_quantities": lambda: _of_table(QUANTITY, dualgap.SVR()),
    "libsvm_text": _of_libsvm_text,
}
VERSION_2 = {
    "compressed": lambda: dualgap.compress(dualgap.SVC(probability=True).fit(X, THREE), X, 9),
    "float32": lambda: dualgap.SVR().fit(sp.csr_array(X, dtype=np.float32), QUANTITY),
    "linear_probabilities": lambda: dualgap.LinearSVC(probability=True).fit(X, THREE),
    "nystroem_svr": lambda: dualgap.NystroemSVR(n_components=8).fit(X, QUANTITY),
    "table_text": lambda: _trained(
        table_of(NEWER_TABLE | {"y": TWO}), [dualgap.LinearSVC()], ["y"]
    ),
    "table_anomalies": lambda: _trained(table_of(TABLE), [dualgap.OneClassSVM()], [], "anomaly"),
    "table_targets": lambda: _trained(
        table_of(TABLE | {"y": THREE, "z": QUANTITY}), [dualgap.SVC(), dualgap.SVR()], ["y", "z"]
    ),
    "libsvm_labels": _of_label_lists,
    "one_vs_rest": lambda: dualgap.OneVsRestClassifier(
        make_pipeline(preprocessing.StandardScaler(), dualgap.SVC(probability=True))
    ).fit(X, THREE),
    "multi_output": lambda: dualgap.MultiOutputRegressor(dualgap.LinearSVR()).fit(X, X[:, :2] + 1),
    "elimination": lambda: make_pipeline(dualgap.RFE(dualgap.LinearSVC()), dualgap.SVC()).fit(
        X, TWO
    ),
    "table_pipeline": lambda: make_pipeline(dualgap.TableEncoder(), dualgap.SVC()).fit(
        NEWER_TABLE, TWO
    ),
}
MODELS = VERSION_1 | VERSION_2
KEPT = {
    name: Path(__file__).parent / folder / f"{name}.dualgap"
    for folder, names in (("version_1", VERSION_1), ("version_2", VERSION_2))
    for name in names
}
"""A file of each kind, in the version of the format that brought it."""


def outputs(name, model):
    """Return all that `model` says about its training rows, by method."""
    rows = X @ X.T if name == "svc_precomputed" else X
    if name.startswith("table"):
        rows = NEWER_TABLE
    methods = ("predict", "decision_function", "predict_proba")
    return {method: getattr(model, method)(rows) for method in methods if hasattr(model, method)}
