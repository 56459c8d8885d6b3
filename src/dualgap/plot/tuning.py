"""The results of a search, a regularisation path, an elimination and a permutation test."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.plot import models, style
from dualgap.plot.style import BLUE, INK, VERMILION, Axes

_MOST_CELLS_WITH_NUMBERS = 80
_MOST_TICKS = 12
_MOST_PLAIN_FEATURES = 50  # more get a logarithmic axis
_MOST_LINES, _MOST_NAMED = 300, 7


def search_heatmap(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a search's mean test score over two parameters, and outline the best cell.

    Each cell shows the best over all other parameters. A parameter with more than 12 numerical
    values, as in a random search, is cut into 12 ranges that are labelled by their middle value.

    Parameters
    ----------
    search : fitted GridSearchCV or RandomizedSearchCV
    x, y : str, optional
        The parameters. By default, those with the most values.
    metric : str, optional
        Which score, if there are several. By default, the one in `refit`.
    ax : matplotlib Axes, optional
    """
    if not hasattr(search, "cv_results_"):
        raise InputError("A heat map needs a search that has been fitted.")
    results = search.cv_results_
    key = f"mean_test_{metric or ('score' if 'mean_test_score' in results else search.refit)}"
    if key not in results:
        known = [
            name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")
        ]
        raise InputError(f"metric must be one of {', '.join(known)}.")
    candidates = results["params"]
    axes = {
        name: _levels(candidates, name) for name in dict.fromkeys(n for c in candidates for n in c)
    }
    if any(name is not None and name not in axes for name in (x, y)):
        raise InputError(f"x and y must be among the parameters searched: {', '.join(axes)}.")
    spare = sorted((name for name in axes if name not in (x, y)), key=lambda n: -len(axes[n][1]))
    x, y = (name or (spare.pop(0) if spare else "") for name in (x, y))
    single = np.zeros(len(candidates), int), [""]
    (columns, x_labels), (rows, y_labels) = axes.get(x, single), axes.get(y, single)
    table = np.full((len(y_labels), len(x_labels)), np.nan)
    np.fmax.at(table, (rows, columns), results[key])

    ax = style.axes_or_new(ax)
    # Hopeless corners would use up the colours that should tell the good cells apart.
    floor = np.nanpercentile(table, 25)
    floor = floor if floor < np.nanmax(table) else np.nanmin(table)
    image = ax.imshow(table, cmap="viridis", vmin=floor, origin="lower", aspect="auto")
    extend = "min" if floor > np.nanmin(table) else "neither"
    ax.figure.colorbar(image, ax=ax, label=style.literal(key.replace("_", " ")), extend=extend)
    if table.size <= _MOST_CELLS_WITH_NUMBERS:
        for row, column in np.argwhere(np.isfinite(table)):
            shade = "white" if image.norm(table[row, column]) < 0.6 else INK
            text = f"{table[row, column]:.3g}"
            ax.text(column, row, text, color=shade, ha="center", va="center", size="x-small")
    best = np.nanargmax(results[key])
    square = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2
    outline = columns[best] + square[0], rows[best] + square[1]
    ax.plot(*outline, color=VERMILION, linewidth=2.5, clip_on=False, scalex=False, scaley=False)
    ax.set_xticks(range(len(x_labels)), x_labels, rotation=45 * (len(x_labels) > 7))
    ax.set_yticks(range(len(y_labels)), y_labels)
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y))
    return ax


