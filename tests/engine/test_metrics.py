"""The short forms of the metrics give scikit-learn's values, or leave the case to it."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer

from dualgap import SVC, SVR
from dualgap.search.metrics import OF_CLASSIFIERS, OF_REGRESSORS

CASES = [(SVC, name, metric) for name, metric in OF_CLASSIFIERS.items() if name]
CASES += [(SVR, name, metric) for name, metric in OF_REGRESSORS.items() if name]


@pytest.mark.parametrize(("kind", "name", "metric"), CASES, ids=[case[1] for case in CASES])
def test_a_metric(kind, name, metric):
    random, answered = np.random.default_rng(0), 0
    X = random.integers(3, size=(60, 2)).astype(float)  # with many tied scores
    y = (X[:, 0] + random.normal(size=60) > 1).astype(float)
    model = kind().fit(X, y)
    for size in [1, 2, 3, 9] * 8:
        rows = random.integers(60, size=size)
        targets = y[rows] + 2 * (random.random(size) < 0.05)  # a class that was not fitted
        weights = random.random(size) if random.random() < 0.3 else None
        if (found := metric(model, X[rows], targets, weights)) is not None:
            expected = get_scorer(name)(model, X[rows], targets, sample_weight=weights)
            assert found == pytest.approx(expected, abs=1e-12)
            answered += 1
    assert answered >= 5
