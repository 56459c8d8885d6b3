"""Training data, once it has been checked."""

from dataclasses import dataclass, field

import numpy as np

from dualgap.core.arrays import Floats, Rows


@dataclass(frozen=True)
class Data:
    """Finite rows with their targets and weights. The arrays may be the caller's: never write.

    Attributes
    ----------
    X : rows × features
    y : a classifier's indices into `classes`, a regressor's float64 targets, or empty
    weights : how many copies each row counts as, before any class weights; 0 leaves it out
    classes : the labels in sorted order, or empty
    left_out : the labels that are not in `classes`, because all their rows have weight 0
    """

    X: Rows
    y: np.ndarray
    weights: Floats
    classes: np.ndarray
    left_out: np.ndarray = field(default_factory=lambda: np.empty(0))
