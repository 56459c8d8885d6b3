"""A regularisation path is the separate fits, sooner."""

import pickle

import numpy as np
import pytest
from kernel_reference import blobs, kernel_matrix
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dualgap import SVC, SVR, HingeClassifier, LinearSVC, NuSVC, NystroemSVC, regularization_path

X, Y = blobs(150, features=8)


@pytest.mark.parametrize("kind", [SVC, SVR, LinearSVC, HingeClassifier])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_value_equals_a_separate_fit(kind, classes):
    X, y = blobs(150, classes)
    estimator = kind(tol=1e-8)
    path = regularization_path(estimator, X, y, [1, 0.01, 10], cv=3)
    assert not hasattr(estimator, "model_")
    for k, value in enumerate(path.values):
        alone = clone(estimator).set_params(**{path.parameter: value}).fit(X, y)
        assert_allclose(path.objective[k], alone.certificate_.primals.sum(), rtol=1e-6)
        assert_allclose(path.train_scores[k], alone.score(X, y), atol=1e-6)
        assert_allclose(path.validation_scores[k], cross_val_score(alone, X, y, cv=3), atol=1e-6)


def test_a_kernel_path_splits_its_objective():
    path = regularization_path(SVC(tol=1e-8), X, Y, [2.0])
    (model,) = path.estimators
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    hinge = np.maximum(0, 1 - (2 * Y - 1) * model.decision_function(X))
    assert_allclose(path.penalty, beta @ kernel_matrix(model, vectors, vectors) @ beta / 2)
    assert_allclose(path.loss, 2 * hinge.sum(), rtol=1e-6)
    assert (path.n_nonzero[0], path.coefs, path.validation_scores) == (len(beta), None, None)


@pytest.mark.parametrize("step", [LinearSVC(penalty="l1"), HingeClassifier(penalty="l1")], ids=str)
def test_an_l1_path_starts_where_the_first_weight_leaves_zero(step):
    path = regularization_path(make_pipeline(StandardScaler(), step), X, Y)
    assert path.n_nonzero[0] <= 1 <= path.n_nonzero[1] < path.n_nonzero[-1]
    assert path.coefs.shape == (20, 1, 8)
    assert path.estimators[-1].score(X, Y) == path.train_scores[-1]


def test_a_low_rank_path_splits_its_objective():
    path = regularization_path(NystroemSVC(n_components=10), X, Y, [2.0])
    hinge = np.maximum(0, 1 - (2 * Y - 1) * path.estimators[0].decision_function(X))
    assert_allclose(path.loss, 2 * (hinge**2).sum(), rtol=1e-6)
    assert (path.n_nonzero[0], path.train_scores[0]) == (10, path.estimators[0].score(X, Y))


def test_a_linear_path_keeps_nothing_for_each_row():
    rows, labels = blobs(5000, features=2)
    path = regularization_path(LinearSVC(), rows, labels, [1, 2, 3])
    assert len(pickle.dumps(path.estimators)) < rows.nbytes / 10


def test_the_default_range_runs_from_underfitting_to_overfitting():
    path = regularization_path(SVC(), X, Y)
    assert path.train_scores[0] < 0.9 < 0.99 < path.train_scores[-1]


def test_what_a_path_cannot_do_is_said():
    with pytest.raises(ValueError, match="has C or reg"):
        regularization_path(NuSVC(), X, Y)
    with pytest.raises(ValueError, match="one or more"):
        regularization_path(SVC(), X, Y, [])
    with pytest.warns(ConvergenceWarning, match="C = 1, 2 did not"):
        regularization_path(SVC(max_iter=1), X, Y, [1, 2])


def test_groups_reach_the_splitter():
    rows, labels = blobs(60)
    options = {"cv": GroupKFold(2), "groups": np.arange(60) % 5}
    path = regularization_path(SVC(), rows, labels, [2.0], **options)
    expected = cross_val_score(SVC(C=2), rows, labels, **options)
    assert_allclose(path.validation_scores[0], expected)
