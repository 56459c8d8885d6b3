"""The kernel SVMs reach the optimum that scikit-learn, CVXPY and closed forms give."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from kernel_reference import blobs, dense, kernel_matrix
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris, make_moons
from sklearn.metrics import pairwise

import dualgap
from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM

TIGHT = 1e-8
KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "coef0": 1},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -1},
]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 4), ("NuSVC", 2), ("NuSVC", 4)])
def test_classifiers_have_scikit_learns_attributes(name, classes, kernel):
    X, y = blobs(classes=classes)
    parameters = {**kernel, "tol": TIGHT, "decision_function_shape": "ovo"}
    if name == "NuSVC":  # a whole number of rows can leave the intercept undetermined
        parameters["nu"] = 0.47
    ours, theirs = (getattr(module, name)(**parameters).fit(X, y) for module in (dualgap, svm))
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(ours.support_vectors_, theirs.support_vectors_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-3 * abs(theirs.dual_coef_).max())
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    for shape in ("ovo", "ovr"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.set_params(break_ties=False).predict(X), theirs.predict(X))
    if kernel["kernel"] == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_the_other_models_agree_with_scikit_learn(name, kernel):
    X, _ = blobs(rows=121)
    X, y = X + 3, np.sin(X[:, 0]) + X[:, 1]
    ours, theirs = (getattr(m, name)(**kernel, tol=TIGHT).fit(X, y) for m in (dualgap, svm))
    assert_allclose(scores(ours, X), scores(theirs, X), atol=2e-4 * abs(scores(theirs, X)).max())
    assert_array_equal(ours.n_support_, theirs.n_support_)


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_certificate_brackets_the_optimum_of_the_documented_primal(kind, kernel):
    X, y = blobs(rows=40)
    X, weights = X + 1, np.random.default_rng(0).uniform(0.5, 2, 40)
    loose, tight = (kind(**kernel, tol=tol).fit(X, y, weights) for tol in (0.05, TIGHT))
    values, vectors = np.linalg.eigh(kernel_matrix(tight, X, X))
    w, b, rho = cp.Variable(40), cp.Variable(), cp.Variable()
    f, signs, share = vectors * np.sqrt(values.clip(0)) @ w, 2 * y - 1, weights.sum() / 2
    loss = {
        SVC: weights @ cp.pos(1 - cp.multiply(signs, f + b)),
        NuSVC: weights @ cp.pos(rho - cp.multiply(signs, f + b)) - share * rho,
        SVR: weights @ cp.pos(cp.abs(y - f - b) - 0.1),
        NuSVR: weights @ cp.pos(cp.abs(y - f - b) - rho) + share * rho,
        OneClassSVM: weights @ cp.pos(rho - f) - share * rho,
    }[kind]
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss)).solve(cp.CLARABEL)
    slack = 1e-6 * abs(optimum)
    assert loose.certificate_.dual - slack <= optimum <= loose.certificate_.primal + slack
    assert_allclose([tight.certificate_.primal, tight.certificate_.dual], optimum, rtol=1e-6)


def test_hard_margin_has_the_closed_form():
    model = SVC(kernel="linear", C=np.inf).fit([[0, 0], [2, 0], [-1, 1], [5, 1]], [0, 1, 0, 1])
    assert_allclose(model.coef_, [[1, 0]])
    assert_allclose(model.intercept_, [-1])
    assert_allclose([model.certificate_.primal, model.certificate_.dual], 0.5)


@pytest.mark.parametrize("rows", [100, 6000])
def test_hard_margin_refuses_overlapping_classes(rows):
    X, y = blobs(rows, flip_y=0.2)
    with pytest.raises(ValueError, match=r"classes a and b cannot be separated.*finite C"):
        SVC(kernel="linear", C=np.inf).fit(X, np.array(["a", "b"])[y])


def test_hard_margin_refuses_a_row_with_two_labels_and_a_tube_that_is_too_thin():
    with pytest.raises(ValueError, match="cannot be separated"):
        SVC(C=np.inf).fit([[0], [0], [1]], [0, 1, 1])
    with pytest.raises(ValueError, match="within epsilon"):
        SVR(C=np.inf, kernel="linear").fit([[0], [1], [2]], [0, 5, 0])


def test_unscaled_data_and_huge_c_converge():
    X, y = load_breast_cancer(return_X_y=True)
    assert SVC(kernel="linear").fit(X, y).certificate_.status == "optimal"
    assert SVC(kernel="poly", degree=9).fit(*load_iris(return_X_y=True)).certificate_.converged
    assert SVC(C=1e8).fit(*make_moons(400, noise=0.35, random_state=0)).certificate_.converged


def with_64_bit_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def tanimoto(A, B):
    inner = A @ B.T
    return inner / ((A * A).sum(1)[:, None] + (B * B).sum(1) - inner)


@pytest.mark.parametrize("rows", [60, 300])
@pytest.mark.parametrize(
    ("parameters", "function"),
    [
        ({"kernel": "tanimoto"}, tanimoto),
        ({"kernel": "laplacian", "gamma": 0.3}, lambda A, B: pairwise.laplacian_kernel(A, B, 0.3)),
        ({"kernel": "chi2", "gamma": 0.3}, lambda A, B: pairwise.chi2_kernel(A, B, 0.3)),
        (
            {"kernel": "poly", "degree": 17, "gamma": 0.02, "coef0": 1},
            lambda A, B: (A @ B.T / 50 + 1) ** 17,
        ),
    ],
)
def test_named_callable_and_precomputed_kernels_agree(parameters, function, rows):
    X, y = blobs(rows, classes=3)
    X, ovo = abs(X), {"tol": TIGHT, "decision_function_shape": "ovo"}
    K = function(X, X)
    expected = svm.SVC(kernel="precomputed", **ovo).fit(K, y).decision_function(K)
    for model, data in (
        (SVC(**parameters, **ovo), X),
        (SVC(**parameters, **ovo), with_64_bit_indices(X)),
        (SVC(kernel=function, **ovo), X),
        (SVC(kernel="precomputed", **ovo), K),
    ):
        assert_allclose(model.fit(data, y).decision_function(data), expected, atol=2e-3)


def test_a_callable_kernel_gets_objects_as_they_came():
    def shared_letters(left, right):
        return np.array([[len(set(a) & set(b)) for b in right] for a in left])

    words, labels = ["ab", "abc", "xy", "xyz"], [0, 0, 1, 1]
    model = SVC(kernel=shared_letters).fit(words, labels)
    assert model.predict(["cab", "zy"]).tolist() == [0, 1]
    assert dualgap.certify(model, words, labels).status == "optimal"


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_wide_sparse_rows_give_the_dense_answer(kind, kernel):
    X = sp.random_array((400, 3000), density=0.01, format="csr", random_state=0)
    y = np.arange(400) % 3
    expected = kind(kernel=kernel, tol=TIGHT).fit(X[:250].toarray(), y[:250])
    for cache_size in (200, 0.1):
        model = kind(kernel=kernel, tol=TIGHT, cache_size=cache_size).fit(X[:250].tocoo(), y[:250])
        for rows in (X, X[-2:], X[-2:].toarray()):
            assert_allclose(scores(model, rows), scores(expected, dense(rows)), atol=1e-5)


def test_rbf_is_exact_far_from_the_centre():
    X, y = blobs(60)
    X[:30] += 1e7
    model = SVC(gamma=0.5, tol=TIGHT).fit(X, y)
    expected = kernel_matrix(model, X, model.support_vectors_) @ model.dual_coef_[0]
    assert_allclose(model.decision_function(X), expected + model.intercept_, atol=1e-9)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_warm_start_saves_steps_and_changes_nothing(kind):
    X, y = blobs(200, classes=3)
    cold = kind(tol=TIGHT).fit(X, y)
    warm = kind(tol=TIGHT, warm_start=True, gamma=1.0).fit(X[::-1][:150], y[::-1][:150] % 2)
    warm.set_params(gamma="scale").fit(X, y)
    assert_allclose(scores(warm, X), scores(cold, X), atol=1e-5)
    assert np.sum(warm.set_params(tol=1e-3).fit(X, y).n_iter_) <= 3 < np.sum(cold.n_iter_)


@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_targets_far_from_zero_change_only_the_intercept(kind):
    X, _ = blobs()
    y = np.round(50 * X[:, 0] * X[:, 1])
    shifted = kind(C=100).fit(X, y + 1.7e12).predict(X)
    assert_allclose(shifted - 1.7e12, kind(C=100).fit(X, y).predict(X), atol=0.02)


def test_a_precomputed_kernel_beyond_the_cache_is_not_copied():
    X, y = blobs(2000, classes=8)
    K = pairwise.rbf_kernel(X).astype(np.float32)
    model = SVC(kernel="precomputed", cache_size=4).fit(K, y)  # compiles
    tracemalloc.start()
    model.fit(K, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < K.nbytes


def test_rounding_does_not_choose_an_undetermined_intercept():
    X, y = blobs(classes=4)
    X, y = X[y >= 2], y[y >= 2]  # one of these classes has no free support vector
    orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(20))
    fits = [NuSVC(kernel="linear", tol=TIGHT).fit(X[order], y[order]) for order in orders]
    assert np.ptp([fit.intercept_ for fit in fits]) < 1e-5


@pytest.mark.parametrize(("rows", "nu"), [(150, 0.5), (1000, 0.5), (5000, 0.02)])
def test_a_linear_one_class_model_around_the_origin_is_zero_and_optimal(rows, nu):
    X = np.random.default_rng(0).normal(size=(rows, 5))
    model = OneClassSVM(kernel="linear", nu=nu).fit(X)
    assert model.certificate_.status == "optimal"
    assert_allclose(model.coef_, 0, atol=1e-8)
