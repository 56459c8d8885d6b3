"""scikit-learn's scalers."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from dualgap.core.errors import InputError
from dualgap.onnx.graph import Value


def scaled(scaler: Any, X: Value) -> Value:
    """Return what `scaler` makes of the rows `X`."""
    match type(scaler):
        case preprocessing.StandardScaler:
            X = X - np.float64(scaler.mean_) if scaler.with_mean else X
            return X / np.float64(scaler.scale_) if scaler.with_std else X
        case preprocessing.RobustScaler:
            X = X - np.float64(scaler.center_) if scaler.with_centering else X
            return X / np.float64(scaler.scale_) if scaler.with_scaling else X
        case preprocessing.MinMaxScaler:
            X = X * np.float64(scaler.scale_) + np.float64(scaler.min_)
            return _clipped(X, *scaler.feature_range) if scaler.clip else X
        case preprocessing.MaxAbsScaler:
            X = X / np.float64(scaler.scale_)
            return _clipped(X, -1, 1) if scaler.get_params().get("clip") else X
        case preprocessing.Normalizer:
            reduction = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}[scaler.norm]
            norms = X.apply("Abs").apply(reduction, axes=[1])
            return X / (norms >= 10 * np.finfo(float).eps).where(norms, 1.0)
    raise InputError(
        f"to_onnx takes scikit-learn's scalers before the estimator, but no {type(scaler).__name__}"
        ". Call dualgap.register_onnx_converters(), and convert the Pipeline with skl2onnx."
    )


def _clipped(X: Value, low: float, high: float) -> Value:
    return X.apply("Max", float(low)).apply("Min", float(high))
