"""What compiled code gets kernel entries from, and the step from inner products to entries."""

import math
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, RealVector, UInt64Vector, Vector
from dualgap.core.compiled import inlined, leaf
from dualgap.core.rows import RowMatrix, extent, unsigned
from dualgap.kernels.functions import GAUSSIAN, POLYNOMIAL, SIGMOID, TANIMOTO, Formula
from dualgap.kernels.loops.exponential import exp2

FAR = 1024.0
"""The half squared norm beyond which inner products lose too many digits of an RBF distance."""
NEGLIGIBLE = 60.0
"""RBF entries below 2 to the minus this may be taken as 0."""
CHAIN = 128
"""Dense features that are summed on their own, which bounds the rounding of a long row."""
NO_MASKS = np.empty(0, np.uint64)


class Originals(NamedTuple):
    """The entries of a `Source` before centring and scaling. Empty unless a row is `FAR`."""

    values: Vector
    centre: Vector
    scale: float


NO_ORIGINALS = Originals(np.empty(0), np.empty(0), 1.0)


class Source(NamedTuple):
    """A kernel as a formula of inner products, which are computed from points or looked up.

    Attributes
    ----------
    rows : the centred and scaled points, or else the table
    norms : half of each point's squared norm
    masks : for dense points, a bit for each feature that is not 0, in two words for each `CHAIN`
    table_factor : what turns the table into the formula's inner products; 0 for points
    """

    formula: Formula
    rows: RowMatrix
    norms: RealVector
    masks: UInt64Vector = NO_MASKS
    table_factor: float = 0.0
    originals: Originals = NO_ORIGINALS


@inlined
def mask_words(n_features: int) -> int:
    """Return the words in the mask of a dense point."""
    return (n_features + CHAIN - 1) // CHAIN * 2


@inlined
def finish_row(
    source: Source, row: int, others: Source, members: Indices, norms: Floats, products: Floats
) -> None:
    """Turn the products of `row` with the `members` of `others` into kernel entries."""
    norm = source.norms[row]
    if source.formula.kind != GAUSSIAN:
        _apply_formula(source.formula, products, norm, norms)
    elif norm > FAR and len(others.originals.values):
        _finish_far_row(source, row, others, members, norms, products)
    else:
        for k in range(len(products)):
            products[k] = exp2(products[k] - norm - norms[k])


@leaf
def _apply_formula(formula: Formula, row: Floats, norm: float, norms: Floats) -> None:
    """Do `Formula.apply` to one row, for the kernels other than RBF."""
    kind, degree, coef0 = formula
    if kind == POLYNOMIAL and degree < 16:
        for k in range(len(row)):
            square, value = row[k] + coef0, 1.0
            for bit in range(4):
                value *= square if degree >> bit & 1 else 1.0
                square *= square
            row[k] = value
    elif kind == POLYNOMIAL:
        for k in range(len(row)):
            row[k] = math.pow(row[k] + coef0, float(degree))
    elif kind == SIGMOID:
        for k in range(len(row)):
            decay = exp2(-2 / math.log(2) * abs(row[k] + coef0))
            row[k] = math.copysign((1 - decay) / (1 + decay), row[k] + coef0)
    elif kind == TANIMOTO:
        for k in range(len(row)):
            union = 2 * (norm + norms[k]) - row[k]
            row[k] = row[k] / union if union > 0 else 1.0


@leaf
def _finish_far_row(
    source: Source, row: int, others: Source, members: Indices, norms: Floats, products: Floats
) -> None:
    """Subtract the rows themselves where both are far from the centre, yet may be neighbours."""
    norm = source.norms[row]
    first, last = extent(source.rows, row)
    rounding = (last - first + 8) * np.finfo(products.dtype).eps
    for k in range(len(products)):
        exponent = products[k] - norm - norms[k]
        if norms[k] > FAR and not exponent < -NEGLIGIBLE - rounding * (norm + norms[k]):
            exponent = -0.5 * _squared_distance(source, row, others, members[k])
        products[k] = exponent
    for k in range(len(products)):
        products[k] = exp2(products[k])


@inlined
def _squared_distance(source: Source, row: int, others: Source, other: int) -> float:
    (i, last), (j, other_last) = extent(source.rows, row), extent(others.rows, other)
    (own, centre, scale), theirs = source.originals, others.originals.values
    total = 0.0
    if source.rows.is_dense:
        for k in range(last - i):
            total += (scale * (own[i + k] - theirs[j + k])) ** 2
        return total
    beyond = unsigned(source.rows.n_features)
    while i < last or j < other_last:  # an entry that is not stored is at the centre
        feature = unsigned(source.rows.indices[i]) if i < last else beyond
        other_feature = unsigned(others.rows.indices[j]) if j < other_last else beyond
        a = own[i] if feature <= other_feature else centre[other_feature]
        b = theirs[j] if other_feature <= feature else centre[feature]
        total += (scale * (a - b)) ** 2
        i, j = i + unsigned(feature <= other_feature), j + unsigned(other_feature <= feature)
    return total
