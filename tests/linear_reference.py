"""Independent statements of the linear objectives: in CVXPY, and from public attributes."""

import cvxpy as cp
import numpy as np


def blobs(seed, rows=40, features=5, classes=3):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, features)) + 0.7 * rng.normal(size=(classes, features))[y] + 0.5
    return X, y, rng.integers(4, size=rows) + (np.arange(rows) < classes)


def hinge_objective(model, X, y, weights, W, b):
    """The objective of HingeClassifier, for variables or constants."""
    truth = np.eye(W.shape[0])[y]
    scores = X @ W.T + np.ones((len(y), 1)) @ cp.reshape(b, (1, -1), order="C")
    own = cp.sum(cp.multiply(scores, truth), axis=1, keepdims=True) @ np.ones((1, W.shape[0]))
    losses = cp.sum(cp.pos(model.delta * (1 - truth) + scores - own), axis=1)
    shares = {"l2": (0, 1), "l1": (1, 0), None: (0, 0)}
    l1, l2 = shares.get(model.penalty, (model.l1_ratio, 1 - model.l1_ratio))
    penalised = [W, b] if model.penalize_intercept else [W]
    penalty = sum(l1 * cp.sum(cp.abs(v)) + l2 * cp.sum_squares(v) for v in penalised)
    return losses @ weights / weights.sum() + model.reg * penalty


def svm_objective(model, X, y, weights, W, b):
    """The objective of LinearSVC or LinearSVR, summed over its problems."""
    scores = X @ W.T + np.ones((len(y), 1)) @ cp.reshape(b, (1, -1), order="C")
    joint = getattr(model, "multi_class", None) == "crammer_singer"
    if joint:
        truth = np.eye(W.shape[0])[y]
        losses = cp.max(1 - truth + scores, axis=1) - cp.sum(cp.multiply(scores, truth), axis=1)
    else:
        if hasattr(model, "epsilon"):
            errors = cp.pos(cp.abs(scores - y[:, None]) - model.epsilon)
        else:
            signs = (2 * np.eye(y.max() + 1)[y] - 1)[:, -W.shape[0] :]
            errors = cp.pos(1 - cp.multiply(signs, scores))
        losses = cp.sum(cp.square(errors) if "squared" in model.loss else errors, axis=1)
    penalised = [W, b / model.intercept_scaling] if model.penalize_intercept else [W]
    if getattr(model, "penalty", None) == "l1" and not joint:
        return model.C * losses @ weights + sum(cp.sum(cp.abs(v)) for v in penalised)
    return model.C * losses @ weights + sum(cp.sum_squares(v) for v in penalised) / 2


def reached_and_optimum(model, X, y, weights):
    """Return the objective of the model's public attributes, and the optimum by Clarabel."""
    objective = hinge_objective if hasattr(model, "reg") else svm_objective
    coef, intercept = np.atleast_2d(model.coef_), model.intercept_
    joint = hasattr(model, "reg") or getattr(model, "multi_class", None) == "crammer_singer"
    if joint and len(coef) == 1:
        coef, intercept = np.vstack([-coef, coef]) / 2, np.r_[-intercept, intercept] / 2
    W, b = cp.Variable(coef.shape), cp.Variable(len(coef))
    limits = [] if model.fit_intercept else [b == 0]
    if getattr(model, "max_norm", None):
        assert np.linalg.norm(coef, axis=1).max() <= model.max_norm * (1 + 1e-12)
        limits += [cp.norm(row) <= model.max_norm for row in W]
    assert model.fit_intercept or not intercept.any()
    reached = objective(model, X, y, weights, cp.Constant(coef), cp.Constant(intercept)).value
    problem = cp.Problem(cp.Minimize(objective(model, X, y, weights, W, b)), limits)
    return reached, problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)


def assert_brackets_optimum(model, X, y, weights):
    reached, optimum = reached_and_optimum(model, X, y, weights)
    primal, dual = model.certificate_.primals.sum(), model.certificate_.duals.sum()
    rounding = 1e-7 * max(optimum, 1)  # Clarabel's
    assert abs(primal - reached) <= 1e-10 * max(reached, 1)
    assert dual - rounding <= optimum <= primal + rounding
