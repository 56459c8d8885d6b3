"""The checks that the parts of a model agree with each other, before any of them is used."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.pipeline import Pipeline

from dualgap.core.errors import InputError
from dualgap.estimators.base import Estimator
from dualgap.files.models.contents import (
    BINARIZER,
    ENCODER,
    ESTIMATORS,
    OUTPUT_SETTING,
    SCALERS,
    TABLE_ENCODER,
    WRAPPERS,
    fitted_attributes,
    record,
)
from dualgap.files.models.shapes import (
    Sizes,
    Spec,
    check_fields,
    floats,
    number,
    require,
    tuple_of,
)
from dualgap.problems.certificate import Status
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.nystroem.model import NystroemModel
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.dates import ORDERS
from dualgap.tables.encoder import PERIODS, Encoder
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import Columns

_OUTPUTS = "default", "pandas", "polars"
_SCALERS_NEED = {
    "with_mean": "mean_",
    "with_centering": "center_",
    "with_std": "scale_",
    "with_scaling": "scale_",
}


def check_model(model: Any) -> None:
    """Raise an `InputError` unless `model` is one that a file may hold, and is consistent."""
    if isinstance(model, BaseTableModel):
        _check_table_model(model)
    else:
        _check_predictor(model)


def _check_predictor(model: Any) -> int:
    """Return how many features it takes."""
    model = model.as_rfe() if hasattr(model, "as_rfe") else model
    if isinstance(model, Pipeline):
        *steps, estimator = (step for _, step in model.steps)
        return _check_steps(steps, _check_predictor(estimator))
    if type(model).__name__ not in WRAPPERS:
        return _check_estimator(model)["features"]
    sizes: Sizes = {}
    _check_fitted(model, WRAPPERS[type(model).__name__], sizes)
    template = model.estimator[-1] if isinstance(model.estimator, Pipeline) else model.estimator
    require(isinstance(template, Estimator), "it is not around one of dualgap's estimators")
    try:
        model._validate_params()
    except ValueError as error:
        raise InputError(str(error)[:300].removesuffix(".")) from None
    if "selected" in sizes:
        counts = {sizes["selected"], model.support_.sum(), _check_predictor(model.estimator_)}
        require(len(counts) == 1, "its estimator does not suit the features that it selects")
    else:
        _check_outputs(model, sizes)
    return sizes["features"]


def _check_steps(steps: list[Any], features: int) -> int:
    """Check the steps of a Pipeline that give so many `features`. Return how many they take."""
    steps = [step for step in steps if not (step is None or _is_passthrough(step))]
    for place, step in reversed(list(enumerate(steps))):
        if place == 0 and type(step).__name__ == "TableEncoder":
            _check_table_encoder(step, features)
        elif type(step).__name__ in ("RFE", "RFECV"):
            given, features = features, _check_predictor(step)
            require(step.n_features_ == given, "an RFE does not suit the step after it")
        else:
            _check_scaler(step, features)
    return features


def _check_outputs(model: Any, sizes: Sizes) -> None:
    outputs, classifies = model.outputs_, is_classifier(model)
    parts = list(outputs.fitted.values())
    constants = {part for part in outputs.parts if not isinstance(part, Estimator)}
    require(constants <= ({0, 1} if classifies else set()), "a constant is no label")
    require(len(set(map(type, parts))) == 1, "its parts are not of one kind")
    for part in parts:  # before the support vectors are looked up
        _check_fitted(part, ESTIMATORS[type(part).__name__], {})
    is_kernel = isinstance(parts[0].model_, KernelModel)
    has_vectors = is_kernel and parts[0].model_.kernel.name != "precomputed"
    shape = (len(outputs.support), parts[0].n_features_in_) if has_vectors else (0, 0)
    require(outputs.vectors.shape == shape, "its support vectors have the wrong shape")
    kinds = set()
    for part in parts:
        own = _check_estimator(outputs.with_vectors(part))
        require(hasattr(part, "certificate_"), "a part has no certificate")
        require(own.get("classes") == (2 if classifies else None), "a part has the wrong classes")
        calibrated = own.get("sigmoids", 0) > 0 or hasattr(part, "calibration_")
        require(calibrated == hasattr(part, "predict_proba"), "a part lacks its probabilities")
        kinds.add((own["features"], calibrated, repr(getattr(part.model_, "kernel", None))))
    require(len(kinds) == 1, "its parts are not of one kind")
    features = _check_steps([step for _, step in outputs.head], parts[0].n_features_in_)
    require(features == sizes["features"], "its parts do not suit its features")
    if classifies:
        binarizer = model.label_binarizer_
        _check_fitted(binarizer, BINARIZER, sizes)
        count = 1 if binarizer.y_type_ == "binary" else sizes["classes"]
        require(len(outputs.parts) == count, "it needs one part per class")


def _is_passthrough(step: Any) -> bool:
    return isinstance(step, str) and step == "passthrough"


def _check_fitted(estimator: Any, specs: Mapping[str, Spec], sizes: Sizes) -> None:
    name, fitted = type(estimator).__name__, fitted_attributes(estimator)
    output = fitted.pop(OUTPUT_SETTING, {})
    known = isinstance(output, dict) and all(str(kind) in _OUTPUTS for kind in output.values())
    require(known, f"the {name} is set to an unknown kind of output")
    require(fitted, f"the {name} is not fitted")
    if name in SCALERS:  # an attribute that a later scikit-learn adds is kept as it is
        fitted = {key: value for key, value in fitted.items() if key in specs}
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
    _check_fitted(estimator, ESTIMATORS[name], sizes)

    classes = sizes.get("classes", 1)
    if is_classifier(estimator):
        distinct = len(set(estimator.classes_.tolist()))
        require(distinct == classes >= 2, "its classes are not two or more different labels")
    if "problems" in sizes:
        codes = estimator.certificate_.codes
        require(len(codes) and 0 <= codes.min() <= codes.max() < len(Status), "a status is unknown")
    if isinstance(estimator.model_, KernelModel):
        _check_kernel_model(estimator.model_, classes, sizes)
    else:
        require(sizes["scores"] == (classes if classes > 2 else 1), "it needs one score per class")
    if isinstance(estimator.model_, NystroemModel):
        usable = sizes["landmarks"] and estimator.model_.kernel.name != "precomputed"
        require(usable, "it has no landmarks, or no kernel for them")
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
    require(name in SCALERS, f"a {name} cannot stand before the last step of a Pipeline")
    _check_fitted(scaler, SCALERS[name], {"features": features})
    for parameter, value in scaler.get_params().items():
        sound = True  # a parameter that a later scikit-learn adds has its default
        if parameter == "norm":
            sound = isinstance(value, str) and value in ("l1", "l2", "max")
        elif parameter in ("feature_range", "quantile_range"):
            sound = bool(tuple_of(number())(value, {})) and len(value) == 2
        elif parameter in ("copy", "clip", "unit_variance", *_SCALERS_NEED):
            needed = _SCALERS_NEED.get(parameter)
            sound = isinstance(value, bool | np.bool_)
            sound = sound and not (value and needed and getattr(scaler, needed, None) is None)
        require(sound, f"the {parameter} of its {name} is not what it was fitted with")


def _check_table_model(model: BaseTableModel) -> None:
    record(type(model))(model, {})
    require(model.parts, "it has no target")
    width = _check_encoder(model.encoder, model.features)
    for part in model.parts:
        inner, classes = _check_estimator(part.estimator), part.target.categories
        require(inner["features"] == width, "its estimator does not suit its columns")
        count = 2 if is_outlier_detector(part.estimator) else inner.get("classes")
        require(count == (classes and len(classes)), "its estimator does not suit its target")
        if isinstance(model.features, Columns):
            require(part.target.position < model.features.width, "a column is out of range")


def _check_table_encoder(encoder: Any, width: int) -> None:
    _check_fitted(encoder, TABLE_ENCODER, {})
    require(
        encoder.date_order is None or str(encoder.date_order) in ORDERS, "its date_order is unknown"
    )
    encoded = _check_encoder(encoder.encoder_, encoder.columns_)
    require(encoded == width, "its estimator does not suit its columns")


def _check_encoder(encoder: Encoder, features: Columns | Indexed) -> int:
    """Return how many columns it gives."""
    suited = Encoder.suited_to(features)
    if isinstance(features, Columns):
        plain = len(features.columns)
        require(all(c.position < features.width for c in features.all), "a column is out of range")
    else:
        plain = len(features.indices)
        require((np.diff(features.indices) > 0).all(), "its feature indices are out of order")
    sizes = {"columns": plain, "features": plain + sum(suited.terms)}
    _check_fitted(encoder, ENCODER, sizes)
    require((encoder.scale_ > 0).all(), "a scale is not above 0")
    cycles = [(k, cycle) for k in suited.dates for cycle in PERIODS]
    levels = zip(encoder.level_columns_, encoder.level_codes_, strict=True)
    columns: Any = getattr(features, "columns", ())
    require(
        repr(encoder.get_params()) == repr(suited.get_params())
        and None not in (encoder.cycles_, encoder.idf_)
        and len(encoder.numeric_) == plain - len(suited.categorical)
        and (isinstance(features, Columns) or not sizes["flags"])
        and all(k in suited.categorical and code < len(columns[k].categories) for k, code in levels)
        and set(map(repr, encoder.cycles_)) <= set(map(repr, cycles))
        and len(encoder.idf_) == len(suited.terms)
        and all(
            floats(size)(idf, {}) for size, idf in zip(suited.terms, encoder.idf_, strict=True)
        ),
        "its encoder does not suit its columns",
    )
    return encoder.width
