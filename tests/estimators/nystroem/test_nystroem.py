import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_digits, make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import dualgap
from dualgap import NystroemSVC, NystroemSVR
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.errors import InputError, ParameterError
from dualgap.core.run import Run
from dualgap.kernels import columns
from dualgap.kernels.functions import Kernel
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.problems.nystroem.sample import draw
from dualgap.solvers.linear.newton import curvature

X, Y = make_classification(900, 6, n_informative=4, n_classes=3, random_state=0)


@threadpool_limits.wrap(limits=1)  # on a busy machine, threads make tiny products crawl
def optimum(K, table, signs, C):
    """The least objective over coefficients and an intercept, by SciPy on explicit features."""
    values, vectors = np.linalg.eigh(table)
    kept = abs(values) > 1e-10 * abs(values).max()
    Z = K @ vectors[:, kept] / np.sqrt(abs(values[kept]))

    def objective(v):
        slack = np.maximum(1 - signs * (Z @ v[:-1] + v[-1]), 0)
        slopes = -2 * C * signs * slack
        gradient = np.append(v[:-1] + slopes @ Z, slopes.sum())
        return v[:-1] @ v[:-1] / 2 + C * slack @ slack, gradient

    options = {"ftol": 1e-14, "gtol": 1e-9}
    return minimize(
        objective, np.zeros(kept.sum() + 1), jac=True, method="L-BFGS-B", options=options
    ).fun


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        ("rbf", {"gamma": 0.2}),
        ("poly", {"gamma": 0.1, "degree": 2, "coef0": 1}),
        ("linear", {}),
        ("laplacian", {"gamma": 0.2}),
        ("sigmoid", {"gamma": 0.3, "coef0": -1}),
    ],
)
def test_the_certificate_brackets_an_independent_optimum(kernel, settings):
    model = NystroemSVC(kernel=kernel, C=2, n_components=30, **settings).fit(X, Y)
    L, proof = model.components_, model.certificate_
    K, table = (pairwise_kernels(rows, L, metric=kernel, **settings) for rows in (X, L))
    best = np.array([optimum(K, table, np.where(k == Y, 1, -1), 2) for k in range(3)])
    assert proof.status == "optimal"
    assert f"low-rank problem on {len(L)} landmarks" in repr(proof)
    assert ("negative eigenvalues" in proof.note) == (kernel == "sigmoid")
    assert (proof.duals <= best * (1 + 1e-6)).all()
    np.testing.assert_allclose(proof.primals, best, rtol=1e-4)
    scores = K @ model.dual_coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-8)


def test_the_primal_is_that_of_the_public_attributes():
    model = NystroemSVC(gamma=0.2, C=3, n_components=40).fit(X, Y == 0)
    (beta,), table = model.dual_coef_, rbf_kernel(model.components_, gamma=model.gamma_)
    slack = np.maximum(1 - np.where(Y == 0, 1, -1) * model.decision_function(X), 0)
    assert model.certificate_.primal == pytest.approx(beta @ table @ beta / 2 + 3 * slack @ slack)


@pytest.mark.parametrize("options", [{"cache_size": 0}, {"cache_size": 0.1}, {"n_jobs": 1}])
def test_the_budget_and_the_threads_do_not_change_the_model(options):
    first, second = (NystroemSVC(n_components=40, **each).fit(X, Y) for each in ({}, options))
    np.testing.assert_array_equal(first.components_, second.components_)
    np.testing.assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("budget", [0, 8 * 20 * 300, 1e9])
@pytest.mark.parametrize("share", [0.02, 0.9])
def test_the_products_are_those_of_explicit_features(monkeypatch, budget, share):
    for name, small in {"_TILE": 1, "_TALL": 1, "_PIECES": 2}.items():  # several tiles to a piece
        monkeypatch.setattr(columns, name, small)
    random, feature_map = np.random.default_rng(0), FeatureMap(Kernel("rbf", 0.2), X[:20])
    rows = feature_map.of_block(StoredBlock(X, Y, Y), budget, Run(2)).X
    landmarks = feature_map.landmarks.rows
    factor = np.linalg.cholesky(rbf_kernel(landmarks, gamma=0.2))
    Z = np.c_[np.linalg.solve(factor, rbf_kernel(landmarks, X, gamma=0.2)).T, np.ones(len(X))]
    W, live = random.normal(size=(2, 1, 21)), np.array([False, True])
    amounts = random.normal(size=(2, len(X), 1)) * (random.random((2, len(X), 1)) < share)
    hessian = Z.T @ (amounts[1] * Z)
    close = {"rtol": 1e-5, "atol": 1e-6}
    assert rows.columns.kept.nbytes <= budget
    np.testing.assert_allclose(rows.multiply(W, live)[1], Z @ W[1].T, **close)
    np.testing.assert_allclose(rows.accumulate(amounts, live)[1], amounts[1].T @ Z, **close)
    np.testing.assert_allclose(rows.hessian(amounts[1], None), hessian, **close)
    np.testing.assert_allclose(rows.product(amounts[1], W[1]), W[1] @ hessian, **close)


