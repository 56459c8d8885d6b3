"""Problems too large for one compiled block: float32, the sweep, the cache and the threads."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from kernel_reference import blobs, classifier_measures, regressor_measures
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_moons

from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, certify


def one_hot(rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=(rows, 7))
    return np.eye(6)[codes].reshape(rows, -1), (codes[:, :3].sum(1) + rng.normal(size=rows) > 7) * 1


def wide(rows, classes):
    return blobs(rows, classes, 250, class_sep=4.0, flip_y=0.01)


def text(rows):
    X = sp.random_array((rows, 2000), density=0.005, format="csr", random_state=0)
    return X, (X[:, :1000].sum(1) > X[:, 1000:].sum(1)) * 1


CASES = {
    "narrow": (lambda: blobs(4000), {"C": 10}),
    "float32": (lambda: (blobs(3000, features=30)[0].astype("f"), blobs(3000, features=30)[1]), {}),
    "one-hot": (lambda: one_hot(3000), {}),
    "large C": (lambda: make_moons(3000, noise=0.3, random_state=0), {"C": 2.0**15}),
    "ill-conditioned float32": (
        lambda: make_moons(3000, noise=0.3, random_state=0),
        {"C": 500, "gamma": 5},
    ),
    "tight": (lambda: blobs(3000), {"tol": 1e-9}),
    "poly": (lambda: blobs(3000), {"kernel": "poly", "coef0": 1}),
    "linear": (lambda: blobs(3000, features=40), {"kernel": "linear"}),
    "cached pairs": (lambda: wide(2000, 4), {}),
    "cache too small": (lambda: wide(1500, 2), {"cache_size": 0.5}),
    "sparse": (lambda: text(2600), {"cache_size": 20}),
    "sparse in one table": (lambda: text(2600), {"C": 100}),
    "bands of classes": (lambda: blobs(600, 16, 80), {"cache_size": 1}),
    "few support vectors": (lambda: blobs(9000, class_sep=6.0, flip_y=0), {}),
    "far apart": (lambda: (1e3 * wide(2600, 2)[0], wide(2600, 2)[1]), {"gamma": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_certificate_agrees_with_float64_and_no_thread_count_matters(case):
    make, parameters = CASES[case]
    X, y = make()
    model = SVC(**parameters, n_jobs=16).fit(X, y)
    primals, duals, violations = np.transpose([*classifier_measures(model, X, y)])
    proof = model.certificate_
    assert proof.status == "optimal"
    assert violations.max() <= model.tol
    assert_allclose(proof.kkt_violations, violations, atol=1e-4 * model.tol + 1e-12 * model.C)
    assert_allclose(proof.primals, primals, rtol=1e-8)
    assert_allclose(proof.duals, duals, rtol=1e-8)

    alone = clone(model).set_params(n_jobs=1).fit(X, y)
    assert_array_equal(alone.dual_coef_.data, model.dual_coef_.data)
    assert_array_equal(alone.intercept_, model.intercept_)


def test_chunks_that_bring_nothing_new_cost_no_steps():
    X, y = blobs(6000, features=3, class_sep=0.2)
    y = np.arange(len(y)) < 3
    ours, theirs = (kind(C=100, kernel="poly", coef0=1).fit(X, y) for kind in (SVC, svm.SVC))
    assert ours.certificate_.status == "optimal"
    assert ours.n_iter_ <= theirs.n_iter_


def test_large_regression_meets_tol_around_a_large_offset():
    X, _ = blobs(2000)
    y = 1e6 + np.sin(X[:, 0]) + X[:, 1]
    model = SVR(C=3).fit(X, y)
    expected = regressor_measures(model, X, y)
    assert expected.violation <= model.tol
    assert_allclose(model.certificate_.primal, expected.primal, rtol=1e-5)


@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_large_nu_models_agree_with_scikit_learn(kind):
    X, y = blobs(2700, flip_y=0.1)
    ours, theirs = (k(nu=0.3, tol=1e-5).fit(X, y) for k in (kind, getattr(svm, kind.__name__)))
    method = "predict" if kind is NuSVR else "decision_function"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=2e-3)
    assert certify(ours, X, y).status == "optimal"


@pytest.mark.parametrize(("classes", "features", "C"), [(2, 2, 1e5), (2, 30, 1), (4, 30, 1)])
def test_bulk_prediction_equals_row_by_row_prediction(classes, features, C):
    X, y = blobs(1500, classes, features, flip_y=0.3)
    model = SVC(C=C, decision_function_shape="ovo").fit(X, y)
    rng = np.random.default_rng(0)
    rows = np.vstack([X, 1e25 * X[:1], rng.normal(size=(4000, features))])
    values = model.decision_function(rows)
    alone = [model.decision_function(row[None])[0] for row in rows[::100]]
    assert_allclose(alone, values[::100], rtol=0, atol=1e-9 * max(C / 100, 1))
    scores = model.set_params(decision_function_shape="ovr").decision_function(rows)
    assert_array_equal(model.predict(rows), scores > 0 if classes == 2 else scores.argmax(axis=1))


def coefficients(_=None):
    return SVC().fit(*blobs(3000)).dual_coef_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_concurrent_and_forked_fits_equal_a_lone_fit():
    expected = coefficients()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(coefficients, range(3)))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(coefficients).get(60))
    for result in results:
        assert_array_equal(result, expected)
