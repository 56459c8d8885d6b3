"""Each method of the kernel solver, forced onto a problem small enough to run without the JIT."""

import numpy as np
import pytest
import scipy.sparse as sp
from kernel_reference import blobs, worst_violation
from numpy.testing import assert_allclose
from sklearn.base import clone

from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, certify
from dualgap.kernels import gram, tiles
from dualgap.solvers.kernel import large, sources, sweep, working_set

LARGE = [(sources, "_SMALL", 0), (sources, "INDEX", 0), (sweep, "_FIRST_CHUNK", 20)]
METHODS = {
    "points": [],
    "table": [(gram, "_NARROW", 0), (tiles, "FEW_ROWS", 0), (tiles, "_FEW_ENTRIES", 0)],
    "sweep": LARGE,
    "compressed": [*LARGE, (gram, "_MANY_ROWS", 0)],
    "cache": [*LARGE, (large, "_DEAR", 0), (gram, "_NARROW", 0)],
    "small blocks": [*LARGE, (working_set, "INDEX", 24)],
}
MODELS = [
    SVC(probability=True),
    SVC(C=300, gamma=0.05),
    SVC(kernel="poly", coef0=1),
    SVC(kernel="sigmoid", gamma=0.02),
    NuSVC(),
    SVR(),
    NuSVR(),
    OneClassSVM(),
]


def force(monkeypatch, method):
    for module, name, value in METHODS[method]:
        monkeypatch.setattr(module, name, value)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_meets_tol(method, model, monkeypatch):
    X, y = blobs(60, classes=3, features=4)
    force(monkeypatch, method)
    model = clone(model).fit(X, y)
    assert model.certificate_.converged
    assert certify(model, X, y).converged
    if type(model) in (SVC, SVR):
        assert worst_violation(model, X, y) <= model.tol


@pytest.mark.parametrize("kernel", ["rbf", "tanimoto"])
@pytest.mark.parametrize("method", ["table", "cache"])
def test_sparse_rows_give_the_dense_model(method, kernel, monkeypatch):
    X = sp.random_array((40, 1100), density=0.02, format="csr", rng=0)
    y, model = np.arange(40) % 2, SVC(kernel=kernel, tol=1e-6)
    expected = values(clone(model).fit(X.toarray(), y), X)
    force(monkeypatch, method)
    assert_allclose(values(model.fit(X, y), X), expected, atol=1e-5)


def test_bands_of_classes_give_the_model_of_one_table():
    X, y = blobs(96, classes=12, features=70)
    whole, banded = (SVC(cache_size=size).fit(X, y) for size in (200, 0.06))
    assert_allclose(banded.dual_coef_, whole.dual_coef_, atol=1e-9)
    assert_allclose(certify(banded, X, y).duals, whole.certificate_.duals)
