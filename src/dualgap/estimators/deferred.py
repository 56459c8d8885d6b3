"""Rows that lie elsewhere: Dask's collections, and the arrays of other devices.

A prediction stays where its rows are. Neither library is imported until its array is passed.
"""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.core.devices import DeviceRows
from dualgap.core.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(X: Any) -> bool:
    """Tell whether `X` is one of Dask's collections."""
    return type(X) is not np.ndarray and type(X).__module__.startswith("dask.")


def is_on_device(X: Any) -> bool:
    """Tell whether `X` is another library's array, and scikit-learn is set to dispatch to it."""
    is_foreign = not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__")
    is_array = is_foreign and (hasattr(X, "device") or hasattr(X, "__array_namespace__"))
    return is_array and get_config()["array_api_dispatch"]


def on_host(X: Any) -> Any:
    """Return `X`, as a NumPy array if it is on a device."""
    X = DeviceRows.of(X) if is_on_device(X) else X
    return X.on_host() if isinstance(X, DeviceRows) else X


def aligned(*values: Any) -> tuple[Any, ...]:
    """Return `values`, persisted together if Dask does not know how many rows some of them have.

    The columns of a shuffled or filtered frame can come out in different orders if computed apart.
    """
    if not any(is_dask(v) and (hasattr(v, "to_dask_array") or np.isnan(v.size)) for v in values):
        return values
    import dask

    return dask.persist(*values, traverse=False)


def computed(*values: Any) -> tuple[Any, ...]:
    """Return `values` in local memory. Dask's are computed in one go, so they stay aligned."""
    values = tuple(map(on_host, values))
    if not any(map(is_dask, values)):
        return values
    import dask

    return dask.compute(*values, traverse=False)


def follows_rows(method: Method) -> Method:
    """Make a method of rows return a lazy Dask array for Dask's, and a device's for a device's."""

    @wraps(method)
    def dispatch(estimator: Any, X: Any) -> Any:
        if is_dask(X):
            return _defer(estimator, method.__name__, X)
        if not is_on_device(X):
            return method(estimator, X)
        rows = DeviceRows.of(X)
        result = method(estimator, rows)
        return rows.device.put(result) if result.dtype.kind in "biuf" else result  # not text

    return cast(Method, dispatch)


def dask_rows(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return a Dask array of whole rows, after checking or recording the features of `X`."""
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, rows and features. Got shape {X.shape}.")
    if hasattr(X, "to_dask_array"):
        import pandas as pd

        header, X = pd.DataFrame(columns=X.columns), X.to_dask_array()
    elif np.isnan(X.shape[1]):
        raise InputError("X has an unknown number of features: call X.compute_chunk_sizes().")
    else:
        header = np.empty((0, X.shape[1]))
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _defer(estimator: Any, name: str, X: Any) -> Any:
    import dask

    check_is_fitted(estimator)
    X = dask_rows(estimator, X, reset=False)
    # A later fit must not change the result, and the threads are Dask's to share out.
    snapshot = copy.copy(estimator).set_params(n_jobs=1)
    vars(snapshot).pop("feature_names_in_", None)
    empty = getattr(snapshot, name)(np.ones((1, X.shape[1])))[:0]
    return X.map_blocks(
        _apply,
        dask.delayed(snapshot, traverse=False),  # one task, so each worker fetches it once
        name,
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=1 if empty.ndim == 1 else [],
        meta=empty,
    )


def _apply(rows: Any, estimator: Any, name: str) -> np.ndarray:
    if rows.shape[0] == 0:
        return getattr(estimator, name)(np.ones((1, rows.shape[1])))[:0]
    return getattr(estimator, name)(rows)
