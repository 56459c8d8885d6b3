"""Moving an RBF model's vectors off the training rows, to where they span more of the original.

This is Burges's reduced-set method. The coefficients are eliminated by projection, so L-BFGS sees
only the vectors, and maximises `Σ ‖w̃‖²`.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.problems.compression.functions import KEPT_BYTES, function_classes, places_of
from dualgap.problems.kernel.model import KernelModel

_OPTIONS = {"maxfun": 15, "maxcor": 5, "gtol": 0}  # later steps gain little
_JITTER = 1e-8  # on the kernel's diagonal, since vectors may come together


def with_moved_vectors(small: KernelModel, original: KernelModel, run: Run) -> KernelModel:
    """Return `small` with other vectors, for which it needs new coefficients."""
    start = small.vectors.astype(np.float64)
    # A vector's curvature is about gamma times its squared coefficients, which this divides out.
    sizes = np.linalg.norm(small.dual_coef, axis=0)
    unit = np.linalg.norm(sizes)
    scales = unit / (np.sqrt(small.kernel.gamma) * np.maximum(sizes, np.median(sizes))[:, None])

    def moved(step: Floats) -> Floats:
        return start + scales * step.reshape(start.shape)

    def objective(step: Floats) -> tuple[float, Floats]:
        square, gradient = _projection(replace(small, vectors=moved(step)), original, run)
        return -square / unit**2, -(scales * gradient).ravel() / unit**2

    best = minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=_OPTIONS)
    return replace(small, vectors=moved(best.x).astype(small.vectors.dtype))


def _projection(small: KernelModel, original: KernelModel, run: Run) -> tuple[float, Floats]:
    """Return `Σ ‖w̃‖²` of `original` projected on the vectors of `small`, and its gradient."""
    landmarks, target = Landmarks(small.kernel, small.vectors), original.coefficients
    own, cross = (Columns(landmarks, model.vectors, KEPT_BYTES, run) for model in (small, original))
    coef = np.zeros((target.shape[0], landmarks.count))
    values = cross.add_up(lambda rows: target[:, rows] @ cross.tile(rows), coef.shape)
    for k, pair in enumerate(function_classes(small)):
        if len(used := places_of(small, *pair).vectors):
            table = own.tile(used)[:, used] + _JITTER * np.eye(len(used))
            coef[k, used] = cho_solve(cho_factor(table, overwrite_a=True), values[k, used])
    slopes = _slopes(cross, target, coef) - _slopes(own, coef, coef)
    return float(np.vdot(coef, values)), 4 * small.kernel.gamma * slopes


def _slopes(columns: Columns, expansion: Rows, coef: Floats) -> Floats:
    """Return `Σ coef·∇f / 2γ` at each landmark, for the functions `f = expansion @ k(rows, ·)`."""
    landmarks = columns.landmarks.rows

    def term(rows: Indices) -> Floats:
        weights = (expansion[:, rows].T @ coef) * columns.tile(rows)
        return weights.T @ columns.X[rows] - weights.sum(axis=0)[:, None] * landmarks

    return columns.add_up(term, landmarks.shape)
