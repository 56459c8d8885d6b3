"""One of our kernel estimators as a LIBSVM model, where LIBSVM can predict what it does."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor

import dualgap
from dualgap.core.arrays import Indices
from dualgap.core.errors import InputError
from dualgap.estimators.pipelines import unwrap
from dualgap.files.atomic import atomic_write
from dualgap.files.libsvm.data import MAX_INDEX
from dualgap.files.libsvm.model import ESTIMATORS, KERNEL_FIELDS, LibsvmModel
from dualgap.files.libsvm.ranges import Ranges
from dualgap.problems.kernel.model import KernelModel
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.indexed import Indexed


def write_libsvm(model: Any, path: Path, range_path: Path | None = None) -> None:
    """Write `model` atomically, as `svm-train` would.

    A model from `dualgap train` scales its rows, and that goes to `range_path` for `svm-scale -r`.
    """
    ranges = None
    try:
        if isinstance(model, BaseTableModel):
            exported, ranges = _of_table_model(model)
        else:
            exported = _libsvm_model(model)
        if ranges and not range_path:
            raise InputError("It scales its rows: run dualgap export with --range FILE")
        if range_path and not ranges:
            raise InputError("It has no scaling of dualgap train's, so leave out --range")
    except InputError as error:
        raise InputError(f"Cannot save this model in LIBSVM's format. {error}.") from None
    with atomic_write(path) as stream:
        stream.writelines(exported.lines())
        if ranges:
            with atomic_write(range_path) as range_stream:
                range_stream.write(ranges.text())


def _of_table_model(model: BaseTableModel) -> tuple[LibsvmModel, Ranges | None]:
    """Return the model with the target's own labels or units, and the scaling of its features."""
    (part, *others), features, encoder = model.parts, model.features, model.encoder
    if others or not isinstance(features, Indexed):
        raise InputError(
            "It was not trained on LIBSVM text with one label a row. Export it to ONNX"
        )
    estimator = copy.copy(part.estimator)
    if is_classifier(estimator):
        estimator.classes_ = part.classes_.astype(float)
    elif is_regressor(estimator):
        estimator = part.in_the_targets_units()
    exported = _libsvm_model(estimator, features.indices)
    if encoder is None:
        return exported, None
    least, most = encoder.mean_ - encoder.scale_, encoder.mean_ + encoder.scale_
    return exported, Ranges(-1.0, 1.0, features.indices, least, most)


def _libsvm_model(model: Any, indices: Indices | None = None) -> LibsvmModel:
    """Return `model` in LIBSVM's terms. Its features have `indices`, or by default count from 1."""
    transformers, estimator = unwrap(model)
    if transformers:
        raise InputError(
            f"LIBSVM's format has no place for a {type(transformers[0]).__name__}. Save the last "
            "step and transform the rows yourself, or export the whole Pipeline to ONNX"
        )
    svm_type, functions = _svm_type(estimator), estimator.model_
    kernel = functions.kernel
    kernel_type = "polynomial" if kernel.name == "poly" else kernel.name
    if kernel_type not in KERNEL_FIELDS or callable(estimator.kernel):
        raise InputError(f"LIBSVM's only kernels are {', '.join(KERNEL_FIELDS)}")
    fields: dict[str, Any] = {name: [getattr(kernel, name)] for name in KERNEL_FIELDS[kernel_type]}
    sign = -1 if len(functions.counts) == 2 else 1  # LIBSVM's positive values are the first class's
    rho = 0.0 - sign * functions.intercept
    if len(functions.counts) <= 2 and not is_regressor(estimator):
        rho = np.nextafter(rho, -np.inf)  # a value of exactly 0 is our first class, or an inlier
    fields |= {"nr_class": [2], "total_sv": [len(functions.support)], "rho": rho}
    if is_classifier(estimator):
        fields |= _class_fields(estimator)
    vectors = _vectors(functions, indices)
    return LibsvmModel(svm_type, kernel_type, fields, sign * functions.dual_coef, vectors)


def _svm_type(estimator: Any) -> str:
    for svm_type, name in ESTIMATORS.items():
        if isinstance(estimator, getattr(dualgap, name)):
            return svm_type
    kinds = ", ".join(ESTIMATORS.values())
    raise InputError(f"LIBSVM's format holds only {kinds}. Export it to ONNX instead")


def _class_fields(classifier: Any) -> dict[str, Any]:
    labels = np.array(classifier.classes_.tolist())
    if (
        labels.dtype.kind not in "bif"
        or ((abs(labels + 0.0) > MAX_INDEX) | (labels % 1 != 0)).any()
    ):
        raise InputError(
            f"LIBSVM's labels are 32-bit whole numbers, and these include {labels.tolist()[-1]!r}. "
            "Fit it to numbered classes, or export it to ONNX"
        )
    if len(labels) > 2 and classifier.break_ties:
        raise InputError(
            "LIBSVM gives a tied vote to the first class, so some labels would change. Set "
            "break_ties=False, which needs no new fit (for dualgap export, add --no-break-ties)"
        )
    fields = {"nr_class": [len(labels)], "label": labels + 0.0, "nr_sv": classifier.model_.counts}
    if len(classifier.probA_):
        fields |= {"probA": classifier.probA_, "probB": classifier.probB_}
    return fields


def _vectors(functions: KernelModel, indices: Indices | None) -> sp.csr_matrix:
    count = len(functions.support)
    if functions.kernel.name == "precomputed":
        parts = functions.support + 1.0, np.zeros(count, int), np.arange(count + 1)
    else:
        rows = sp.csr_matrix(functions.vectors, dtype=np.float64)
        columns = rows.indices.astype(np.int64) + 1 if indices is None else indices[rows.indices]
        if columns.max(initial=0) > MAX_INDEX:
            raise InputError(f"LIBSVM's format has at most {MAX_INDEX:,} features")
        parts = rows.data, columns, rows.indptr
    return sp.csr_matrix(parts, (count, MAX_INDEX + 1))
