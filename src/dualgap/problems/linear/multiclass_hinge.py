"""The multiclass hinge loss and its subgradient, in plain NumPy: two matrix products."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows


def hinge_terms(
    W: Floats, b: Floats, X: Rows, y: Indices, costs: Floats, delta: float
) -> tuple[float, Floats]:
    """Return `Σ cost · Σ_{j ≠ y} max(0, f_j − f_y + delta)`, and its slope in each score `f`."""
    rows = np.arange(len(y))
    margins = X @ W.T.astype(X.dtype, copy=False) + b
    margins -= margins[rows, y][:, None] - delta
    margins[rows, y] = 0
    slopes = (margins > 0) * costs[:, None]
    loss = np.vdot(margins, slopes)
    slopes[rows, y] = -slopes @ np.ones(len(W))
    return float(loss), slopes


def hinge_gradient(X: Rows, slopes: Floats) -> tuple[Floats, Floats]:
    """Return the gradients in `W` and in `b`, from the slopes in the scores."""
    return slopes.T.astype(X.dtype, copy=False) @ X, np.ones(len(slopes)) @ slopes
