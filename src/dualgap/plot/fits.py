"""How well a model fits, in any number of features, and how its solver got there."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import BLUE, INK, VERMILION, Axes

_MOST_FITS = 25


def margins(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of each row's margin: the lead of its own class over the closest rival.

    A one-class model needs no `y`: its scores are drawn, and the outliers lie left of 0.
    """
    predicted, ax = model.predict(X), style.axes_or_new(ax)
    if hasattr(model, "classes_"):
        own = models.class_indices(model, models.targets(y, len(predicted)))
        scores, good = _leads(model, X, own), own == models.class_indices(model, predicted)
        words, measure = ("correct", "misclassified"), "lead of the true class"
        ax.axvline(models.margin_width(model), color=INK, linestyle="dashed", label="margin")
    else:
        scores, good = model.decision_function(X), predicted > 0
        words, measure = ("inliers", "outliers"), "score"
    step = (np.ptp(scores) or 1) / 40
    edges = step * np.arange(np.floor(scores.min() / step), np.floor(scores.max() / step) + 2)
    groups = [scores[good], scores[~good]]
    labels = [f"{word}: {len(group):,}" for word, group in zip(words, groups, strict=True)]
    ax.hist(groups, edges, stacked=True, color=[BLUE, VERMILION], label=labels)
    ax.axvline(0, color=INK, linewidth=1.2)
    ax.set(xlabel=measure, ylabel="rows")
    style.add_legend(ax)
    return ax


def _leads(model: Any, X: Any, own: Indices) -> Floats:
    classes = len(model.classes_)
    if classes == 2:
        return (2 * own - 1) * model.decision_function(X)
    if not hasattr(models.final_estimator(model), "decision_function_shape"):
        scores, is_own = model.decision_function(X), own[:, None] == np.arange(classes)
        return scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
    # A kernel model's score for a class counts votes. Its margins are those of the pairs.
    by_pairs = deepcopy(model)
    models.final_estimator(by_pairs).set_params(decision_function_shape="ovo")
    first, second = (own[:, None] == side for side in np.triu_indices(classes, 1))
    pairwise = by_pairs.decision_function(X)
    return np.select([first, second], [pairwise, -pairwise], np.inf).min(axis=1)


def predictions(
    model: Any,
    X: Any,
    y: Any,
    *,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regressor's predictions and its ε-tube, with the true targets.

    With one feature they are drawn along it, and with more, against each other.
    """
    predicted = model.predict(X)
    y, shown = models.targets(y, len(predicted)), models.rows_to_draw(len(predicted))
    is_curve = np.shape(X)[1] == 1
    across = models.dense(X)[:, 0] if is_curve else predicted
    order = shown[np.argsort(across[shown])]
    ax = style.axes_or_new(ax)
    ax.scatter(across[order], y[order], 10, color=BLUE, alpha=0.6, linewidths=0, label="rows")
    ax.plot(across[order], predicted[order], color=INK, label="prediction")
    if epsilon := getattr(models.final_estimator(model), "epsilon", 0):
        tube = predicted[order] - epsilon, predicted[order] + epsilon
        ax.fill_between(across[order], *tube, color=style.ORANGE, alpha=0.3, label="ε-tube")
    name = style.names_of(1, feature_names, model)[0] if is_curve else "prediction"
    ax.set(xlabel=name, ylabel="target")
    style.add_legend(ax)
    return ax


def convergence(estimator: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the primal and dual objectives closing in on the optimum, which lies between them.

    Copies of `estimator` are fitted with up to 25 values of `max_iter`, so keep the data small.
    The objectives of a model made of several problems are summed.
    """
    from sklearn.base import clone
    from sklearn.exceptions import ConvergenceWarning

    def fitted(**limit: int) -> Any:
        copy = clone(estimator)
        models.final_estimator(copy).set_params(**limit)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return models.final_estimator(copy.fit(X, y))

    whole = fitted()
    if not hasattr(whole, "certificate_"):
        raise InputError(
            f"{type(whole).__name__} has no certificate_: use one of dualgap's models."
        )
    last = max(int(np.max(whole.n_iter_)), 1)
    limits = np.unique(np.linspace(1, last, _MOST_FITS).round().astype(int)).tolist()
    fits = [*(fitted(max_iter=limit) for limit in limits[:-1]), whole]
    primals = np.array([fit.certificate_.primals.sum() for fit in fits])
    duals = np.array([fit.certificate_.duals.sum() for fit in fits])
    ax = style.axes_or_new(ax)
    ax.plot(
        limits, primals, "o-", color=VERMILION, markersize=3, label="primal: what the model reaches"
    )
    ax.plot(limits, duals, "s-", color=BLUE, markersize=3, label="dual: what no model can beat")
    ax.fill_between(limits, duals, primals, color=style.GREY, alpha=0.2, label="duality gap")
    ax.set(xlabel="iterations", ylabel="objective")
    ax.xaxis.get_major_locator().set_params(integer=True)
    if 0 < 3 * primals[-1] < primals.max():  # a wild first iterate would flatten the rest
        ax.set_ylim(0, 3 * primals[-1])
    style.add_legend(ax)
    return ax
