"""Fitted models as scikit-learn's own, which skops and MLflow know how to handle.

This is the one file that sets scikit-learn's private attributes.
"""

import copy
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted

from dualgap.core.errors import InputError, warn
from dualgap.estimators.kernel.base import KernelEstimator
from dualgap.estimators.linear import HingeClassifier
from dualgap.estimators.linear.base import LinearEstimator

ORIGINALS = {name: getattr(svm, name) for name in svm.__all__}
"""scikit-learn's own SVMs, whether or not `patch_sklearn` has replaced them since."""
_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
_COMMON = ("classes_", "n_features_in_", "feature_names_in_", "n_iter_")


def to_sklearn(model: Any) -> Any:
    """Return a copy of `model` in which each of our estimators is scikit-learn's.

    Decision values are equal. A kernel model's probabilities are coupled by LIBSVM's iteration and
    need not agree with `predict`, unlike ours. Where scikit-learn's class has no probabilities,
    they are lost, with a warning. A `HingeClassifier` becomes a `LinearSVC` that predicts alike.

    Parameters
    ----------
    model : estimator
        A fitted dualgap estimator, or anything that holds some at any depth, such as a Pipeline or
        a `CalibratedClassifierCV`. A search gives way to its best model.

    Returns
    -------
    estimator
        It shares no arrays with `model`.

    Raises
    ------
    ValueError
        If scikit-learn has no such model.
    """
    check_is_fitted(model)
    return _converted(model)


def _converted(model: Any) -> Any:
    # A deep copy takes whatever its memo holds for an object in place of a copy of it.
    return copy.deepcopy(model, {id(part): _twin(part) for part in _to_replace(model, set())})


def _to_replace(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield the outermost searches and estimators of ours that `value` is or holds."""
    if id(value) in seen or isinstance(value, type | ModuleType | FunctionType):
        return
    seen.add(id(value))
    if isinstance(value, BaseEstimator) and (_is_ours(value) or hasattr(value, "best_estimator_")):
        yield value
        return
    parts: Iterable[Any]
    if isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, np.ndarray):
        parts = value.flat if value.dtype == object else ()
    else:
        parts = (
            value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
        )
    for part in parts:
        yield from _to_replace(part, seen)


def _is_ours(model: BaseEstimator) -> bool:
    return any(kind.__module__.startswith("dualgap.") for kind in type(model).__mro__)


def _twin(model: Any) -> Any:
    """Return what stands for `model`. One that a wrapper keeps as a template is not fitted."""
    if hasattr(model, "best_estimator_"):
        return _converted(model.best_estimator_)
    if hasattr(model, "refit") and not hasattr(model, "cv_results_"):
        return _converted(model.estimator)
    if isinstance(model, MetaEstimatorMixin):
        return _wrapper_twin(model)
    if not isinstance(model, KernelEstimator | LinearEstimator):
        raise InputError(f"{type(model).__name__} has no counterpart in sklearn.svm.")
    names = [kind.__name__ for kind in type(model).__mro__]
    twin = next((ORIGINALS[n] for n in names if n in ORIGINALS), ORIGINALS["LinearSVC"])()
    shared = twin.get_params().keys() & model.get_params().keys() - {"probability"}
    state = {name: getattr(model, name) for name in (*shared, *_COMMON) if hasattr(model, name)}
    if state.get("cache_size") == "auto":
        del state["cache_size"]
    if isinstance(model, HingeClassifier):
        state |= {"multi_class": "crammer_singer", "penalty": "l2", "max_iter": 1000}
    if model.__sklearn_is_fitted__():
        is_kernel = isinstance(model, KernelEstimator)
        state |= _kernel_state(model) if is_kernel else _linear_state(model)
    vars(twin).update(copy.deepcopy(state))
    loses_probabilities = hasattr(model, "predict_proba") and not hasattr(twin, "predict_proba")
    if loses_probabilities and model.__sklearn_is_fitted__():
        warn(
            f"scikit-learn's {type(twin).__name__} has no probabilities, so the copy has no "
            "predict_proba. To keep them, use to_onnx or save, or fit a CalibratedClassifierCV."
        )
    return twin


def _wrapper_twin(model: Any) -> Any:
    """Return the estimator of scikit-learn's that `model` is a subclass of, with its state."""
    kind = next(kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    state = {name: value for name, value in vars(model).items() if name != "outputs_"}
    if hasattr(model, "estimators_"):
        state["estimators_"] = model.estimators_
    twin: Any = object.__new__(kind)
    vars(twin).update(_converted(state))
    return twin


def _linear_state(model: LinearEstimator) -> dict[str, Any]:
    return {"coef_": model.coef_, "intercept_": model.intercept_}


def _kernel_state(estimator: KernelEstimator) -> dict[str, Any]:
    model = estimator.model_
    if model.kernel.name not in _KERNELS or hasattr(estimator, "objects_"):
        raise InputError(
            f"scikit-learn's fitted models cannot hold the kernel {estimator.kernel!r}. "
            f"Those that convert are {', '.join(_KERNELS)}."
        )
    vectors, dual_coef = model.vectors.astype(np.float64, copy=False), model.dual_coef
    is_sparse = sp.issparse(vectors)
    if is_sparse:  # LIBSVM's wrapper wants 32-bit indices, and reads `dual_coef_.data` as dense
        parts = vectors.data, vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
        vectors, dual_coef = (
            sp.csr_matrix(parts, vectors.shape),
            sp.csr_matrix(np.ones_like(dual_coef)),
        )
        dual_coef.data[:] = model.dual_coef.ravel()
    sign = -1 if len(model.counts) == 2 else 1  # LIBSVM's own sign for two classes
    slopes, shifts = (getattr(estimator, name, np.empty(0)) for name in ("probA_", "probB_"))
    state = {
        "support_": model.support,
        "support_vectors_": vectors if is_sparse else np.ascontiguousarray(vectors),
        "dual_coef_": dual_coef,
        "intercept_": model.intercept,
        "_dual_coef_": sign * dual_coef,
        "_intercept_": sign * model.intercept,
        "_n_support": model.counts if len(model.counts) > 1 else model.counts.repeat(2),
        "_gamma": model.kernel.gamma,
        "_sparse": is_sparse,
        "_probA": slopes,
        "_probB": shifts,
        "_effective_probability": len(slopes) > 0,
    }
    extras = ("gamma_", "class_weight_", "offset_", "fit_status_", "shape_fit_")
    state |= {name: getattr(estimator, name) for name in extras if hasattr(estimator, name)}
    if len(slopes):
        state["probability"] = True
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        state["break_ties"] = False  # scikit-learn refuses the combination
    return state
