"""A fitted low-rank kernel SVM."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Rows
from dualgap.core.lazy import lazy
from dualgap.kernels.expansion import Expansion, map_batches
from dualgap.kernels.functions import Kernel


@dataclass(frozen=True, eq=False)
class NystroemModel:
    """Scores `Σ coef·k(x, landmark) + intercept`: one for each class, or one alone.

    Attributes
    ----------
    landmarks : landmarks × features, as the rows were given
    coef : scores × landmarks
    intercept : one for each score
    """

    kernel: Kernel
    landmarks: Rows
    coef: Floats
    intercept: Floats

    def scores(self, X: Rows, n_jobs: int | None = None) -> Floats:
        """Return float64 scores, as rows × scores."""
        expansion = self._expansion
        sums = map_batches(lambda rows: expansion.sums(rows)[:, 0], X, expansion, n_jobs)
        return sums + self.intercept

    def penalty(self) -> float:
        """Return `½ Σ ‖f‖²`, over the functions that give the scores."""
        at_landmarks = self.scores(self.landmarks, n_jobs=1) - self.intercept
        return float(np.vdot(at_landmarks.T, self.coef)) / 2

    @lazy
    def _expansion(self) -> Expansion:
        runs = np.array([self.landmarks.shape[0]])
        return Expansion.of(self.kernel, self.landmarks, self.coef, runs)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
