"""Predicting without Numba, in a process that would spend longer on starting it."""

from collections.abc import Callable

import numpy as np

from dualgap.core.arrays import Rows, spans
from dualgap.kernels.tiles import FEW_ROWS

_MAX_ENTRIES = 2e7  # of a narrow kernel: about a third of the time that Numba takes to start


def uncompiled_if_small(predict: Callable[[Rows], np.ndarray], X: Rows, vectors: int) -> np.ndarray:
    """Return `predict(X)`, for a kernel model that has so many support `vectors`."""
    if not 0 < X.shape[0] * vectors * (1 + X.shape[1] / 50) < _MAX_ENTRIES:
        return predict(X)
    return np.concatenate([predict(X[span]) for span in spans(X.shape[0], FEW_ROWS - 1)])