def test_a_rank_too_large_to_factorise_has_the_same_optimum(monkeypatch):
    formed = NystroemSVC(n_components=30).fit(X[:30], Y[:30]).certificate_
    monkeypatch.setattr(curvature, "LARGEST_FORMED", 10)
    implicit = NystroemSVC(n_components=30).fit(X[:30], Y[:30]).certificate_
    np.testing.assert_allclose(implicit.primals, formed.primals, rtol=1e-4)


def test_landmarks_beat_uniform_ones_and_near_the_exact_svm():
    rows, y = load_digits(return_X_y=True)
    train, test = (rows[::2], y[::2]), (rows[1::2], y[1::2])
    ours = NystroemSVC(C=10, gamma=5e-4, n_components=60).fit(*train).score(*test)
    uniform = make_pipeline(Nystroem(gamma=5e-4, n_components=60, random_state=0), LinearSVC(C=10))
    assert ours >= uniform.fit(*train).score(*test)
    closer = NystroemSVC(C=10, gamma=5e-4, n_components=300).fit(*train).score(*test)
    assert closer >= SVC(C=10, gamma=5e-4).fit(*train).score(*test) - 0.01


def test_weights_are_copies_in_any_order():
    random = np.random.default_rng(0)
    weights = random.integers(4, size=len(X))
    copies = random.permutation(np.arange(len(X)).repeat(weights))
    settings = {"n_components": 15, "class_weight": "balanced", "tol": 1e-10}
    weighted = NystroemSVC(**settings).fit(X, Y, weights)
    copied = NystroemSVC(**settings).fit(X[copies], Y[copies])
    np.testing.assert_array_equal(weighted.components_, copied.components_)
    np.testing.assert_allclose(weighted.dual_coef_, copied.dual_coef_, rtol=1e-5)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, np.asfortranarray, np.float32])
def test_the_form_of_the_rows_does_not_matter(form):
    rows = np.where(abs(X) > 1, X, 0).astype(np.float32).astype(float)
    plain, other = (NystroemSVC(n_components=20).fit(each, Y) for each in (rows, form(rows)))
    np.testing.assert_allclose(
        other.decision_function(rows), plain.decision_function(rows), atol=1e-7
    )


@given(st.integers(1, 9), st.integers(0, 2**31 - 1), st.booleans())
def test_the_sample_is_of_distinct_rows_however_they_are_cut(count, seed, sparse):
    random = np.random.default_rng(seed)
    rows, costs = random.integers(-1, 2, (200, 4)).astype(float), random.integers(3, size=200) / 1
    y = (rows.sum(axis=1) > 2) / 1
    whole = draw(MemoryBlocks(StoredBlock(rows, y, costs), 1, Run()), 10, 2, seed)
    form = sp.csr_array if sparse else np.array
    flipped = StoredBlock(form(rows[::-1]), y[::-1], costs[::-1])
    cut = draw(MemoryBlocks(flipped, count, Run()), 10, 2, seed)
    np.testing.assert_array_equal(sp.csr_array(cut.X).toarray(), whole.X)
    assert 10 <= len(np.unique(whole.X, axis=0)) == len(whole.X) <= 12
    assert whole.y.sum() >= min(2, len(np.unique(rows[(y > 0) & (costs > 0)], axis=0)))
    assert cut.costs.tolist() == [costs[(rows == row).all(axis=1)].sum() for row in whole.X]


def test_the_seed_chooses_the_landmarks():
    fits = [NystroemSVC(n_components=10, random_state=seed).fit(X, Y) for seed in (None, None, 1)]
    assert (fits[0].components_ == fits[1].components_).all()
    assert (fits[0].components_ != fits[2].components_).any()


@pytest.mark.parametrize("settings", [{"C": 1e5}, {"gamma": 1e-4, "C": 1e3}, {"gamma": 0}])
def test_landmarks_that_are_all_but_dependent(settings):
    rows, y = make_moons(3000, noise=0.2, random_state=0)
    model = NystroemSVC(n_components=150, **settings).fit(rows, y)
    assert model.certificate_.status == dualgap.certify(model, rows, y).status == "optimal"
    assert len(model.components_) < 150


@pytest.mark.filterwarnings("ignore:The kernel's values reach")
@pytest.mark.parametrize("offset", [0, 1e4, 1e6])
def test_the_bounds_are_those_of_the_stated_objective_on_shifted_rows(offset):
    rows, y = X + np.eye(6)[0] * offset, Y == 0
    proof = NystroemSVC(kernel="linear", n_components=40).fit(rows, y).certificate_
    best = optimum(X, np.eye(6), np.where(y, 1, -1), 1)  # the intercept absorbs the offset
    assert proof.dual <= best * (1 + 1e-9)
    assert proof.primal == pytest.approx(best, rel=1e-4)