def coefficient_path(
    path: Any, *, feature_names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each weight along a `regularization_path`, and name the features of the largest."""
    if path.coefs is None:
        raise InputError("This path has no weights: its kernel is not linear.")
    order, features = np.argsort(path.values), path.coefs.shape[-1]
    lines = path.coefs[order].reshape(len(order), -1).T
    ranked = np.argsort(-abs(lines).sum(axis=1), kind="stable")[:_MOST_LINES]
    given = models.weight_names(path.estimators[0]) if feature_names is None else feature_names
    names = style.names_of(features, given)
    named = list(dict.fromkeys(ranked % features))[:_MOST_NAMED]
    ax, labelled = style.axes_or_new(ax), set()
    for index in ranked:
        feature, look = index % features, {"color": "#bbbbbb", "linewidth": 0.7, "zorder": 1}
        if feature in named:
            look = {
                "color": style.colour(named.index(feature)),
                "label": names[feature] * (feature not in labelled),
            }
            labelled.add(feature)
        ax.plot(path.values[order], lines[index], **look)
    ax.set(xscale="log", xlabel=_strength_label(path), ylabel="weight")
    style.add_legend(ax)
    return ax


def validation_curve(path: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training and validation scores along a `regularization_path` that was given `cv`.

    The band is one standard deviation over the splits.
    """
    if path.validation_scores is None:
        raise InputError("This path has no validation scores: pass cv to regularization_path.")
    order = np.argsort(path.values)
    values, scores = path.values[order], path.validation_scores[order]
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    ax, best = style.axes_or_new(ax), values[np.nanargmax(mean)]
    ax.plot(values, path.train_scores[order], "s-", color=VERMILION, markersize=3, label="training")
    ax.plot(values, mean, "o-", color=BLUE, markersize=3, label="validation")
    ax.fill_between(values, mean - spread, mean + spread, color=BLUE, alpha=0.15, linewidth=0)
    ax.axvline(best, color=INK, linestyle="dotted", label=f"best: {path.parameter} = {best:.3g}")
    ax.set(xscale="log", xlabel=_strength_label(path), ylabel="score")
    style.add_legend(ax)
    return ax


def elimination_curve(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted `RFECV`'s mean test score against the number of features.

    The band is one standard deviation over the splits.
    """
    results = getattr(selector, "cv_results_", {})
    if "n_features" not in results:
        raise InputError("An elimination curve needs an RFECV that has been fitted.")
    sizes, mean, spread = (results[k] for k in ("n_features", "mean_test_score", "std_test_score"))
    ax, best = style.axes_or_new(ax), int(selector.n_features_)
    is_long = sizes.max() > _MOST_PLAIN_FEATURES
    ax.plot(sizes, mean, "-" if is_long else "o-", color=BLUE, markersize=3, label="validation")
    ax.fill_between(sizes, mean - spread, mean + spread, color=BLUE, alpha=0.15, linewidth=0)
    ax.axvline(best, color=INK, linestyle="dotted", label=f"best: {best:,} of {sizes.max():,}")
    ax.set(xscale="log" if is_long else "linear", xlabel="features kept", ylabel="score")
    if is_long:
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params("x", integer=True)
    style.add_legend(ax)
    return ax


def null_distribution(result: Sequence[Any], *, ax: Axes | None = None) -> Axes:
    """Draw the scores of a permutation test's permuted targets, and mark the true score.

    Parameters
    ----------
    result : tuple
        What `permutation_test_score` returned.
    ax : matplotlib Axes, optional
    """
    if not isinstance(result, tuple | list) or len(result) != 3 or np.ndim(result[1]) != 1:
        raise InputError("A null distribution needs all that permutation_test_score returns.")
    score, permuted, pvalue = result
    scores = np.asarray(permuted)[np.isfinite(permuted)]
    if len(scores) == 0:
        raise InputError("No permutation has a finite score.")
    ax, label = style.axes_or_new(ax), f"{len(scores):,} permutations of the targets"
    ax.hist(scores, _bin_edges(scores), color=BLUE, edgecolor="white", label=label)
    label = f"true targets: {score:.3g}, p = {pvalue:.2g}"
    ax.axvline(score, color=VERMILION, linewidth=2, label=label)
    ax.set(xlabel="cross-validated score", ylabel="permutations")
    ax.margins(y=0.25)  # room for the legend
    style.add_legend(ax)
    return ax


def _bin_edges(scores: np.ndarray) -> np.ndarray:
    """Return bins that each cover equally many of the values that an accuracy can take."""
    edges, distinct = np.histogram_bin_edges(scores, "auto"), np.unique(scores.round(10))
    if len(distinct) == 1:
        return distinct + np.array([-0.005, 0.005])
    step = np.diff(distinct).min()
    width = step * np.ceil((edges[1] - edges[0]) / step)
    return np.arange(distinct[0] - step / 2, distinct[-1] + width, width)


def _strength_label(path: Any) -> str:
    return (
        f"{path.parameter} ({'weaker' if path.parameter == 'C' else 'stronger'} regularisation →)"
    )


def _levels(candidates: Sequence[dict[str, Any]], name: str) -> tuple[np.ndarray, list[str]]:
    """Return each candidate's place along this parameter's axis, and the places' labels."""
    values = [candidate.get(name, "not set") for candidate in candidates]
    keys = [(0, value) if isinstance(value, Real) else (1, str(value)) for value in values]
    numbers = sorted({key for key in keys if not key[0]})
    parts = (
        np.array_split(np.arange(len(numbers)), min(len(numbers), _MOST_TICKS)) if numbers else []
    )
    groups = [[numbers[i] for i in part] for part in parts]
    groups += [[key] for key in dict.fromkeys(keys) if key[0]]
    places = {key: place for place, group in enumerate(groups) for key in group}
    labels = [style.literal(group[len(group) // 2][1]) for group in groups]
    return np.array([places[key] for key in keys]), labels
