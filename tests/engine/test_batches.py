"""Fits that are solved together, with no estimator built, give the estimators' own values."""

import numpy as np
import pytest
from kernel_reference import blobs
from numpy.testing import assert_allclose
from sklearn import model_selection, svm
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dualgap import (
    SVC,
    SVR,
    GridSearchCV,
    LinearSVC,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from dualgap.core.run import Run
from dualgap.estimators.base import Estimator
from dualgap.kernels.backends.table import TableOperator, tabulate
from dualgap.kernels.functions import Kernel
from dualgap.problems.kernel.builders import c_classification, epsilon_regression
from dualgap.solvers.kernel.decremental import Tableau
from dualgap.solvers.kernel.planner import make_plan
from dualgap.solvers.kernel.solve import Settings, solve
from dualgap.solvers.kernel.training import training_operator

X, Y = blobs(90, flip_y=0.3)
X[1], Y[1] = X[0], Y[0]
THREE = np.where(X[:, 0] > 0.5, 2, Y)
WEIGHTS = np.arange(90) % 4 / 2
TOL = 1e-8

CASES = {
    "two classes": (SVC(gamma=0.3, C=3, tol=TOL), X, Y),
    "three classes": (SVC(gamma=0.3, decision_function_shape="ovo", tol=TOL), X, THREE),
    "a kernel per fold": (SVC(class_weight="balanced", tol=TOL), X, Y),
    "a scaler per fold": (make_pipeline(StandardScaler(), SVC(kernel="linear", tol=TOL)), X, Y),
    "no free support vector": (SVC(gamma=0.3, C=1e-3, tol=TOL), X, np.arange(90) % 2),
    "precomputed": (SVC(kernel="precomputed", tol=TOL), rbf_kernel(X), Y),
    "regression": (SVR(gamma=0.3, tol=TOL), X, 1e4 + X[:, 0] + Y),
    "squared hinge": (LinearSVC(tol=TOL), X + 100, THREE),
}


@pytest.fixture
def forbid_models(monkeypatch):
    """Return a function after whose call no estimator can become fitted."""
    adopt = Estimator.adopt

    def refuse(estimator, **fitted):
        assert "model_" not in fitted
        return adopt(estimator, **fitted)

    return lambda: monkeypatch.setattr(Estimator, "adopt", refuse)


@pytest.mark.parametrize(("cv", "weights"), [(LeaveOneOut(), None), (KFold(4), WEIGHTS)], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_held_out_values(case, cv, weights, forbid_models):
    model, rows, y = CASES[case]
    name = "svc__sample_weight" if hasattr(model, "steps") else "sample_weight"
    method = "predict" if case == "regression" else "decision_function"
    options = {"cv": cv, "method": method, "params": {} if weights is None else {name: weights}}
    expected = model_selection.cross_val_predict(model, rows, y, **options)
    forbid_models()
    assert_allclose(cross_val_predict(model, rows, y, **options), expected, rtol=0, atol=1e-4)


def test_a_walk_along_c_on_overlapping_splits_with_repeated_rows(forbid_models):
    rows, y = blobs(600, flip_y=0.1)
    cv = [(np.random.default_rng(k).integers(600, size=600), np.arange(300)) for k in range(2)]
    arguments = SVC(gamma=0.2, tol=TOL), {"C": [0.1, 10, 1]}
    options = {"cv": cv, "scoring": ["roc_auc"], "refit": False}
    expected = model_selection.GridSearchCV(*arguments, **options).fit(rows, y).cv_results_
    forbid_models()
    found = GridSearchCV(*arguments, **options).fit(rows, y).cv_results_
    assert_allclose(found["mean_test_roc_auc"], expected["mean_test_roc_auc"], atol=1e-6)


def test_the_values_do_not_depend_on_the_threads():
    one, many = (
        cross_val_predict(SVC(), X, Y, cv=LeaveOneOut(), method="decision_function", n_jobs=n)
        for n in (1, 16)
    )
    assert (one == many).all()


def test_a_split_without_a_class_is_fitted_on_its_own():
    labels = np.where(np.arange(90) < 3, 2, Y)
    found, expected = (
        score(SVC(tol=TOL), X, labels, cv=KFold(3))
        for score in (cross_val_score, model_selection.cross_val_score)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("model", [LinearSVC(tol=TOL), SVC(gamma=0.3, tol=TOL)], ids=repr)
def test_training_scores(model, forbid_models):
    options = {"cv": 3, "scoring": "average_precision", "return_train_score": True}
    expected = model_selection.cross_validate(model, X, Y, **options)["train_score"]
    forbid_models()
    assert_allclose(cross_validate(model, X, Y, **options)["train_score"], expected, atol=1e-6)


@pytest.mark.parametrize("break_ties", [True, False])
def test_votes_among_many_classes_of_which_some_are_tied(break_ties, forbid_models):
    y, model = np.arange(90) * 7 // 90, SVC(gamma=0.5, break_ties=break_ties, tol=TOL)
    arguments, options = (model, {"C": [1, 30]}), {"scoring": ["f1_macro"], "refit": False}
    expected = model_selection.cross_val_predict(model, X, y)
    scores = model_selection.GridSearchCV(*arguments, **options).fit(X, y).cv_results_
    forbid_models()
    assert (cross_val_predict(model, X, y) == expected).all()
    found = GridSearchCV(*arguments, **options).fit(X, y).cv_results_
    assert_allclose(found["mean_test_f1_macro"], scores["mean_test_f1_macro"])


def test_a_misclassified_row_answers_only_for_itself():
    rows, model = np.arange(90), SVC(gamma=0.3, C=3, tol=TOL)
    weights = {"sample_weight": 1.0 * (rows != 7)}
    for cv in (LeaveOneOut(), [(np.delete(rows, k), [7]) for k in rows]):
        found, expected = (
            score(model, X, Y, cv=cv, params=weights)
            for score in (cross_val_score, model_selection.cross_val_score)
        )
        assert_allclose(found, expected)


@pytest.mark.parametrize(("kind", "kernel"), [("SVC", "rbf"), ("SVC", "linear"), ("SVR", "rbf")])
def test_each_decremental_path_ends_at_libsvms_fit_without_that_row(kind, kernel):
    K, model = pairwise_kernels(X, metric=kernel), getattr(svm, kind)(kernel="precomputed", tol=TOL)
    operator, ones, signs = TableOperator.given(K), np.ones(90), 2.0 * Y - 1
    qp = (
        c_classification(1 - Y, 2, ones, 1)
        if kind == "SVC"
        else epsilon_regression(signs, ones, 1, 0.1)
    )
    dual = solve(qp, operator, Settings(TOL, -1, 1e8), Run()).dual
    rows = qp.variables.rows
    betas = Tableau.of(qp.variables, dual, operator, Run()).without(np.arange(90))
    for row, found in enumerate(betas):
        others = np.flatnonzero(np.arange(90) != row)
        model.fit(K[np.ix_(others, others)], signs[others])
        expected = K[:, others[model.support_]] @ model.dual_coef_[0]
        assert_allclose(K[:, rows] @ found, expected, atol=1e-3)


def test_float32_steps_on_a_table_still_reach_a_tight_tolerance():
    rows, y = blobs(1100, flip_y=0.2)
    operator = training_operator(Kernel("rbf", 0.5), rows, Run())
    table = tabulate(operator, np.arange(1100), Run()).with_float32_blocks(Run())
    qp, settings = c_classification(1 - y, 2, np.ones(1100), 1), Settings(TOL, -1, 1e8)
    plan = make_plan(qp, table, settings.memory, Run())
    plan = plan._replace(stages=[plan.stages[0]._replace(dtype=np.dtype(np.float32))])
    beta, reference = np.zeros(1100), svm.SVC(gamma=0.5, tol=TOL).fit(rows, y)
    solution = solve(qp, table, settings, Run(), plan=plan)
    beta[qp.variables.rows] = solution.dual.beta
    values = rbf_kernel(rows, gamma=0.5) @ beta + solution.residuals.offsets[0, 0]
    assert solution.residuals.meet(TOL, is_convex=True).all()
    assert_allclose(values, reference.decision_function(rows), atol=1e-4)
