"""A constrained problem: the objective's contours, the feasible set and the optimum."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.plot import style
from dualgap.plot.style import GREY, INK, VERMILION, Axes

if TYPE_CHECKING:
    from dualgap.lagrange import Result

_RESOLUTION = 400
_CONSTRAINT_COLOURS = style.BLUE, style.GREEN, style.PURPLE, style.ORANGE, style.SKY
_MOST_NAMED = 6


def constrained_problem(
    result: "Result", *, limits: Sequence[tuple[float, float]] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a problem in one or two variables, as solved by `dualgap.lagrange`.

    The inequalities' region is shaded, and with equalities the feasible part of their curve is
    bold. A star marks each solution, and a cross each other KKT point.

    Parameters
    ----------
    result : dualgap.lagrange.Result
    limits : sequence of (low, high), optional
        The range of each variable. By default it takes in the points that were examined.
    ax : matplotlib Axes, optional
    """
    from dualgap.lagrange.floats import compile_floats
    from dualgap.lagrange.writing.document import as_text, relation

    problem = result.problem
    if len(problem.variables) > 2:
        raise InputError(
            f"Only one or two variables can be drawn; this problem has {len(problem.variables)}."
        )
    functions = compile_floats(
        problem.variables, [problem.objective, *(c.function for c in problem.constraints)]
    )
    window = _window(result, functions) if limits is None else np.reshape(limits, (-1, 2))
    mesh = np.meshgrid(*(np.linspace(low, high, _RESOLUTION) for low, high in window))
    values = np.ma.masked_invalid(functions(mesh))
    # Non-negative exactly where the objective is defined and every inequality holds.
    worst = values[1:][problem.inequalities].filled(1e300).max(axis=0, initial=-1e300)
    slack = np.where(np.ma.getmaskarray(values[0]), -1e300, -worst)

    ax, names = style.axes_or_new(ax), [style.literal(as_text(x)) for x in problem.variables]
    if len(names) == 1:
        _draw_curve(ax, mesh[0], values[0], slack, result)
    else:
        _draw_contours(ax, mesh, values, slack, result)
    for i, constraint in enumerate(problem.constraints):
        look = {"color": _CONSTRAINT_COLOURS[i % len(_CONSTRAINT_COLOURS)], "linewidth": 1.3}
        form = relation(constraint.function, "==" if constraint.is_equality else "<=", 0)
        ax.plot([], [], label=style.literal(as_text(form)) * (i < _MOST_NAMED), **look)
        if len(names) == 1:
            for crossing in mesh[0][1:][np.diff(values[1 + i] > 0).filled(False)]:
                ax.axvline(crossing, **look)
        else:
            for line in _level(ax, mesh, values[1 + i], 0):
                ax.plot(*line.T, **look)
    _mark_points(ax, result)
    ax.set(xlim=window[0], xlabel=names[0], ylabel=names[1] if names[1:] else "objective")
    goal = "minimise" if problem.sense > 0 else "maximise"
    ax.set_title(f"{goal} {style.literal(as_text(problem.objective))}: {result.status}")
    style.add_legend(ax, columns_below=2)
    return ax


def _window(result: "Result", functions: Callable[[Any], Floats]) -> Floats:
    """Return ranges that hold the candidates, and the feasible region if it is small."""
    size = len(result.problem.variables)
    points = np.array([list(c.point.values()) for c in result.candidates] or [[0] * size], float)
    scales = np.maximum(np.ptp(points, axis=0), abs(points).max(axis=0))
    radius = 4 * np.where(scales > 0, scales, scales.max() or 1)
    grid = np.reshape(
        np.meshgrid(*np.linspace(points[0] - radius, points[0] + radius, 201).T), (size, -1)
    )
    values = functions(grid)
    inside = grid[
        :, np.isfinite(values[0]) & (values[1:][result.problem.inequalities] <= 0).all(axis=0)
    ].T
    if len(inside) and (abs(inside - points[0]) < 0.99 * radius).all():
        points = np.vstack([points, inside])
    low, high = points.min(axis=0), points.max(axis=0)
    spans = np.where(high > low, high - low, radius / 2)
    if spans.max() < 5 * spans.min():  # equal scales, so that circles look round
        spans[:] = spans.max()
    return np.column_stack([(low + high) / 2 - 0.85 * spans, (low + high) / 2 + 0.85 * spans])


def _draw_curve(ax: Axes, x: Floats, objective: Floats, slack: Floats, result: "Result") -> None:
    ax.plot(x, objective, color=GREY, linewidth=1)
    if not result.problem.equalities and (slack >= 0).any():
        ax.plot(x, np.ma.masked_where(slack < 0, objective), color=INK, linewidth=2.5)
        band = {"transform": ax.get_xaxis_transform(), "color": style.SKY, "alpha": 0.2, "lw": 0}
        ax.fill_between(x, 0, 1, where=slack >= 0, label="feasible", **band)


def _draw_contours(
    ax: Axes, mesh: Sequence[Floats], values: Any, slack: Floats, result: "Result"
) -> None:
    problem, objective = result.problem, values[0]
    if objective.count() and np.ma.ptp(objective) > 0:
        levels = np.quantile(objective.compressed(), np.linspace(0.02, 0.98, 12))
        unit = 10 ** np.floor(np.log10(np.median(np.diff(levels)) or 1))
        levels = np.unique(np.round(levels / unit) * unit + 0.0)
        look = {"colors": "#aaaaaa", "linewidths": 0.6, "linestyles": "solid"}
        ax.clabel(
            ax.contour(*mesh, objective, levels, **look), fmt="%g", fontsize="x-small", colors=GREY
        )
    if problem.inequalities and slack.max() > 0:
        ax.contourf(*mesh, slack, [0, np.inf], colors=style.SKY, alpha=0.25)
        label = "inequalities hold" if problem.equalities else "feasible"
        ax.fill([], [], color=style.SKY, alpha=0.25, label=label)
    if len(problem.equalities) == 1:
        curve = np.ma.masked_where(slack < 0, values[1 + problem.equalities[0]])
        for k, line in enumerate(_level(ax, mesh, curve, 0)):
            ax.plot(*line.T, color=INK, linewidth=3.5, label="feasible" * (k == 0))
    if result.solutions:
        for line in _level(ax, mesh, objective, float(result.solutions[0].value)):
            ax.plot(*line.T, color=VERMILION, linestyle="dashed", linewidth=1.2)
    spans = np.ptp(mesh, axis=(1, 2))
    ax.set(ylim=(mesh[1].min(), mesh[1].max()), aspect="equal" if np.allclose(*spans) else "auto")


def _level(ax: Axes, mesh: Sequence[Floats], values: Any, level: float) -> list[Floats]:
    """Return the lines along which `values` equal `level`, without drawing them."""
    if not (values.count() and values.min() < level < values.max()):
        return []
    contours = ax.contour(*mesh, values, [level])
    contours.remove()
    return contours.allsegs[0]


def _mark_points(ax: Axes, result: "Result") -> None:
    marked = [c for c in result.candidates if c in result.solutions or c.multipliers is not None]
    labelled = set()
    for candidate in marked:
        place = [float(number) for number in (*candidate.point.values(), candidate.value)][:2]
        if candidate in result.solutions:
            label = f"{candidate.kind}: {float(candidate.value):.4g}"
            look = {"marker": "*", "s": 220, "color": VERMILION, "edgecolors": "white"}
        else:
            label = "other KKT point"
            look = {"marker": "X", "s": 70, "color": INK, "edgecolors": "white"}
        ax.scatter(*place, zorder=4, label=label * (label not in labelled), **look)
        labelled.add(label)
