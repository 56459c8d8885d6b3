"""What a model file may hold: its classes, and the type and shape of each of their fields.

The names of classes and fields here are the format. Files that use them must always load.
"""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator

import dualgap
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
    tuple_of,
)
from dualgap.kernels.functions import KERNELS, Kernel
from dualgap.meta.outputs import Outputs
from dualgap.problems.calibration.softmax import Softmax
from dualgap.problems.certificate import Certificate
from dualgap.problems.compression.report import Compression
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.linear.model import LinearModel
from dualgap.problems.nystroem.model import NystroemModel
from dualgap.tables.dates import ORDERS, DateColumn
from dualgap.tables.encoder import Encoder
from dualgap.tables.free_text import TextColumn
from dualgap.tables.indexed import Indexed
from dualgap.tables.model import Head, MultiTargetModel, TableModel
from dualgap.tables.schema import ABSENT, Column, Columns
from dualgap.tables.target import Label


def record(cls: type) -> Spec:
    """Accept a record of `cls` whose fields are as `_RECORDS` says."""

    def accepts(value: Any, sizes: Sizes) -> bool:
        if type(value) is cls:
            check_fields(cls.__name__, record_fields(value), _RECORDS[cls], sizes)
        return type(value) is cls

    return accepts


def _vocabulary(terms: Any, sizes: Sizes) -> bool:
    return bool(_TEXTS(terms, sizes)) and len(set(terms)) == len(terms)


_TEXTS = tuple_of(instance(str))
_PLACE = {"name": instance(str), "position": count(), "missing": _TEXTS}
_COLUMN = _PLACE | {"categories": optional(_TEXTS), "unit": instance(str)}
_INPUTS = {"features": either(record(Columns), record(Indexed)), "encoder": instance(Encoder)}
_HEAD = {
    "target": either(record(Column), record(Label)),
    "estimator": instance(Estimator),
    "offset": number(),
    "scale": number(0),
}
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
    Compression: {
        **dict.fromkeys(("original_vectors", "vectors"), count()),
        **dict.fromkeys(("distances", "intercept_changes"), floats("functions")),
        "rows": count(least=1),
        "changed_rows": optional(count()),
        "largest_change": number(0),
    },
    LinearModel: {"coef": floats("scores", "features", sparse=True), "intercept": floats("scores")},
    Softmax: {"slope": number(0), "offsets": floats("classes"), "is_levelled": instance(bool)},
    NystroemModel: {
        "kernel": record(Kernel),
        "landmarks": floats("landmarks", "features", sparse=True),
        "coef": floats("scores", "landmarks"),
        "intercept": floats("scores"),
    },
    Outputs: {
        "parts": tuple_of(instance(Estimator | int)),
        "vectors": floats("stored vectors", "stored features", sparse=True),
        "head": tuple_of(lambda step, sizes: isinstance(step, tuple) and len(step) == 2),
        "name": instance(str),
    },
    Column: _COLUMN,
    Label: _COLUMN,
    DateColumn: _PLACE | {"order": lambda value, sizes: value is None or str(value) in ORDERS},
    TextColumn: _PLACE | {"words": _vocabulary, "trigrams": _vocabulary},
    Columns: {
        "columns": tuple_of(either(record(Column), record(DateColumn))),
        "width": count(),
        "has_header": instance(bool),
        "texts": tuple_of(record(TextColumn)),
    },
    Indexed: {
        "indices": indices("features", 2**31),
        "dense": instance(bool),
        "first_index": lambda value, sizes: type(value) is int and value in (0, 1),
    },
    TableModel: _INPUTS | _HEAD,
    Head: _HEAD,
    MultiTargetModel: _INPUTS | {"heads": tuple_of(record(Head))},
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
_SCORED = _CLASSES | {"calibration_": optional(record(Softmax))}
_KERNEL_FIT = _FIT | {
    "model_": record(KernelModel),
    "shape_fit_": optional(tuple_of(count())),
    "compression_": optional(record(Compression)),
}
_PAIRWISE = {
    "class_weight_": floats("classes"),
    **dict.fromkeys(("probA_", "probB_"), floats("sigmoids")),
}
_LINEAR_FIT = _FIT | {
    "model_": record(LinearModel),
    **dict.fromkeys(("data_loss_", "penalty_loss_", "t_"), optional(instance(int | float))),
    "loss_history_": optional(array("f", "epochs")),
}
ESTIMATORS = {
    **dict.fromkeys(("SVC", "NuSVC"), _KERNEL_FIT | _CLASSES | _PAIRWISE),
    **dict.fromkeys(("SVR", "NuSVR", "OneClassSVM"), _KERNEL_FIT),
    **dict.fromkeys(("LinearSVC", "HingeClassifier"), _LINEAR_FIT | _SCORED),
    "LinearSVR": _LINEAR_FIT,
    "NystroemSVC": _FIT | _SCORED | {"model_": record(NystroemModel)},
    "NystroemSVR": _FIT | {"model_": record(NystroemModel)},
}
_OUTPUTS = _INPUT | {"outputs_": record(Outputs)}
WRAPPERS = {
    "OneVsRestClassifier": _OUTPUTS
    | _CLASSES
    | {"label_binarizer_": instance(preprocessing.LabelBinarizer)},
    "MultiOutputRegressor": _OUTPUTS,
    "RFE": _INPUT
    | {
        "estimator_": instance(BaseEstimator),
        "support_": array("b", "features"),
        "ranking_": indices("features", least=1),
        "n_features_": count("selected", 1),
    },
}
BINARIZER = _CLASSES | {
    "y_type_": lambda value, sizes: str(value) in ("binary", "multiclass", "multilabel-indicator"),
    "sparse_input_": instance(bool),
}
ENCODER = _INPUT | {
    "numeric_": indices("numbers", "columns"),
    **dict.fromkeys(("fill_", "mean_", "scale_"), floats("numbers")),
    "flagged_": indices("flags", "columns"),
    "level_columns_": indices("levels", "columns"),
    "level_codes_": indices("levels", least=ABSENT),
    "cycles_": optional(tuple_of(instance(tuple))),
    "idf_": optional(tuple_of(instance(np.ndarray))),
}
TABLE_ENCODER = _INPUT | {
    "columns_": record(Columns),
    "encoder_": instance(Encoder),
    "left_out_": instance(dict),
}

