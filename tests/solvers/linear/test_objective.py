"""The multiclass hinge as a function, its teaching forms, and the identities that it obeys."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import blobs
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.svm import SVC

from dualgap import HingeClassifier, multiclass_hinge_loss

X, y, weights = blobs(0, classes=4)
W, b = np.random.default_rng(1).normal(size=(4, 5)), np.array([0.3, -0.2, 0.1, 0.5])


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", None])
def test_gradients_match_finite_differences(penalty):
    def at(W, b):
        settings = {"delta": 0.7, "reg": 0.3, "penalty": penalty, "l1_ratio": 0.2}
        return multiclass_hinge_loss(W, X, y, b=b, sample_weight=weights, **settings)

    by_weights = approx_fprime(W.ravel(), lambda w: at(w.reshape(W.shape), b).loss)
    assert_allclose(at(W, b).grad_W.ravel(), by_weights, atol=1e-6)
    assert_allclose(at(W, b).grad_b, approx_fprime(b, lambda b: at(W, b).loss), atol=1e-6)


def test_zero_weights_lose_the_margin_to_each_wrong_class():
    assert multiclass_hinge_loss(0 * W, X, y, delta=2.5, reg=1).loss == pytest.approx(3 * 2.5)


def test_l2_prefers_the_spread_of_two_weights_that_score_alike():
    peaked, spread = (
        multiclass_hinge_loss([w, [0] * 4], [[1] * 4], [1], reg=1)
        for w in ([1, 0, 0, 0], [0.25] * 4)
    )
    assert peaked.data_loss == spread.data_loss == 2
    assert (peaked.penalty_loss, spread.penalty_loss) == (1, 0.25)


def test_two_classes_give_the_binary_svm():
    model = HingeClassifier(reg=0.05, tol=1e-10).fit(X, y % 2)
    svm = SVC(kernel="linear", C=1 / (len(y) * 0.05), tol=1e-9).fit(X, y % 2)
    assert_allclose(model.decision_function(X), svm.decision_function(X), atol=1e-4)


def test_the_margin_only_rescales_l2():
    wide = HingeClassifier(reg=0.01, delta=3, tol=1e-10).fit(X, y)
    assert_allclose(wide.coef_, 3 * HingeClassifier(0.03, tol=1e-10).fit(X, y).coef_, atol=1e-4)


def test_a_fitted_model_reports_the_same_two_terms():
    model = HingeClassifier(0.02, "elasticnet").fit(X, y)
    terms = multiclass_hinge_loss(
        model.coef_, X, y, b=model.intercept_, reg=0.02, penalty="elasticnet"
    )
    assert_allclose([model.data_loss_, model.penalty_loss_], terms[1:3])
    assert abs(model.intercept_.sum()) < 1e-12


@pytest.mark.parametrize("form", [sp.coo_matrix, sp.csr_array, np.float32, np.ndarray.tolist])
def test_every_form_of_rows_gives_the_same(form):
    result, expected = multiclass_hinge_loss(W, form(X), y), multiclass_hinge_loss(W, X, y)
    for got, wanted in zip(result, expected, strict=True):
        assert_allclose(got, wanted, atol=1e-5)


def test_the_teaching_forms_agree(capsys):
    forms = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "hinge_three_ways.py"))
    expected = multiclass_hinge_loss(W, X, y, delta=0.5)
    for name in ("with_two_loops", "with_one_loop", "with_no_loop"):
        loss, gradient = forms[name](W, X, y, 0.5)
        assert loss == pytest.approx(expected.loss)
        assert_allclose(gradient, expected.grad_W, atol=1e-12)
    forms["main"](rows=20, features=3)
    assert capsys.readouterr().out.count(" ms\n") == 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"W": W.T}, "classes × features"),
        ({"y": y[1:]}, "40 rows"),
        ({"y": y + 1}, "from 0 to 3"),
        ({"y": y - 1}, "from 0 to 3"),
        ({"y": y / 2}, "whole numbers"),
        ({"y": y.astype(str)}, "whole numbers"),
        ({"b": b[1:]}, "4 classes"),
        ({"X": np.where(X > 2, np.nan, X)}, "not finite"),
        ({"X": np.where(X > 2, np.inf, X)}, "not finite"),
        ({"penalty": "l3"}, "'penalty'"),
        ({"sample_weight": -weights}, "negative"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        multiclass_hinge_loss(**{"W": W, "X": X, "y": y} | change)
