"""Unscaled, wide, large and degenerate data, with the default choice of method."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from linear_reference import assert_brackets_optimum, blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from dualgap import HingeClassifier, LinearSVC, LinearSVR
from dualgap.core.rows import compress
from dualgap.core.run import Run
from dualgap.problems.linear.losses.joint import shares
from dualgap.solvers.linear.svm_start import svm_duals

MODELS = [
    HingeClassifier(),
    HingeClassifier(0.01, "l1"),
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine])
def test_unscaled_and_shifted_data_reach_one_optimum(model, load):
    X, y = load(return_X_y=True)
    plain, shifted = clone(model).fit(X, y).certificate_, clone(model).fit(X + 2000, y).certificate_
    assert plain.status == shifted.status == "optimal"
    assert_allclose(shifted.primals, plain.primals, rtol=1.1e-4)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", [*MODELS[:3], LinearSVR(penalize_intercept=True)])
def test_wide_unscaled_rows(model, form):
    X, y, weights = blobs(0, rows=12, features=120)
    X[:, 0] *= 300
    X[5] = X[4]
    model = clone(model).set_params(warm_start=True)
    for tol in (1e-4, 5e-8):
        model.set_params(tol=tol).fit(form(X), y, sample_weight=weights)
        assert_brackets_optimum(model, X, y, weights)


@pytest.mark.parametrize(
    "model", [LinearSVC(C=0.01, loss="hinge"), LinearSVC(), HingeClassifier(1)]
)
def test_threads_change_nothing(model):
    X, y, _ = blobs(0, rows=15_000, features=40)
    alone = clone(model).set_params(n_jobs=1).fit(X, y)
    with ThreadPoolExecutor(2) as pool:
        for other in pool.map(lambda _: clone(model).set_params(n_jobs=2).fit(X, y), range(2)):
            assert_array_equal(other.coef_, alone.coef_)


def test_many_classes_are_solved_in_groups():
    X, y, _ = blobs(0, rows=200, classes=40)
    model = LinearSVC(tol=1e-9).fit(X, y)
    assert len(model.certificate_.primals) == 40
    assert_allclose(model.coef_[[37]], LinearSVC(tol=1e-9).fit(X, y == 37).coef_, atol=1e-4)


def test_dense_sparse_and_wide_indices_agree():
    X, y, _ = blobs(0, rows=18_000, features=70)
    X[abs(X) < 2.3] = 0
    assert_array_equal(compress(np.asfortranarray(X), Run()).toarray(), X)
    wide = sp.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    dense = LinearSVC(tol=1e-9).fit(X, y)
    assert_allclose(LinearSVC(tol=1e-9).fit(wide, y).coef_, dense.coef_, atol=1e-6)


def test_float32_rows_are_neither_copied_nor_rounded():
    X, y, _ = blobs(0, rows=4000, features=300, classes=2)
    narrow, model = X.astype(np.float32), LinearSVC(C=0.001)
    expected = clone(model).fit(narrow.astype(float), y).coef_
    assert_allclose(model.fit(narrow, y).coef_, expected, atol=1e-9)
    tracemalloc.start()
    model.fit(narrow, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < narrow.nbytes / 2


@pytest.mark.parametrize(
    "model", [LinearSVR(), LinearSVR(epsilon=2), HingeClassifier(penalty=None)]
)
def test_an_optimum_of_zero_is_reached(model):
    X, y, _ = blobs(0, classes=2)
    targets = np.full(len(y), 0.1) if model.get_params().get("epsilon") == 0 else y
    certificate = model.fit(X + 20 * y[:, None], targets).certificate_
    assert (certificate.status, certificate.primal) == ("optimal", 0)


def test_a_constant_feature_gets_no_weight_without_a_penalty():
    X, y, weights = blobs(3, rows=60)
    X[:, 0] = 1000.1
    model = HingeClassifier(penalty=None).fit(X, y, sample_weight=weights)
    assert not model.coef_[:, 0].any()
    assert_brackets_optimum(model, X, y, weights)


@pytest.mark.parametrize("seed", [40, 71])
def test_weights_do_not_drift_without_a_penalty(seed):
    X, y, _ = blobs(seed, classes=3)
    coef = HingeClassifier(penalty=None).fit(X, y).coef_
    assert abs(coef.mean(axis=0)).max() < 1e-9
    assert abs(coef).max() < 1000


@given(st.sampled_from(MODELS), st.integers(0, 999), st.integers(-8, 8), st.integers(-6, 9))
def test_no_awkward_problem_gets_a_false_proof(model, seed, scale, strength):
    X, y, weights = blobs(seed, rows=14, features=3)
    X[7:12], X[:, seed % 3] = X[:5], seed % 2
    change = {"reg": 10.0**-strength} if hasattr(model, "reg") else {"C": 10.0**strength}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        first, second = (
            clone(model).set_params(**change).fit(*arguments).certificate_
            for arguments in [
                (X * 10.0**scale, y, weights),
                (X.repeat(weights, axis=0) * 10.0**scale, y.repeat(weights)),
            ]
        )
    assert np.isfinite([first.primals, first.duals, first.kkt_violations]).all()
    assert (first.duals <= second.primals * (1 + 1e-9)).all()
    assert (second.duals <= first.primals * (1 + 1e-9)).all()


@given(st.integers(0, 999), st.integers(2, 7))
def test_flows_are_balanced_at_little_cost(seed, nodes):
    rng = np.random.default_rng(seed)
    even = rng.exponential(size=(nodes, nodes)) * rng.integers(2, size=(nodes, nodes))
    extra = 1e-3 * rng.random((nodes, nodes))
    flows = even + even.T + extra
    kept = flows * shares(flows)
    assert_allclose(kept.sum(axis=0), kept.sum(axis=1), atol=1e-13)
    assert (kept >= 0).all()
    assert (kept <= flows).all()
    assert (flows - kept).sum() <= nodes * extra.sum()


def test_the_start_for_the_kernel_svm_is_feasible_and_close():
    X, y, weights = blobs(0, rows=200, classes=2)
    signs, costs = 2.0 * y - 1, 0.5 * (weights + 1)
    alphas = svm_duals(X, signs, costs, Run())
    assert ((alphas >= 0) & (alphas <= costs)).all()
    assert abs(alphas @ signs) < 1e-12
    exact = SVC(kernel="linear", tol=1e-8).fit(X, y, sample_weight=costs)
    assert_allclose((alphas * signs) @ X, exact.coef_[0], atol=0.02)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("features", [3, 600])
def test_rows_whose_squares_overflow_give_an_error_and_no_model(features):
    X, y, _ = blobs(0, rows=20, features=features)
    model = HingeClassifier()
    with pytest.raises(ValueError, match="Standardise"):
        model.fit(sp.csr_array(1e200 * X), y)
    assert not hasattr(model, "coef_")
