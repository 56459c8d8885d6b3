"""Probabilities: calibrated, and in agreement with the predictions."""

import numpy as np
import pytest
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import dualgap
from dualgap import SVC
from dualgap.problems.kernel.probabilities import probabilities


@pytest.mark.parametrize(
    ("name", "classes", "rows", "parameters"),
    [
        ("SVC", 2, 400, {"C": 30, "gamma": 1}),  # training margins alone would be overconfident
        ("SVC", 4, 400, {}),
        ("SVC", 2, 3000, {"C": 3}),
        ("NuSVC", 3, 400, {"nu": 0.4}),
    ],
)
def test_log_loss_matches_cross_validated_calibration(name, classes, rows, parameters):
    X, y = blobs(rows + 2000, classes, flip_y=0.2)
    train, test = slice(rows), slice(rows, None)
    ours = getattr(dualgap, name)(probability=True, **parameters).fit(X[train], y[train])
    plain = getattr(dualgap, name)(**parameters).fit(X[train], y[train])
    theirs = CalibratedClassifierCV(getattr(svm, name)(**parameters), ensemble=False)
    reference = log_loss(y[test], theirs.fit(X[train], y[train]).predict_proba(X[test]))
    chances = ours.predict_proba(X[test])
    assert log_loss(y[test], chances) < 1.02 * reference
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), ours.predict(X[test]))
    assert_array_equal(ours.decision_function(X), plain.decision_function(X))
    assert_allclose(ours.predict_log_proba(X[test]), np.log(chances))


def test_class_weight_tilts_the_prediction_but_not_the_probabilities():
    X, y = blobs(1500, weights=[0.95], class_sep=0.4, flip_y=0)
    model = SVC(probability=True, class_weight="balanced").fit(X, y)
    assert model.predict(X).mean() > y.mean() + 0.03
    assert abs(model.predict_proba(X)[:, 1].mean() - y.mean()) < 0.02


def test_coupling_recovers_consistent_probabilities():
    truth = np.array([0.5, 0.3, 0.15, 0.05])
    duels = (np.log(truth)[:, None] - np.log(truth))[None]
    assert_allclose(probabilities(duels, -np.ones(6), np.zeros(6), None), [truth])


def test_probabilities_need_their_parameter():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError):
        model.set_params(probability=True).predict_proba(X)


def test_weights_that_sum_to_one_calibrate_as_whole_rows_do():
    X, y = blobs()
    shares = SVC(C=128, probability=True).fit(X, y, np.full(len(y), 1 / 128))
    assert_allclose(shares.predict_proba(X), SVC(probability=True).fit(X, y).predict_proba(X))
