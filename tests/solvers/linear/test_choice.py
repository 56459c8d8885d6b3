"""The choice of method, and what each has to do on its own."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import assert_brackets_optimum, blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine

from dualgap import HingeClassifier, LinearSVC, LinearSVR
from dualgap.solvers.linear import automatic, cost_model

SMALL = [
    LinearSVC(),
    LinearSVC(C=1000, class_weight={0: 0, 1: 3}, penalize_intercept=True),
    LinearSVC(loss="hinge", fit_intercept=False),
    LinearSVC("l1", C=0.1),
    LinearSVC("l1", "hinge", C=0.1),
    LinearSVR(epsilon=0.1),
    LinearSVR(loss="squared_epsilon_insensitive"),
    HingeClassifier(),
    HingeClassifier(0.01, "l1"),
    HingeClassifier(0.01, "elasticnet"),
]


@pytest.mark.parametrize("model", SMALL)
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_the_interior_point_method_needs_no_help_and_finds_the_zeros(model, load, monkeypatch):
    X, y = load(return_X_y=True)
    exact = clone(model).set_params(tol=1e-9).fit(X, y)
    monkeypatch.delattr(automatic.Descent, "solve")
    monkeypatch.setattr(automatic, "_by_newton", None)
    model = clone(model).fit(X, y)
    assert_allclose(model.certificate_.primals, exact.certificate_.primals, rtol=1e-7, atol=1e-12)
    if getattr(model, "penalty", "l2") != "l2":
        assert_array_equal(model.coef_ == 0, exact.coef_ == 0)


def test_the_interior_point_method_is_also_the_last_resort(monkeypatch):
    X, y, _ = blobs(0, rows=300, features=2)
    monkeypatch.setattr(cost_model, "of_newton", lambda task: 0)
    model = HingeClassifier(1e-4)
    assert clone(model).fit(1e8 * X, y).certificate_.status == "optimal"
    monkeypatch.setattr(cost_model, "of_interior", lambda task: math.inf)
    with pytest.warns(UserWarning, match="stopped short"):
        model.fit(1e8 * X, y)


@pytest.mark.parametrize("seed", range(4))
def test_shifted_rows_keep_their_margins_at_a_huge_cost(seed):
    X, y, _ = blobs(seed, rows=30, features=40, classes=2)
    model = LinearSVC(C=1e10, loss="hinge").fit(X + 2000, y)
    assert ((2 * y - 1) * model.decision_function(X + 2000)).min() >= 1


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR(), HingeClassifier(0.01, "l1")])
def test_empty_columns_get_no_weight_even_from_a_warm_start(model):
    X, y, weights = blobs(0)
    wide = np.zeros((len(X), 300))
    wide[:, 7::60] = X
    model = clone(model).set_params(warm_start=True).fit(sp.csr_array(wide[:, ::-1]), y)
    model.fit(sp.csr_array(wide), y, weights)
    assert not np.delete(model.coef_, np.s_[7::60], axis=-1).any()
    assert_brackets_optimum(model, wide, y, weights)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (LinearSVC("l1"), sp.csr_array),
        (LinearSVC("l1", "hinge", C=0.3, penalize_intercept=True), np.asarray),
        (LinearSVC("l1", C=1e-5), sp.csr_array),
        (HingeClassifier(0.05, "elasticnet", max_norm=0.2), np.asarray),
    ],
)
def test_screening_misses_no_column(model, form, monkeypatch):
    X, y, weights = blobs(0, rows=30, features=700)
    X[abs(X) < 1.5] = 0
    widths, solve = [], automatic._solve_task
    monkeypatch.setattr(
        automatic, "_solve_task", lambda task: widths.append(task.problem.features) or solve(task)
    )
    model = clone(model).set_params(warm_start=True)
    for rows in (X[:, ::-1], X):
        assert_brackets_optimum(model.fit(form(rows), y, weights), rows, y, weights)
    assert max(widths) < 700
