import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import assert_brackets_optimum, blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from dualgap import HingeClassifier, multiclass_hinge_loss

X, y, weights = blobs(0, rows=60)


def sgd(**settings):
    defaults = {"reg": 0.05, "batch_size": 16, "random_state": 0, "max_iter": 100}
    return HingeClassifier(solver="sgd", **defaults | settings)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"penalty": "l1"},
        {"max_norm": 0.3, "fit_intercept": False},
        {"penalize_intercept": True},
    ],
)
def test_it_comes_close_and_says_how_close(classes, settings):
    with pytest.warns(ConvergenceWarning):
        model = sgd(tol=1e-6, **settings).fit(X, y % classes, sample_weight=weights)
    assert_brackets_optimum(model, X, y % classes, weights)
    best = HingeClassifier(0.05, **settings).fit(X, y % classes, sample_weight=weights)
    assert model.loss_history_[-1] == model.certificate_.primal < 1.1 * best.certificate_.primal
    assert model.certificate_.dual > 0.3 * best.certificate_.primal
    assert len(model.loss_history_) == model.n_iter_


def test_a_full_batch_takes_one_step_down_the_gradient():
    model = sgd(reg=0.5, batch_size=60, learning_rate=0.1).partial_fit(X, y, [0, 1, 2])
    at_zero = multiclass_hinge_loss(np.zeros((3, 5)), X, y)
    assert_allclose(model.coef_, -0.1 * at_zero.grad_W / (1 + 2 * 0.5 * 0.1))
    assert_allclose(model.intercept_, -0.1 * at_zero.grad_b, atol=1e-15)


def test_a_loose_tolerance_is_reached():
    assert sgd(tol=0.2).fit(X, y).certificate_.status == "optimal"


def test_strong_l1_leaves_exact_zeros():
    assert not sgd(penalty="l1", reg=10).partial_fit(X, y, [0, 1, 2]).coef_.any()


def test_a_seed_gives_one_model_for_dense_and_sparse_rows():
    dense, sparse, other = (
        sgd(random_state=seed).partial_fit(rows, y, [0, 1, 2]).coef_
        for rows, seed in [(X, 0), (sp.csr_array(X), 0), (X, 1)]
    )
    assert_allclose(dense, sparse)
    assert not np.allclose(dense, other)


def test_partial_fit_learns_from_batches_that_lack_classes():
    names, model = np.array(["c", "a", "b"]), sgd()
    for batch in 10 * [np.array([0, 3]), np.arange(60)]:
        model.partial_fit(X[batch], names[y[batch]], classes=names)
    assert_array_equal(model.classes_, ["a", "b", "c"])
    assert model.score(X, names[y]) > HingeClassifier(0.05).fit(X, y).score(X, y) - 0.1
    assert (len(model.loss_history_), model.t_) == (20, 620)
    assert "last partial_fit" in repr(model.certificate_)


def test_partial_fit_names_what_is_wrong():
    assert not hasattr(HingeClassifier(), "partial_fit")
    with pytest.raises(ValueError, match="needs classes"):
        sgd().partial_fit(X, y)
    with pytest.raises(ValueError, match="dict"):
        sgd(class_weight="balanced").partial_fit(X, y, [0, 1, 2])
    model = sgd().partial_fit(X, y, [0, 1, 2])
    for arguments, cause in [
        ((X, y + 1), "not among"),
        ((X, y[1:]), "59 labels"),
        ((X, y, [0, 1]), "must stay"),
        ((X[:, 1:], y), "features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="learning rate"):
        sgd(penalty=None, learning_rate=1e300).fit(1e10 * X, y)
