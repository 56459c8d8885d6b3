"""What a model file may hold, and the checks that each part agrees with the others.

The names of classes and fields here are the format. Files that use them must always load.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

import dualgap
from dualgap.core.errors import InputError
from dualgap.estimators.base import Estimator
from dualgap.files.models.shapes import (
    Sizes,
    Spec,
    array,
    check_fields,
    count,
    either,
    floats,
    indices,
    instance,
    number,
    optional,
    require,
    tuple_of,
)
from dualgap.kernels.functions import KERNELS, Kernel
from dualgap.problems.certificate import Certificate, Status
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.linear.model import LinearModel
from dualgap.tables.encoder import Encoder
from dualgap.tables.model import TableModel
from dualgap.tables.schema import ABSENT, Column, Columns, Indexed

_KERNEL_ESTIMATORS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
_LINEAR_ESTIMATORS = ("LinearSVC", "LinearSVR", "HingeClassifier")


def record(cls: type) -> Spec:
    """Accept a record of `cls` whose fields are as `_RECORDS` says."""

    def accepts(value: Any, sizes: Sizes) -> bool:
        if type(value) is cls:
            check_fields(cls.__name__, record_fields(value), _RECORDS[cls], sizes)
        return type(value) is cls

    return accepts


_RECORDS: dict[type, dict[str, Spec]] = {
    Certificate: {
        **dict.fromkeys(("primals", "duals", "kkt_violations"), array("f", "problems")),
        "codes": array("i", "problems"),
        "note": instance(str),
    },
    Kernel: {
        "name": lambda value, sizes: isinstance(value, str) and value in KERNELS,
        "gamma": number(0),
        "degree": count(),
        "coef0": number(),
        "function": instance(type(None)),
    },
    KernelModel: {
        "kernel": record(Kernel),
        "support": indices("vectors"),
        "vectors": floats("stored vectors", "stored features", sparse=True),
        "counts": indices("groups", 2**31),
        "dual_coef": floats("opponents", "vectors"),
        "intercept": floats("functions"),
    },
    LinearModel: {"coef": floats("scores", "features", sparse=True), "intercept": floats("scores")},
    Column: {
        "name": instance(str),
        "position": count(),
        "categories": optional(tuple_of(instance(str))),
        "missing": tuple_of(instance(str)),
        "unit": instance(str),
    },
    Columns: {"columns": tuple_of(record(Column)), "width": count(), "has_header": instance(bool)},
    Indexed: {"indices": indices("features", 2**31), "dense": instance(bool)},
    TableModel: {
        "features": either(record(Columns), record(Indexed)),
        "target": record(Column),
        "encoder": instance(Encoder),
        "estimator": instance(Estimator),
        "offset": number(),
        "scale": number(0),
    },
}

_INPUT = {
    "n_features_in_": count("features", 1),
    "feature_names_in_": optional(array("O", "features")),
}
_FIT = _INPUT | {
    "certificate_": optional(record(Certificate)),
    "n_iter_": optional(either(count(), array("i", "iterations"))),
}
_CLASSES = {"classes_": array("biufUO", "classes")}
_KERNEL_FIT = {"model_": record(KernelModel), "shape_fit_": optional(tuple_of(count()))}
_PAIRWISE = {
    "class_weight_": floats("classes"),
    **dict.fromkeys(("probA_", "probB_"), floats("sigmoids")),
}
_LINEAR_FIT = {
    "model_": record(LinearModel),
    **dict.fromkeys(("data_loss_", "penalty_loss_", "t_"), optional(instance(int | float))),
    "loss_history_": optional(array("f", "epochs")),
}
_ENCODER = _INPUT | {
    "numeric_": indices("numbers", "features"),
    **dict.fromkeys(("fill_", "mean_", "scale_"), floats("numbers")),
    "flagged_": indices("flags", "features"),
    "level_columns_": indices("levels", "features"),
    "level_codes_": indices("levels", least=ABSENT),
}

_PER_FEATURE = array("f", "features")
_SEEN = {"n_samples_seen_": either(number(0), array("if", "features"))}
_SCALERS = {
    "StandardScaler": _SEEN | dict.fromkeys(("mean_", "var_", "scale_"), optional(_PER_FEATURE)),
    "MinMaxScaler": _SEEN
    | dict.fromkeys(("min_", "scale_", "data_min_", "data_max_", "data_range_"), _PER_FEATURE),
    "MaxAbsScaler": _SEEN | dict.fromkeys(("max_abs_", "scale_"), _PER_FEATURE),
    "RobustScaler": dict.fromkeys(("center_", "scale_"), optional(_PER_FEATURE)),
    "Normalizer": {},
}
_SCALERS_NEED = {
    "with_mean": "mean_",
    "with_centering": "center_",
    "with_std": "scale_",
    "with_scaling": "scale_",
}


def known_class(name: str) -> type | None:
    """Return the class that a model file means by `name`, if it may hold one."""
    if name in _KERNEL_ESTIMATORS + _LINEAR_ESTIMATORS:
        return getattr(dualgap, name)
    if name in _SCALERS:
        return getattr(preprocessing, name)
    return next((cls for cls in (*_RECORDS, Encoder) if cls.__name__ == name), None)


def record_fields(record: Any) -> dict[str, Any]:
    """Return the fields of a dataclass, without what it has cached."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    """Return the attributes that `fit` set, by scikit-learn's convention."""
    return {k: v for k, v in vars(estimator).items() if k.endswith("_") and not k.startswith("_")}


