"""What all pictures share: colours, axes, legends and the handling of users' text."""

from collections.abc import Sequence
from typing import Any

from dualgap.core.errors import import_extra

Axes = Any

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
INK, GREY = "#222222", "#777777"
_MOST_IN_LEGEND = 14
_MARKERS = "os^DvPX<>*"
_LONGEST_LABEL = 40


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def colour(index: int) -> str:
    """Return the colour of the class or line at this index."""
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """Return a marker, so that classes never differ in colour alone."""
    return _MARKERS[index % len(_MARKERS)]


def literal(value: Any) -> str:
    """Return a label that matplotlib shows as it is, with no mathematics or control characters."""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace("$", r"\$")
    return " " + text if text.startswith("_") else text  # a legend hides names that start with _


def names_of(count: int, given: Sequence[Any] | None, model: Any = None) -> list[str]:
    """Return the features' labels: those given, or those that `model` saw, or their numbers."""
    known = getattr(model, "feature_names_in_", None) if given is None else given
    return [f"feature {i}" for i in range(count)] if known is None else list(map(literal, known))


def add_legend(ax: Axes, columns_below: int = 0) -> None:
    """Add a legend, unless it is empty or huge: below the axes, if asked and the layout allows."""
    count = len(ax.get_legend_handles_labels()[1])
    if not 0 < count <= _MOST_IN_LEGEND:
        return
    if columns_below and ax.figure.figure.get_layout_engine():
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2}
        ax.legend(fontsize="small", frameon=False, ncols=columns_below, **place)
    else:
        ax.legend(fontsize="small", framealpha=0.9, ncols=1 + (count > 8), loc="best")
