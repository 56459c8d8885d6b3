"""Where many intercepts are optimal, every start and every method ends on the same one."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone

from dualgap import HingeClassifier, LinearSVC, LinearSVR


def imbalanced(classes):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 4))
    return X + 3, np.digitize(X[:, 0] + 0.5 * rng.normal(size=len(X)), [0.6, 1.2][: classes - 1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "classes", "earlier"),
    [
        (LinearSVC(loss="hinge", C=1e-4, class_weight="balanced"), 2, {"C": 1}),
        (HingeClassifier(100, class_weight="balanced"), 2, {"reg": 1e-2}),
        (HingeClassifier(100, class_weight="balanced"), 3, {"reg": 1e-2}),
    ],
)
def test_balanced_classes_at_a_small_cost_get_centred_scores(model, classes, earlier, form, method):
    X, y = imbalanced(classes)
    cold = clone(model).fit(form(X), y)
    warm = clone(model).set_params(warm_start=True, **earlier).fit(form(X), y)
    warm.set_params(**model.get_params() | {"warm_start": True}).fit(form(X), y)
    for fitted in (cold, warm):
        assert fitted.certificate_.status == "optimal"
        mean = np.average(fitted.decision_function(X), axis=0, weights=1 / np.bincount(y)[y])
        assert_allclose(mean, mean.mean() if classes > 2 else 0, atol=1e-9)
    assert (cold.predict(X) == warm.predict(X)).mean() > 0.97


def test_a_median_that_is_a_range_is_taken_at_the_end_nearest_the_mean():
    X, y = np.zeros((40, 1)), np.repeat([0.0, 0.0, 1.0, 7.0], 10)
    warm = LinearSVR(warm_start=True).fit(X, np.full(40, 0.2)).fit(X, y)
    for model in (warm, LinearSVR().fit(X, y)):
        assert model.intercept_ == pytest.approx([1], abs=0.03)
