"""One small model of every kind that a file can hold, with rows to try it on."""

import numpy as np
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

import dualgap
from dualgap.files.libsvm.data import read_batches
from dualgap.tables.arrow import table_of
from dualgap.tables.dataset import Roles, prepare
from dualgap.tables.model import TableModel
from dualgap.tables.schema import Columns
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


def _of_table(y, estimator):
    return _trained(table_of(TABLE | {"y": y}), "y", estimator)


def _of_libsvm_text():
    lines = [f"{y} {k % 3 + 1}:{X[k, k % 3]}" for k, y in enumerate(TWO)]
    return _trained(next(read_batches("text", lines)), None, dualgap.SVC())


def _trained(table, target, estimator):
    data = prepare(table, Roles(target))
    return Recipe(data.features, data.target, estimator).fit(data.X, data.y)


def _scaled():
    names = "StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "Normalizer"
    scalers = [getattr(preprocessing, name)() for name in names]
    return make_pipeline(*scalers, "passthrough", dualgap.SVC()).fit(X, THREE)


MODELS = {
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


def outputs(name, model):
    """Return all that `model` says about its training rows, by method."""
    rows = X @ X.T if name == "svc_precomputed" else X
    if isinstance(model, TableModel) and isinstance(model.features, Columns):
        rows = TABLE
    methods = ("predict", "decision_function", "predict_proba")
    return {method: getattr(model, method)(rows) for method in methods if hasattr(model, method)}
