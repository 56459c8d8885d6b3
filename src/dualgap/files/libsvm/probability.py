"""The probabilities that `svm-predict -b 1` prints.

Pairwise probabilities are coupled by the second method of Wu, Lin and Weng. LIBSVM stops its
iteration early, so the same steps and the same stopping rule are needed to print the same digits.
"""

import numpy as np

from dualgap.core.arrays import Floats, spans
from dualgap.files.libsvm.model import DENSITY_MARKS

_LEAST = 1e-7


def class_probabilities(decisions: Floats, slopes: Floats, offsets: Floats, classes: int) -> Floats:
    """Return rows × classes, from the rows' decision values for each pair of classes."""
    exponents = (decisions * slopes + offsets).clip(max=700)  # SciPy's expit is slow to import
    firsts = (1 / (1 + np.exp(exponents))).clip(_LEAST, 1 - _LEAST)
    if classes == 2:
        return np.hstack([firsts, 1 - firsts])
    blocks = spans(len(firsts), 2**21 // classes**2)
    return np.vstack([_couple(firsts[block], classes) for block in blocks])


def _couple(firsts: Floats, k: int) -> Floats:
    """Minimise `Σ (r_ji p_i − r_ij p_j)²` over `Σp = 1`, for each row, one coordinate at a time."""
    r = np.zeros((len(firsts), k, k))
    i, j = np.triu_indices(k, 1)
    r[:, i, j], r[:, j, i] = firsts, 1 - firsts
    Q = -r * r.transpose(0, 2, 1)
    Q[:, range(k), range(k)] = (r**2).sum(axis=1)
    p = np.full((len(r), k), 1 / k)
    for _ in range(max(100, k)):
        Qp = np.einsum("nij,nj->ni", Q, p)
        moving = abs(Qp - (p * Qp).sum(axis=1, keepdims=True)).max(axis=1) >= 0.005 / k
        if not moving.any():
            break
        for t in range(k):
            step = moving * ((p * Qp).sum(axis=1) - Qp[:, t]) / Q[:, t, t]
            p[:, t] += step
            p /= 1 + step[:, None]
            Qp = (Qp + step[:, None] * Q[:, t]) / (1 + step[:, None])
    return p


def density_marks(decisions: Floats) -> Floats | None:
    """Return marks that cut a one-class model's training rows into even shares on either side.

    There are none if a side has too few rows.
    """
    values, half = np.sort(decisions), DENSITY_MARKS // 2
    outside = int(values.searchsorted(0))
    inside = len(values) - outside
    if min(inside, outside) < half:
        return None
    below = values[np.arange(half) * outside // half]
    above = values[outside - 1 + np.arange(1, half + 1) * inside // half]
    cuts = np.concatenate([below, [0], above])
    return (cuts[:-1] + cuts[1:]) / 2


def inlier_probabilities(decisions: Floats, marks: Floats) -> Floats:
    """Return rows × 2: the probabilities of an ordinary row, and of an outlier."""
    inside = (marks.searchsorted(decisions, "right") / DENSITY_MARKS).clip(0.001, 0.999)
    return np.column_stack([inside, 1 - inside])


def laplace_scale(residuals: Floats) -> float:
    """Return the mean size of a regression's held-out errors, but for extreme ones."""
    sizes = abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())
