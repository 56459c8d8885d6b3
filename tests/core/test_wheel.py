"""A wheel has all the machine code that any ordinary input needs.

A loop refuses arguments outside its signatures. So if every operation works on every form of input,
and every signature is in the wheel, then nothing compiles.
"""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kernel_reference import blobs
from sklearn.base import clone
from sklearn.datasets import load_iris

import dualgap
from dualgap.core.compiled import build, cache, levels


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def with_strided_values(X):
    X = sp.csr_array(X)
    X.data = strided(X.data)
    return X


FORMS = {  # of the rows, and of the targets and weights
    "read-only": (read_only, read_only),
    "Fortran": (np.asfortranarray, list),
    "strided": (strided, strided),
    "frame": (pd.DataFrame, pd.Series),
    "CSR": (sp.csr_matrix, np.float32),
    "wide CSR": (with_wide_indices, np.int32),
    "strided CSR": (with_strided_values, np.float16),
    "CSC": (sp.csc_array, np.uint8),
}
MODELS = [
    dualgap.SVC(probability=True, random_state=0),
    dualgap.SVC(kernel="linear"),
    dualgap.NuSVC(kernel="poly", coef0=1),
    dualgap.SVR(kernel="laplacian"),
    dualgap.NuSVR(),
    dualgap.OneClassSVM(),
    dualgap.LinearSVC(),
    dualgap.LinearSVC(penalty="l1"),
    dualgap.LinearSVC(multi_class="crammer_singer"),
    dualgap.LinearSVR(),
    dualgap.HingeClassifier(),
    dualgap.NystroemSVC(n_components=20, random_state=0),
    dualgap.NystroemSVR(n_components=20, random_state=0),
]
X, Y = blobs(90, classes=3)
X, WEIGHTS = np.round(8 * X) / 8, 1.0 + np.arange(len(X)) % 2  # the same values in every dtype


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_form_of_input_gives_the_same_optimum(model):
    model = clone(model).set_params(tol=1e-6)
    expected = scores(model.fit(X, Y, WEIGHTS), X)
    for dtype in (np.float64, np.float32):
        for name, (as_rows, as_column) in FORMS.items():
            rows, y, weights = as_rows(X.astype(dtype)), as_column(Y), as_column(WEIGHTS)
            model.fit(rows, y, weights)
            audit = dualgap.certify(model, rows, y, sample_weight=weights)
            assert model.certificate_.status == audit.status == "optimal", (name, dtype)
            assert scores(model, rows) == pytest.approx(expected, abs=0.01), (name, dtype)
            assert len(model.predict(rows)) == len(X)
            if hasattr(model, "predict_proba"):
                assert model.predict_proba(rows).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_form_of_a_precomputed_kernel_gives_the_same_scores(dtype):
    K, model = X @ X.T, dualgap.SVC(kernel="precomputed", tol=1e-6)
    expected = model.fit(K, Y).decision_function(K)
    for name in ("read-only", "Fortran", "strided", "frame"):
        table = FORMS[name][0](K.astype(dtype))
        assert model.fit(table, Y).decision_function(table) == pytest.approx(expected, abs=1e-3)


def decisions(wrapper, X, y):
    return wrapper.fit(X, y).decision_function(X)


OPERATIONS = {
    "search": lambda model, X, y: decisions(dualgap.GridSearchCV(model, {"C": [1]}, cv=2), X, y),
    "validation": lambda model, X, y: dualgap.cross_val_predict(
        model, X, y, cv=2, method="decision_function"
    ),
    "permutations": lambda model, X, y: dualgap.permutation_test_score(
        model, X, y, cv=2, n_permutations=2
    )[1],
    "elimination": lambda model, X, y: decisions(dualgap.RFE(model), X, y),
    "one against the rest": lambda model, X, y: decisions(dualgap.OneVsRestClassifier(model), X, y),
    "Shapley values": lambda model, X, y: dualgap.shapley_values(model.fit(X, y), X[:3], X),
}


@pytest.mark.parametrize("model", [dualgap.SVC(kernel="linear"), dualgap.LinearSVC()], ids=repr)
@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_every_form_of_input_gives_the_same_result(operation, model):
    model, y = clone(model).set_params(tol=1e-8), Y % 2
    expected = operation(model, X, y)
    for name, (as_rows, as_column) in FORMS.items():
        found = operation(model, as_rows(X.astype(np.float32)), as_column(y))
        assert found == pytest.approx(expected, abs=0.01), name


def test_gradient_descent_takes_every_form_of_input():
    model = dualgap.HingeClassifier(solver="sgd", tol=10, random_state=0)
    expected = model.fit(X, Y).coef_
    for name, (as_rows, as_column) in FORMS.items():
        assert model.fit(as_rows(X), as_column(Y)).coef_ == pytest.approx(expected), name


def test_a_second_process_never_imports_numba():
    program = """
import sys, dualgap
from sklearn.datasets import load_iris
sys.modules["numba"] = None
for model in dualgap.SVC(), dualgap.LinearSVC():
    model.fit(*load_iris(return_X_y=True))
"""
    for model in dualgap.SVC(), dualgap.LinearSVC():
        model.fit(*load_iris(return_X_y=True))
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.skipif(cache.PACKAGE.parent.name == "src", reason="a checkout compiles on demand")
def test_every_signature_is_in_the_wheel():
    level = levels.running_level()
    keys = [loop.key(signature, level) for loop, signature in build.every_signature()]
    assert keys
    assert [key for key in keys if not cache.read(level.folder, key)] == []
