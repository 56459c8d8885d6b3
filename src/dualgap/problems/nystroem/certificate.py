"""The certificate of a low-rank model, from that of the linear problem on its features."""

from dataclasses import replace

import numpy as np

from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.problems.nystroem.model import NystroemModel

# One rounding unit is about two standard deviations of a kernel value's relative error.
_ENTRY_ERROR = 3 * np.finfo(float).eps


def low_rank_certificate(
    linear: Certificate, feature_map: FeatureMap, model: NystroemModel, C: float, tol: float
) -> Certificate:
    """Return `linear` with its lower bounds lowered by the rounding of the kernel's values.

    Landmarks that all but coincide take huge coefficients of opposite sign, which magnify that
    rounding: in the penalty `βᵀKβ / 2`, and in the scores, where a squared loss has slopes of norm
    `2√(C·loss)`. The errors of different entries are taken as independent.
    """
    largest, primals = feature_map.largest, linear.primals
    size = np.linalg.norm(model.coef, axis=1)
    allowance = _ENTRY_ERROR * largest * size * (size + 2 * np.sqrt(C * primals))
    duals = np.maximum(linear.duals - allowance, 0)
    met = (linear.codes == Status.OPTIMAL) & (relative_gaps(primals, duals) <= tol)
    rank = model.landmarks.shape[0]
    note = f"This is for the low-rank problem on {rank:,} landmarks, not for the exact kernel SVM."
    if feature_map.factor.is_reflected:
        note += " The kernel's negative eigenvalues count as positive."
    return replace(linear, duals=duals, codes=earned_codes(met, linear.codes), note=note)
