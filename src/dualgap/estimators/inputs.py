"""Checks of rows, targets and weights.

scikit-learn's checks define what is accepted and word the errors. They cost more than a tiny fit,
so arrays that plainly pass them go round.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, validate_data

from dualgap.core.arrays import Floats, Rows
from dualgap.core.data import Data
from dualgap.core.devices import DeviceRows
from dualgap.core.errors import InputError
from dualgap.estimators.deferred import on_host

_FLOATS = (np.float64, np.float32)
_ROW_CHECKS = {"accept_sparse": "csr", "dtype": _FLOATS}
_NOTHING = np.empty(0)
_SMALL_FRAME = 10**5  # entries; a larger data frame may be sparse, and its checks weigh little


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool = False) -> Rows:
    """Return `X` as finite float rows, like those seen in `fit` unless `reset` records them."""
    X = on_host(X)
    rows, names = X, None
    is_frame = hasattr(X, "iloc") and hasattr(X, "to_numpy") and X.ndim == 2
    if is_frame and not reset and X.size < _SMALL_FRAME:
        rows, columns = X.to_numpy(), X.columns.tolist()
        names = None if columns == list(range(len(columns))) else columns
    known = getattr(estimator, "feature_names_in_", None)
    has_same_names = names == (None if known is None else known.tolist())
    if has_same_names and _is_plain(rows) and (reset or rows.shape[1] == estimator.n_features_in_):
        if reset:
            estimator.n_features_in_ = rows.shape[1]
        return _tidy(rows)
    return _tidy(validate_data(estimator, X, reset=reset, **_ROW_CHECKS))


def check_device_rows(estimator: BaseEstimator, X: DeviceRows) -> DeviceRows:
    """Do `check_rows` for a fitted `estimator`, and leave the rows on their device."""
    floats = [X.device.widest, X.device.xp.float32]
    return DeviceRows(validate_data(estimator, X.array, reset=False, dtype=floats), X.device)


def check_data(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
) -> Data:
    """Return the arguments of `fit` as `Data`, and record the features on `estimator`.

    A class whose rows all have weight 0 is left out of `classes`, as if the rows were removed.
    Where that would leave one class, an estimator that `fits_one_class` keeps them all.
    """
    X, y, sample_weight = on_host(X), on_host(y), on_host(sample_weight)
    real = isinstance(estimator, RegressorMixin)
    if not (real or isinstance(estimator, ClassifierMixin)):
        X = check_rows(estimator, X, reset=reset)
        return Data(X, _NOTHING, check_weights(sample_weight, X.shape[0]), _NOTHING)

    vector = type(y) is np.ndarray and y.ndim == 1
    plain_y = vector and (y.dtype.kind in "biu" or (y.dtype.kind == "f" and _is_finite(y)))
    if plain_y and (type(X) is np.ndarray or sp.issparse(X)) and X.shape[:1] == y.shape:
        X = check_rows(estimator, X, reset=reset)
    else:
        X, y = validate_data(estimator, X, y, reset=reset, y_numeric=real, **_ROW_CHECKS)
        X = _tidy(X)
    weights = check_weights(sample_weight, len(y))
    if real:
        y = y.astype(np.float64, copy=False)
        if not plain_y:  # None and text become NaN only here
            assert_all_finite(y, input_name="y")
        return Data(X, y, weights, _NOTHING)

    if not plain_y or (y.dtype.kind == "f" and (y != np.rint(y)).any()):
        check_classification_targets(y)
    classes = labels = np.unique(y)
    if sample_weight is not None and not weights.all():
        classes = np.unique(y[weights > 0])
        if len(classes) == 1 and getattr(estimator, "fits_one_class", False):
            classes = labels
    if len(classes) < 2:
        among = "" if sample_weight is None else " among the rows whose sample_weight is above 0"
        raise InputError(f"The number of classes has to be greater than one; got 1 class{among}.")
    left_out = labels[:0] if classes is labels else np.setdiff1d(labels, classes)
    indices = np.minimum(classes.searchsorted(y), len(classes) - 1)
    return Data(X, indices, weights, classes, left_out)


def check_weights(sample_weight: Any, rows: int) -> Floats:
    """Return one finite, non-negative float64 weight per row, not all 0."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows} rows.")
    if weights.min() < 0:
        row = weights.argmin()
        raise InputError(f"sample_weight must not be negative; row {row} has {weights[row]:g}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero; at least one must be above zero.")
    return weights if weights.flags.writeable else weights.copy()


def class_weights(class_weight: Any, data: Data) -> Floats:
    """Return each class's weight. `"balanced"` counts a row of weight `w` as `w` rows."""
    if class_weight is None:
        return np.ones(len(data.classes))
    if class_weight == "balanced":
        totals = np.bincount(data.y, data.weights, len(data.classes))
        shares = np.count_nonzero(totals) * totals
        return np.divide(totals.sum(), shares, out=np.ones(len(totals)), where=totals > 0)
    left_out = data.left_out.tolist()
    class_weight = {label: w for label, w in class_weight.items() if label not in left_out}
    weights = compute_class_weight(class_weight, classes=data.classes, y=data.classes)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError(f"class_weight must be finite and not negative. Got {class_weight!r}.")
    return weights


def _is_plain(X: Any) -> bool:
    values = X.data if type(X) in (sp.csr_matrix, sp.csr_array) else X
    is_matrix = type(values) is np.ndarray and X.ndim == 2 and 0 not in X.shape
    return is_matrix and X.dtype in _FLOATS and _is_finite(values)


def _is_finite(values: Floats) -> bool:
    if values.size < 4096:  # setting NumPy's error state would take longer
        return np.count_nonzero(np.isfinite(values)) == values.size
    with np.errstate(over="ignore", invalid="ignore"):
        return math.isfinite(np.einsum("ij"[: values.ndim] + "->", values))


def _tidy(X: Rows) -> Rows:
    """Return sparse rows with sorted, distinct entries that lie inside the matrix."""
    if not sp.issparse(X):
        return X
    parts = tuple(map(np.ascontiguousarray, (X.data, X.indices, X.indptr)))
    X = type(X)(parts, shape=X.shape)  # SciPy caches flags on the object
    X.check_format(full_check=True)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
