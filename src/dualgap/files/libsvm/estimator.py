"""A LIBSVM model as one of our estimators."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import dualgap
from dualgap.core.arrays import Indices
from dualgap.core.errors import InputError
from dualgap.files.libsvm.data import shown_first_index, unknown_first_index
from dualgap.files.libsvm.model import ESTIMATORS, read_model
from dualgap.files.libsvm.prediction import kernel_model


def read_estimator(path: Path, n_features: int | None, first_index: int | None) -> tuple[Any, int]:
    """Return an estimator that predicts as the model in `path` does, and its first column's index.

    It has no certificate.
    """
    model = read_model(path)
    fields, vectors = model.fields, model.vectors
    if fields["nr_class"][0] < 2:
        raise InputError(f"{path} has one class, and a classifier needs two.")
    if model.kernel_type == "precomputed":
        first_index, indices, least = 1, vectors.indices, int(vectors.data.max(initial=1))
    else:
        first_index = _first_index(path, vectors.indices, n_features, first_index)
        indices = vectors.indices - first_index
        least = int(indices.max(initial=0)) + 1
    if n_features is not None and n_features < least:
        raise InputError(f"{path} has {least:,} features: more than n_features={n_features}.")
    shape = vectors.shape[0], n_features or least
    functions = kernel_model(model, sp.csr_matrix((vectors.data, indices, vectors.indptr), shape))
    kernel = functions.kernel
    estimator = getattr(dualgap, ESTIMATORS[model.svm_type])(
        kernel=kernel.name, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0
    )
    estimator.adopt(model_=functions, n_features_in_=shape[1])
    if not model.classifies:
        return estimator, first_index

    labels = fields["label"]
    slopes, shifts = fields.get("probA", np.empty(0)), fields.get("probB", np.empty(0))
    # Two classes are sorted, as callers expect. More keep their order, which decides tied votes.
    if len(labels) == 2 and labels[0] > labels[1]:
        order = np.roll(np.arange(shape[0]), functions.counts[1])
        precomputed = kernel.name == "precomputed"
        functions = replace(
            functions,
            support=functions.support[order] if precomputed else functions.support,
            vectors=functions.vectors if precomputed else functions.vectors[order],
            counts=functions.counts[::-1].copy(),
            dual_coef=-functions.dual_coef[:, order],
            intercept=-functions.intercept,
        )
        labels, shifts = np.sort(labels), -shifts
    estimator.set_params(probability=model.has_probabilities, break_ties=False).adopt(
        model_=functions,
        classes_=labels,
        class_weight_=np.ones(len(labels)),
        probA_=slopes,
        probB_=shifts,
    )
    return estimator, first_index


def _first_index(path: Path, indices: Indices, n_features: int | None, told: int | None) -> int:
    shown = shown_first_index(indices, n_features or 0)
    if told == 1 and shown == 0:
        raise InputError(f"{path} has a feature 0, so its first index is not 1.")
    if told is not None:
        return told
    if shown is None and len(indices):
        raise unknown_first_index(path, n_features or 0, "first_index=")
    return 1 if shown is None else shown
