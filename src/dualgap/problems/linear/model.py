"""A fitted linear model."""

from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Floats, Rows, as_dense, spans

_TILE = 1 << 17  # entries of float32 rows that are widened at a time


@dataclass(frozen=True)
class LinearModel:
    """Scores `X @ coef.T + intercept`: one for each class, or one alone.

    Attributes
    ----------
    coef : scores × features, as an array or a SciPy sparse matrix
    intercept : one for each score
    """

    coef: Floats
    intercept: Floats

    def __post_init__(self) -> None:
        if isinstance(self.coef, np.ndarray):  # or SciPy would transpose it for all sparse rows
            object.__setattr__(self, "coef", np.asfortranarray(self.coef))

    def scores(self, X: Rows) -> Floats:
        """Return float64 scores, as rows × scores."""
        if isinstance(X, np.ndarray) and X.dtype != np.float64 and X.size > _TILE:
            tiles = spans(len(X), max(_TILE // X.shape[1], 16))
            return np.concatenate([X[tile] @ self.coef.T for tile in tiles]) + self.intercept
        return as_dense(X @ self.coef.T) + self.intercept
