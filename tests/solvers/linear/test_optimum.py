"""Every objective, by every method: dual ≤ the optimum by CVXPY ≤ primal, within tol."""

import warnings
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import assert_brackets_optimum, blobs, reached_and_optimum
from sklearn.exceptions import ConvergenceWarning

from dualgap import HingeClassifier, LinearSVC, LinearSVR

INTERCEPTS = [{}, {"fit_intercept": False}, {"penalize_intercept": True}]


def check(model, X, y, weights, seed):
    rows = sp.csr_array(X) if seed % 3 == 1 else X
    model.fit(rows, y, sample_weight=weights)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.relative_gap <= model.tol
    assert_brackets_optimum(model, X, y, np.ones(len(y)) if weights is None else weights)


HINGES = product(["l2", "l1", "elasticnet", None], [None, 0.3], INTERCEPTS, [False, True])


@pytest.mark.parametrize(("seed", "case"), list(enumerate(HINGES)))
def test_hinge_classifier(method, seed, case):
    penalty, max_norm, intercept, weighted = case
    if method == "descent" and penalty is max_norm is None:
        pytest.skip("needs a penalty")
    if method == "interior point" and (penalty is None or max_norm):
        pytest.skip("needs a penalty, and no ball")
    X, y, weights = blobs(seed, classes=[3, 2, 4, 3, 2][seed % 5])
    settings = {"l1_ratio": 0.7, "max_norm": max_norm, "delta": [1, 0.5, 2][seed % 7 % 3]}
    model = HingeClassifier(0.02, penalty, **settings, **intercept)
    if method == "conjugate gradients" and penalty is max_norm is None:
        # That dual has equality constraints, which inexact steps may miss: its bound is then 0.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(X, y, sample_weight=weights)
        reached, optimum = reached_and_optimum(model, X, y, weights)
        assert model.certificate_.dual - 1e-7 <= optimum <= reached + 1e-7
        assert reached <= optimum * (1 + model.tol) + 1e-7
    else:
        check(model, X, y, weights if weighted else None, seed // 2 + seed // 6)


SVCS = product(["l2", "l1", "joint"], ["hinge", "squared_hinge"], INTERCEPTS)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(SVCS)))
def test_linear_svc(method, seed, case):
    penalty, loss, intercept = case
    if method == "interior point" and penalty == "joint":
        pytest.skip("needs a loss that is a sum of hinges")
    X, y, weights = blobs(seed, classes=2 + (seed % 4 > 0))
    choice = {"multi_class": "crammer_singer"} if penalty == "joint" else {"penalty": penalty}
    model = LinearSVC(C=0.7, loss=loss, intercept_scaling=2, **choice, **intercept)
    check(model, X, y, weights, seed + seed // 3)


SVRS = product(["epsilon_insensitive", "squared_epsilon_insensitive"], [0, 0.4], INTERCEPTS)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(SVRS)))
def test_linear_svr(method, seed, case):
    loss, epsilon, intercept = case
    X, classes, weights = blobs(seed)
    model = LinearSVR(C=2, loss=loss, epsilon=epsilon, **intercept)
    check(model, X, 3 * X[:, 0] + classes + 5, weights, seed + seed // 3)
