"""Columns far from 0, graded in exact arithmetic."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import dualgap
from dualgap import HingeClassifier, LinearSVC, LinearSVR

FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
MODELS = [LinearSVC(), LinearSVC(loss="hinge"), LinearSVR(epsilon=0.1), HingeClassifier(1e-3)]


def dated(model, offset, spread, noise=0.5):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(120, 3))
    scores = X @ [1, 1, -1] + noise * rng.normal(size=len(X))
    X[:, 0] = offset + spread * X[:, 0]
    edges = [-1, 1] if isinstance(model, HingeClassifier) else [0]
    return X, scores if isinstance(model, LinearSVR) else np.digitize(scores, edges)


def exact_objective(model, X, y):
    exact = np.vectorize(Fraction, otypes=[object])
    W = exact(np.atleast_2d(model.coef_))
    scores = (exact(X) @ W.T + exact(model.intercept_)).astype(float)
    squares = float((W * W).sum())
    if isinstance(model, HingeClassifier):
        leads = scores - scores[np.arange(len(y)), y][:, None]
        return np.maximum(leads + 1, 0).sum() / len(y) - 1 + model.reg * squares
    if isinstance(model, LinearSVR):
        errors = np.maximum(abs(scores[:, 0] - y) - model.epsilon, 0)
    else:
        errors = np.maximum(1 - (2 * y - 1) * scores[:, 0], 0)
    return squares / 2 + model.C * (errors ** (1 + ("squared" in model.loss))).sum()


@FORMS
@pytest.mark.parametrize("model", [*MODELS, LinearSVC(loss="hinge", C=1e6)])
@pytest.mark.parametrize(("offset", "spread"), [(1.7e12, 10), (1.7e15, 10), (1.7e18, 1e4)])
def test_the_primal_is_that_of_the_stored_model(model, form, offset, spread):
    X, y = dated(model, offset, spread, noise=0)
    with warnings.catch_warnings(action="ignore"):
        model = clone(model).fit(form(X), y)
        certificates = model.certificate_, dualgap.certify(model, form(X), y)
    reached = exact_objective(model, X, y)
    for certificate in certificates:
        assert certificate.primal == pytest.approx(reached, rel=1e-7)
        assert certificate.dual <= reached
        assert certificate.status != "optimal" or reached - certificate.dual <= 1.01e-4 * reached


@FORMS
@pytest.mark.parametrize("model", MODELS)
def test_a_timestamp_costs_the_model_nothing(model, form):
    X, y = dated(model, 1.7e9, 1)
    best = clone(model).set_params(tol=1e-8).fit(X - [1.7e9, 0, 0], y).certificate_
    model = clone(model).fit(form(X), y)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.dual <= best.primal
    assert exact_objective(model, X, y) <= best.primal * (1 + 1.01e-4)


def test_a_sparse_column_that_one_row_lacks_is_not_centred():
    X, y = dated(model := LinearSVC(tol=1e-8), 2024, 5)
    X[100, 0] = 0
    expected = clone(model).fit(X, y).certificate_.primal
    assert exact_objective(model.fit(sp.csr_array(X), y), X, y) == pytest.approx(expected, rel=1e-7)
