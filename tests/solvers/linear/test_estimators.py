"""The estimators as scikit-learn's users meet them."""

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import blobs, reached_and_optimum
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from dualgap import HingeClassifier, LinearSVC, LinearSVR, l1_min_c
from dualgap.core.run import Run
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.audit import certify_linear

X, y, weights = blobs(0, rows=60)
KINDS = [LinearSVC, LinearSVR, HingeClassifier]


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_checks(kind):
    check_estimator(kind(), on_skip=None)


@pytest.mark.parametrize("labels", [y, y % 2])
@pytest.mark.parametrize(
    "settings",
    [
        {"class_weight": {0: 3}},
        {"class_weight": "balanced", "loss": "hinge"},
        {"penalty": "l1", "intercept_scaling": 5},
        {"multi_class": "crammer_singer", "C": 0.1},
    ],
)
def test_a_penalised_intercept_gives_liblinears_model(labels, settings):
    theirs = svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **settings).fit(X, labels)
    ours = LinearSVC(tol=1e-10, penalize_intercept=True, **settings).fit(X, labels)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert certify_linear(theirs.set_params(tol=1e-5), X, labels).status == "optimal"


def test_regression_matches_liblinear():
    settings = {"epsilon": 0.2, "tol": 1e-10, "C": 0.5}
    theirs = svm.LinearSVR(max_iter=10**6, random_state=0, **settings).fit(X, y)
    ours = LinearSVR(penalize_intercept=True, **settings).fit(X, y)
    assert ours.coef_.shape == theirs.coef_.shape
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    assert certify_linear(theirs.set_params(tol=1e-5), X, y).status == "optimal"


def test_an_audit_sees_a_model_that_is_short():
    model = HingeClassifier(0.01, max_norm=1).fit(X, y, sample_weight=weights)
    assert certify_linear(model, X, y, weights).status == "optimal"
    model.coef_ = 0.7 * model.coef_
    reached, optimum = reached_and_optimum(model, X, y, weights)
    certificate = certify_linear(model, X, y, weights)
    assert certificate.status == "unconverged"
    assert_allclose([certificate.primal, certificate.dual], [reached, optimum], rtol=1e-5)
    model.coef_ = 10 * model.coef_
    assert certify_linear(model, X, y, weights).primal == np.inf
    with pytest.raises(ValueError, match="classes"):
        certify_linear(model, X, y % 2)
    model.coef_, model.intercept_ = model.coef_[:2], 0
    with pytest.raises(ValueError, match="shape"):
        certify_linear(model, X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_limits_stop_a_fit_with_a_warning(kind, method):
    if method == "interior point":
        pytest.skip("cannot stop early, so it is not chosen")
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert kind(max_iter=2, tol=1e-7).fit(X * [1, 9, 1, 1, 1], y % 2 * 1.0).n_iter_ == 2
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        kind(time_limit=1e-9).fit(np.tile(X, (100, 1)), np.tile(y, 100))


def test_coefficients_can_be_sparsified_and_set():
    model = LinearSVC("l1", C=0.05).fit(X, y)
    scores = model.decision_function(X)
    assert 0 < model.sparsify().coef_.nnz < 15
    assert_allclose(model.decision_function(sp.csr_array(X)), scores)
    model.densify().intercept_ += 1
    assert_allclose(model.decision_function(X), scores + 1)
    with pytest.raises(NotFittedError):
        _ = LinearSVC().coef_


def test_float32_rows_are_scored_in_float64():
    model, rows = LinearSVC().fit(X, y), np.tile(X, (500, 1)).astype(np.float32)
    assert_allclose(model.decision_function(rows), model.decision_function(rows.astype(float)))


def test_a_few_sparse_rows_are_scored_like_dense_ones():
    rows = sp.random_array((30, 50_000), density=1e-3, format="csr", random_state=0)
    model = LinearSVC().fit(rows, np.arange(30) % 3)
    assert_allclose(model.decision_function(rows[:4]), model.decision_function(rows[:4].toarray()))


def test_class_weights_must_leave_two_classes():
    with pytest.raises(ValueError, match="two classes"):
        HingeClassifier(class_weight={0: 0, 1: 0}).fit(X, y)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"penalize_intercept": True}])
def test_l1_min_c_is_where_the_first_weight_leaves_zero(loss, intercept):
    least = l1_min_c(X, y, loss=loss, sample_weight=weights, **intercept)
    model = LinearSVC("l1", loss, tol=1e-9, **intercept)
    for factor, moved in [(0.99, False), (1.01, True)]:
        model.set_params(C=factor * least).fit(X, y, sample_weight=weights)
        assert (model.coef_.any() or (model.penalize_intercept and model.intercept_.any())) == moved


@pytest.mark.parametrize("loss", ["squared_hinge", "log"])
def test_l1_min_c_matches_scikit_learn_for_liblinears_objective(loss):
    ours = l1_min_c(X, y, loss=loss, intercept_scaling=3, penalize_intercept=True)
    assert ours == pytest.approx(svm.l1_min_c(X, y, loss=loss, intercept_scaling=3))
    with pytest.raises(ValueError, match="ill-posed"):
        l1_min_c(0 * X, y)


@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
def test_the_largest_reg_that_leaves_a_weight(penalty):
    model = HingeClassifier(penalty=penalty, tol=1e-9)
    largest = model.l1_threshold(check_data(model, X, y, weights), Run())
    assert not model.set_params(reg=1.01 * largest).fit(X, y, weights).coef_.any()
    assert model.set_params(reg=0.99 * largest).fit(X, y, weights).coef_.any()


@pytest.mark.parametrize(
    "model",
    [LinearSVC(loss="hinge"), LinearSVR(), HingeClassifier(0.01), HingeClassifier(0.01, "l1")],
)
def test_a_warm_start_is_right_whatever_has_changed(model, method):
    warm = clone(model).set_params(warm_start=True)
    name = "reg" if isinstance(model, HingeClassifier) else "C"
    for rows, labels, factor in [
        (X, y, 1),
        (X, y, 3),
        (X, (y + 1) % 3, 0.5),
        (X[::-1] / 5, y, 1),
        (X[:40], y[:40], 1),
        (X[:, :3], y % 2, 1),
    ]:
        change = {name: factor * getattr(model, name)}
        found = warm.set_params(**change).fit(rows, labels).certificate_
        cold = clone(model).set_params(**change).fit(rows, labels).certificate_
        assert (found.duals <= cold.primals * (1 + 1e-12)).all()
        assert_allclose(found.primals, cold.primals, rtol=1.1e-4)


def test_inputs_are_not_written_to():
    rows, labels, costs = X.copy(), y.astype(float), weights.astype(float)
    for kind in KINDS:
        kind().fit(rows, labels, costs)
    assert rows.flags.writeable
    for now, before in [(rows, X), (labels, y), (costs, weights)]:
        assert_array_equal(now, before)
