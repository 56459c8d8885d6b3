"""`probability=True` on the classifiers that score each class."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import (
    check_estimator,
    check_sample_weight_equivalence_on_dense_data,
)

import dualgap
from dualgap import HingeClassifier, LinearSVC, NystroemSVC
from dualgap.problems.calibration.softmax import fit_softmax

MODELS = [LinearSVC(), HingeClassifier(0.01), NystroemSVC(n_components=30)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def halves(classes):
    X, y = make_classification(1200, 12, n_informative=6, n_classes=classes, random_state=0)
    return X[:600], y[:600], X[600:], y[600:]


def calibrated(model):
    return clone(model).set_params(probability=True)


@each_model
@pytest.mark.parametrize("classes", [2, 4])
def test_they_agree_with_predict_match_scikit_learns_and_save(model, classes, tmp_path):
    X, y, X_test, y_test = halves(classes)
    ours, theirs = (
        calibrated(model).fit(X, y),
        CalibratedClassifierCV(model, ensemble=False).fit(X, y),
    )
    chances = ours.predict_proba(X_test)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), ours.predict(X_test))
    assert log_loss(y_test, chances) <= 1.03 * log_loss(y_test, theirs.predict_proba(X_test))
    assert_array_equal(ours.decision_function(X), clone(model).fit(X, y).decision_function(X))
    dualgap.save(ours, tmp_path / "model")
    assert_array_equal(dualgap.load(tmp_path / "model").predict_proba(X_test), chances)


@pytest.mark.parametrize("model", [LinearSVC(), HingeClassifier(), NystroemSVC(C=100)], ids=str)
def test_a_model_that_memorises_noise_and_its_copies_is_not_confident(model):
    rows = np.random.default_rng(0).normal(size=(240, 300))
    X, y = np.tile(rows[:120], (2, 1)), np.arange(240) % 2
    model = calibrated(model).fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict_proba(rows).max() < 0.75


def test_the_softmax_recovers_the_one_that_drew_the_labels():
    random = np.random.default_rng(0)
    scores, offsets = random.normal(size=(20_000, 3)), np.array([1, 0, -1])
    y = (2.5 * scores + offsets + random.gumbel(size=scores.shape)).argmax(axis=1)
    found = fit_softmax(scores, y, np.ones(len(y)), is_levelled=False)
    assert found.slope == pytest.approx(2.5, rel=0.03)
    assert_allclose(found.offsets, offsets, atol=0.05)


def test_weights_are_copies_in_any_order_and_form():
    X, y, X_test, _ = halves(3)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    copies = np.arange(len(y)).repeat(weights)[::-1]
    weighted = LinearSVC(probability=True).fit(X, y, weights)
    copied = LinearSVC(probability=True).fit(sp.csr_array(X[copies]), y[copies])
    assert_allclose(weighted.predict_proba(X_test), copied.predict_proba(X_test), atol=0.02)


def test_class_weight_tilts_the_prediction_and_not_the_probabilities():
    X, y = make_classification(3000, weights=[0.95], flip_y=0.05, random_state=0)
    model = LinearSVC(class_weight="balanced", probability=True).fit(X, y)
    assert model.predict(X).mean() > 2 * y.mean()
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


@each_model
def test_classes_of_one_row(model):
    chances = calibrated(model).fit(np.eye(3), [0, 1, 2]).predict_proba(np.eye(3))
    assert_array_equal(chances.argmax(axis=1), [0, 1, 2])


def test_probabilities_never_outlive_their_weights():
    X, y, _, _ = halves(2)
    model = LinearSVC(probability=True).fit(X, y)
    model.coef_ = -model.coef_
    with pytest.raises(NotFittedError, match="probability=True"):
        model.predict_proba(X)
    assert not hasattr(model.fit(X, y).set_params(probability=False).fit(X, y), "calibration_")
    with pytest.raises(ValueError, match="partial_fit"):
        HingeClassifier(solver="sgd", probability=True).partial_fit(X, y, [0, 1])


@pytest.mark.parametrize("kind", [LinearSVC, HingeClassifier, NystroemSVC])
def test_weights_are_copies_to_many_digits_on_few_rows(kind):
    check_sample_weight_equivalence_on_dense_data(kind.__name__, kind(probability=True))


def test_scikit_learns_checks():
    check_estimator(LinearSVC(probability=True), on_skip=None)
