"""Prediction on Dask collections, which stays lazy. Dask is imported only once one is passed."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.core.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(X: Any) -> bool:
    """Tell whether `X` is one of Dask's collections."""
    return type(X) is not np.ndarray and type(X).__module__.startswith("dask.")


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
    if not any(map(is_dask, values)):
        return values
    import dask

    return dask.compute(*values, traverse=False)


def deferred_on_dask(method: Method) -> Method:
    """Make a method of rows return a Dask array for Dask rows, with one task for each chunk."""

    @wraps(method)
    def dispatch(estimator: Any, X: Any) -> Any:
        return _defer(estimator, method.__name__, X) if is_dask(X) else method(estimator, X)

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