def test_the_bounds_are_those_of_the_stated_objective_for_a_flat_kernel():
    rows, y = make_moons(500, noise=0.2, random_state=0)
    model = NystroemSVC(C=2**15, gamma=2**-9, n_components=40).fit(rows, y)
    L, (beta,) = model.components_.astype(np.longdouble), model.dual_coef_
    K, table = (np.exp(-model.gamma_ * ((A[:, None] - L) ** 2).sum(axis=2)) for A in (rows, L))
    slack = np.maximum(1 - (2 * y - 1) * (K @ beta + model.intercept_), 0)
    objective = float(beta @ table @ beta / 2 + model.C * slack @ slack)
    assert model.certificate_.dual <= objective
    assert model.certificate_.primal == pytest.approx(objective, rel=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_rounding_that_hides_the_features_is_reported():
    with pytest.warns(UserWarning, match="reach 1e.18.*Standardise"):
        NystroemSVC(kernel="linear", n_components=20).fit(X + np.eye(6)[0] * 1e9, Y == 0)


def test_a_warm_start_ends_where_a_cold_one_does():
    model = NystroemSVC(n_components=20, warm_start=True).fit(X[:, :3], Y == 0)
    for settings in ({"C": 0.1}, {"C": 10}, {"gamma": 0.5, "n_components": 25}):
        model.set_params(**settings).fit(X, Y)
        cold = NystroemSVC(**model.get_params()).fit(X, Y)
        np.testing.assert_array_equal(model.components_, cold.components_)
        np.testing.assert_allclose(model.certificate_.primals, cold.certificate_.primals, rtol=1e-4)


def test_certify_finds_a_model_that_is_off():
    model = NystroemSVC(n_components=20).fit(X, Y)
    fresh = dualgap.certify(model, X, Y)
    assert (fresh.status, fresh.note) == ("optimal", model.certificate_.note)
    np.testing.assert_allclose(fresh.primals, model.certificate_.primals)
    model.model_ = replace(model.model_, coef=1.2 * model.dual_coef_)
    assert dualgap.certify(model, X, Y).status == "unconverged"
    with pytest.raises(InputError, match="classes"):
        dualgap.certify(model, X, Y + 1)


@pytest.mark.parametrize(("limit", "value"), [("max_iter", 1), ("time_limit", 1e-9)])
def test_a_fit_that_is_stopped_says_so(limit, value):
    model = NystroemSVC(C=100, n_components=20, **{limit: value})
    with pytest.warns(ConvergenceWarning, match=limit):
        model.fit(X, Y)
    assert model.certificate_.status == limit


def test_a_callable_kernel_and_a_pickle():
    own = NystroemSVC(kernel=rbf_kernel, n_components=20).fit(X, Y)
    named = pickle.loads(pickle.dumps(NystroemSVC(gamma="auto", n_components=20).fit(X, Y)))
    np.testing.assert_allclose(own.decision_function(X), named.decision_function(X), atol=1e-7)


def test_refusals():
    with pytest.raises(ParameterError, match="kernel"):
        NystroemSVC(kernel="precomputed").fit(X, Y)
    for rank in (10, 1000):
        with pytest.raises(InputError, match="overflows"):
            NystroemSVC(kernel="poly", gamma=1e30, degree=20, n_components=rank).fit(X, Y)


@pytest.mark.parametrize("model", [NystroemSVC(n_components=20), NystroemSVR(n_components=60)])
def test_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)


def test_regression_reaches_an_independent_optimum_and_saves(tmp_path):
    y = np.sin(X[:, 0]) - X[:, 1] * X[:, 2]
    model = NystroemSVR(C=3, epsilon=0.3, gamma=0.1, n_components=30).fit(X, y)
    K, table = (rbf_kernel(rows, model.components_, gamma=0.1) for rows in (X, model.components_))
    beta, b = cp.Variable(30), cp.Variable()
    losses = cp.sum_squares(cp.pos(cp.abs(y - K @ beta - b) - 0.3))
    best = cp.Problem(cp.Minimize(cp.quad_form(beta, table) / 2 + 3 * losses)).solve(cp.CLARABEL)
    assert model.certificate_.dual <= best * (1 + 1e-7)
    assert model.certificate_.primal == pytest.approx(best, rel=1e-4)
    assert dualgap.certify(model, X, y).status == "optimal"
    dualgap.save(model, tmp_path / "model")
    loaded = dualgap.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(X), K @ model.dual_coef_[0] + model.intercept_)


@pytest.mark.parametrize("name", ["components_", "dual_coef_", "intercept_", "gamma_"])
def test_attributes_need_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(NystroemSVC(), name)
