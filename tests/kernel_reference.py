"""Independent measures of a fitted kernel model, from its public attributes and dense NumPy."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification


def blobs(rows=120, classes=2, features=5, seed=0, **options):
    return make_classification(
        rows,
        features,
        n_informative=min(features, 4),
        n_redundant=0,
        n_classes=classes,
        n_clusters_per_class=1,
        random_state=seed,
        **{"flip_y": 0.05, **options},
    )


def dense(matrix):
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, float)


def kernel_matrix(model, A, B):
    A, B = dense(A), dense(B)
    if model.kernel == "rbf":
        return np.exp(-model.gamma_ * cdist(A, B, "sqeuclidean"))
    if model.kernel == "linear":
        return A @ B.T
    inner = model.gamma_ * (A @ B.T) + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


class Measures(NamedTuple):
    primal: float
    dual: float
    violation: float


def _violation(rise, fall, beta, low, high, offset):
    top = rise[beta < high].max(initial=offset)
    return top - fall[beta > low].min(initial=offset)


def classifier_measures(model, X, y):
    """One `Measures` per pair of classes of an SVC."""
    labels = np.searchsorted(model.classes_, y)
    count, coef, C = len(model.classes_), dense(model.dual_coef_), model.C
    for (first, second), intercept in zip(
        combinations(range(count), 2), model.intercept_, strict=True
    ):
        beta = np.zeros(len(y))
        for own, row in ((first, second - 1), (second, first)):
            mine = labels[model.support_] == own
            beta[model.support_[mine]] = coef[row, mine]
        rows = np.flatnonzero((labels == first) | (labels == second))
        signs, beta = np.where(labels[rows] == (second if count == 2 else first), 1, -1), beta[rows]
        low, high = np.minimum(0, C * signs), np.maximum(0, C * signs)
        assert (low <= beta).all()
        assert (beta <= high).all()
        assert abs(beta.sum()) <= 1e-9 * abs(beta).sum()
        outputs = kernel_matrix(model, X[rows], X[rows[beta != 0]]) @ beta[beta != 0]
        square, margins = beta @ outputs, signs * (outputs + intercept)

        def objective(t, square=square, margins=margins):
            return t * t * square / 2 + C * np.maximum(0, 1 - t * margins).sum()

        best = minimize_scalar(objective, bounds=(0.5, 2), options={"xatol": 1e-13}).fun
        gradient = signs - outputs
        violation = _violation(gradient, gradient, beta, low, high, intercept)
        yield Measures(min(best, objective(1)), abs(beta).sum() - square / 2, violation)


def regressor_measures(model, X, y):
    beta, tube, C = np.zeros(len(y)), model.epsilon, model.C
    beta[model.support_] = dense(model.dual_coef_)[0]
    outputs = kernel_matrix(model, X, X[model.support_]) @ beta[model.support_]
    gradient, square, intercept = y - outputs, beta @ outputs, model.intercept_[0]
    rise = gradient - np.where(beta < 0, -tube, tube)
    fall = gradient + np.where(beta > 0, -tube, tube)
    return Measures(
        square / 2 + C * np.maximum(0, abs(gradient - intercept) - tube).sum(),
        y @ beta - tube * abs(beta).sum() - square / 2,
        _violation(rise, fall, beta, -C, C, intercept),
    )


def worst_violation(model, X, y):
    if hasattr(model, "classes_"):
        return max(each.violation for each in classifier_measures(model, X, y))
    return regressor_measures(model, X, y).violation


def awkward_problem(seed):
    """Duplicate and conflicting rows, constant columns, wild scales and C, and one-row classes."""
    rng = np.random.default_rng(seed)
    rows, features = int(rng.choice([4, 12, 60, 250])), int(rng.choice([1, 3, 20]))
    classes = min(int(rng.choice([2, 2, 3, 7])), rows)
    X = rng.normal(size=(rows, features))
    y = rng.integers(classes, size=rows)
    X += rng.choice([0, 1, 4]) * rng.normal(size=(classes, features))[y]
    y[:classes] = np.arange(classes)
    if rng.random() < 0.3:
        y[classes:][y[classes:] == 0] = 1
    if rng.random() < 0.4:
        X[rng.integers(rows, size=rows // 2)] = X[rng.integers(rows, size=rows // 2)]
    if rng.random() < 0.3:
        X[:, 0] = rng.choice([0, 5])
    X *= 10.0 ** rng.choice([0, 0, rng.uniform(-8, 8)]) * 10.0 ** (
        rng.choice([0, 0, 3]) * rng.random(features)
    )
    parameters = {
        "C": 10 ** rng.uniform(-6, 9),
        "kernel": str(rng.choice(["rbf", "rbf", "linear", "poly", "sigmoid"])),
        "gamma": ["scale", "scale", "auto"][rng.integers(3)],
        "degree": int(rng.choice([2, 3, 9])),
        "coef0": float(rng.choice([0, 1, -1])),
    }
    return X, y, parameters


def true_matrix(kernel, X, columns=slice(None)):
    X = np.asarray(X.toarray() if sp.issparse(X) else X, np.longdouble)
    if kernel.name == "rbf":
        return np.exp(
            -kernel.gamma * np.array([((X - row) ** 2).sum(axis=1) for row in X[columns]])
        ).T
    products = X @ X.T
    if kernel.name == "tanimoto":
        union = products.diagonal() + products.diagonal()[:, None] - products
        return np.divide(products, union, out=np.ones_like(union), where=union > 0)[:, columns]
    inner = kernel.gamma * products + kernel.coef0
    return {"linear": products, "poly": inner**kernel.degree, "sigmoid": np.tanh(inner)}[
        kernel.name
    ][:, columns]


def awkward_rows(random, rows):
    """Groups of rows far from each other, codes for missing values, and repeated rows."""
    features = random.choice([1, 3, 40])
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.7)
    X += 10.0 ** random.integers(8) * random.integers(3, size=(rows, 1)) * (random.random() < 0.6)
    X[random.random(rows) < random.choice([0, 0.2]), 0] = -9999
    X[: rows // 10] = X[-(rows // 10) :]
    return X


def true_violation(model, X, y):
    signs, beta = np.where(y, 1, -1), np.zeros(len(y), np.longdouble)
    beta[model.support_] = model.dual_coef_[0]
    gradient = signs - true_matrix(model.model_.kernel, X, model.support_) @ beta[model.support_]
    rises, falls = beta < np.maximum(0, model.C * signs), beta > np.minimum(0, model.C * signs)
    offset = model.intercept_[0]
    return gradient[rises].max(initial=offset) - gradient[falls].min(initial=offset)
