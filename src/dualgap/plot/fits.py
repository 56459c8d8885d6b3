"""How well a model fits, in any number of features, and how its solver got there."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import BLUE, INK, VERMILION, Axes

_MOST_FITS = 25


def margins(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of each row's margin: its own class's score, less the best other's.

    Rows left of 0 are misclassified. A one-class model needs no `y`: there they are the outliers.
    """
    scores, has_classes = model.decision_function(X), hasattr(model, "classes_")
    final = models.final_estimator(model)
    if scores.ndim == 2 and getattr(final, "decision_function_shape", "") == "ovo":
        raise InputError("Margins need a score for each class: set decision_function_shape='ovr'.")
    are_votes = scores.ndim == 2 and hasattr(final, "support_")
    if has_classes:
        own = models.class_indices(model, models.targets(y, len(scores)))
        table = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        is_own = own[:, None] == np.arange(table.shape[1])
        scores = table[is_own] - np.where(is_own, -np.inf, table).max(axis=1)
    ax = style.axes_or_new(ax)
    step = (np.ptp(scores) or 1) / 40
    edges = step * np.arange(np.floor(scores.min() / step), np.floor(scores.max() / step) + 2)
    words = ("misclassified", "correct") if has_classes else ("outliers", "inliers")
    for word, rows, colour in zip(words, (scores < 0, scores >= 0), (VERMILION, BLUE), strict=True):
        ax.hist(scores[rows], edges, color=colour, label=f"{word}: {rows.sum():,}")
    ax.axvline(0, color=INK, linewidth=1.2)
    if has_classes and not are_votes:
        ax.axvline(models.margin_width(model), color=INK, linestyle="dashed", label="margin")
    lead = "votes" if are_votes else "score"
    ax.set(xlabel=f"lead of the true class, in {lead}" if has_classes else "score", ylabel="rows")
    style.add_legend(ax)
    return ax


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