def check_model(model: Any) -> None:
    """Raise an `InputError` unless `model` is one that a file may hold, and is consistent."""
    if isinstance(model, TableModel):
        _check_table_model(model)
    elif isinstance(model, Pipeline):
        *scalers, estimator = (step for _, step in model.steps)
        features = _check_estimator(estimator)["features"]
        for scaler in scalers:
            if not (scaler is None or (isinstance(scaler, str) and scaler == "passthrough")):
                _check_scaler(scaler, features)
    else:
        _check_estimator(model)


def _check_fitted(estimator: Any, specs: Mapping[str, Spec], sizes: Sizes) -> None:
    name, fitted = type(estimator).__name__, fitted_attributes(estimator)
    require(fitted, f"the {name} is not fitted")
    check_fields(name, fitted, specs, sizes)
    names = fitted.get("feature_names_in_", ())
    require(names is not None and all(isinstance(n, str) for n in names), "a name is not text")


def _check_estimator(estimator: Any) -> Sizes:
    name = type(estimator).__name__
    sizes: Sizes = {}
    require(isinstance(estimator, Estimator), f"a {name} is not one of dualgap's estimators")
    try:
        estimator.check_parameters()
    except (InputError, OverflowError) as error:
        raise InputError(str(error)[:300].removesuffix(".")) from None
    has_kernel, classifies = name in _KERNEL_ESTIMATORS, is_classifier(estimator)
    specs = _FIT | (_CLASSES if classifies else {}) | (_KERNEL_FIT if has_kernel else _LINEAR_FIT)
    _check_fitted(estimator, specs | (_PAIRWISE if has_kernel and classifies else {}), sizes)

    classes = sizes.get("classes", 1)
    if classifies:
        distinct = len(set(estimator.classes_.tolist()))
        require(distinct == classes >= 2, "its classes are not two or more different labels")
    if "problems" in sizes:
        codes = estimator.certificate_.codes
        require(len(codes) and set(codes.tolist()) <= set(Status), "a status is unknown")
    if has_kernel:
        _check_kernel_model(estimator.model_, classes, sizes)
    else:
        require(sizes["scores"] == (classes if classes > 2 else 1), "it needs one score per class")
    return sizes


def _check_kernel_model(model: KernelModel, classes: int, sizes: Sizes) -> None:
    pairs = max(classes * (classes - 1) // 2, 1)
    require(
        (sizes["groups"], sizes["opponents"], sizes["functions"])
        == (classes, max(classes - 1, 1), pairs)
        and sizes.get("sigmoids", 0) in (0, pairs),
        "its coefficients do not suit its number of classes",
    )
    require(model.counts.sum() == sizes["vectors"], "its counts of support vectors do not add up")
    if model.kernel.name == "precomputed":
        require((model.support < sizes["features"]).all(), "a support vector is out of range")
    else:
        shape = sizes["vectors"], sizes["features"]
        require(model.vectors.shape == shape, "its support vectors have the wrong shape")


def _check_scaler(scaler: Any, features: int) -> None:
    name = type(scaler).__name__
    require(name in _SCALERS, f"a {name} cannot stand before the last step of a Pipeline")
    _check_fitted(scaler, _INPUT | _SCALERS[name], {"features": features})
    for parameter, value in scaler.get_params().items():
        if parameter == "norm":
            sound = isinstance(value, str) and value in ("l1", "l2", "max")
        elif parameter.endswith("_range"):
            sound = tuple_of(number())(value, {}) and len(value) == 2
        else:
            needed = _SCALERS_NEED.get(parameter)
            sound = isinstance(value, bool | np.bool_)
            sound = sound and not (value and needed and getattr(scaler, needed, None) is None)
        require(sound, f"the {parameter} of its {name} is not what it was fitted with")


def _check_table_model(model: TableModel) -> None:
    sizes: Sizes = {}
    record(TableModel)(model, sizes)
    features, encoder, classes = model.features, model.encoder, model.target.categories
    if isinstance(features, Columns):
        sizes["features"] = len(features.columns)
        positions = [column.position for column in (*features.columns, model.target)]
        require(max(positions) < features.width, "a column is out of range")
    else:
        require((np.diff(features.indices) > 0).all(), "its feature indices are out of order")
    _check_fitted(encoder, _ENCODER, sizes)
    require((encoder.scale_ > 0).all(), "a scale is not above 0")
    if isinstance(features, Indexed):
        only_numbers = (
            sizes["numbers"] == sizes["features"] and not sizes["flags"] + sizes["levels"]
        )
        require(only_numbers, "its encoder does not suit LIBSVM text")
    inner = _check_estimator(model.estimator)
    encoded = sizes["numbers"] + sizes["flags"] + sizes["levels"]
    require(inner["features"] == encoded, "its estimator does not suit its columns")
    suits = (
        is_regressor(model.estimator) if classes is None else len(classes) == inner.get("classes")
    )
    require(suits, "its estimator does not suit its target")
