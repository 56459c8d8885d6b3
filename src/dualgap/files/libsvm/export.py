"""One of our kernel estimators as a LIBSVM model, where LIBSVM can predict what it does."""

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
from dualgap.problems.kernel.model import KernelModel


def write_libsvm(model: Any, path: Path) -> None:
    """Write `model` atomically, as `svm-train` would."""
    try:
        lines = _libsvm_model(model).lines()
    except InputError as error:
        raise InputError(f"Cannot save this model in LIBSVM's format. {error}.") from None
    with atomic_write(path) as stream:
        stream.writelines(lines)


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
    if labels.dtype.kind not in "bif" or not (abs(labels + 0.0) <= MAX_INDEX).all():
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