OUTPUT_SETTING = "_sklearn_output_config"

_PER_FEATURE = array("f", "features")
_SEEN = _INPUT | {"n_samples_seen_": either(number(0), array("if", "features"))}
SCALERS = {
    "StandardScaler": _SEEN | dict.fromkeys(("mean_", "var_", "scale_"), optional(_PER_FEATURE)),
    "MinMaxScaler": _SEEN
    | dict.fromkeys(("min_", "scale_", "data_min_", "data_max_", "data_range_"), _PER_FEATURE),
    "MaxAbsScaler": _SEEN | dict.fromkeys(("max_abs_", "scale_"), _PER_FEATURE),
    "RobustScaler": _INPUT | dict.fromkeys(("center_", "scale_"), optional(_PER_FEATURE)),
    "Normalizer": _INPUT,
}
_PARTS = {cls.__name__: cls for cls in (*_RECORDS, Encoder)}


def known_class(name: str) -> type | None:
    """Return the class that a model file means by `name`, if it may hold one."""
    if name in ESTIMATORS or name in WRAPPERS or name == "TableEncoder":
        return getattr(dualgap, name)
    if name in SCALERS or name == "LabelBinarizer":
        return getattr(preprocessing, name)
    return _PARTS.get(name)


def record_fields(record: Any) -> dict[str, Any]:
    """Return the fields of a dataclass, without what it has cached."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    """Return the attributes that `fit` set, by scikit-learn's convention, and `set_output`'s."""
    return {
        name: value
        for name, value in vars(estimator).items()
        if (name.endswith("_") and not name.startswith("_")) or name == OUTPUT_SETTING
    }
