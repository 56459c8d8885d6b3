"""A LIBSVM model as one of our estimators."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import dualgap
from dualgap.core.errors import InputError
from dualgap.files.libsvm.model import ESTIMATORS, read_model
from dualgap.files.libsvm.prediction import kernel_model


def read_estimator(path: Path, n_features: int | None) -> Any:
    """Return a fitted estimator that predicts as the model in `path` does. It has no certificate.

    Feature 1 is its first column, unless the model has a feature 0.
    """
    model = read_model(path)
    fields, vectors = model.fields, model.vectors
    if fields["nr_class"][0] < 2:
        raise InputError(f"{path} has one class, and a classifier needs two.")
    indices = vectors.indices - vectors.indices.all()
    least = int(indices.max(initial=0)) + 1
    if model.kernel_type == "precomputed":
        least = int(vectors.data.max(initial=1))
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
        return estimator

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
    return estimator.set_params(probability=model.has_probabilities, break_ties=False).adopt(
        model_=functions,
        classes_=labels,
        class_weight_=np.ones(len(labels)),
        probA_=slopes,
        probB_=shifts,
    )
