"""Parts of a kernel model, and the difference of two."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Indices
from dualgap.problems.kernel.builders import class_pairs
from dualgap.problems.kernel.model import KernelModel

KEPT_BYTES = 2**28
"""Of kernel values that are read twice. Any more are computed again."""


class Places(NamedTuple):
    """Where one function's coefficients are: it indexes a `dual_coef`."""

    rows: Indices
    vectors: Indices


def function_classes(model: KernelModel) -> Indices:
    """Return the two classes of each function. Where there are none, both are 0."""
    return class_pairs(len(model.counts)) if len(model.counts) > 1 else np.zeros((1, 2), int)


def places_of(model: KernelModel, first: int, second: int) -> Places:
    """Return the places of the function that has these two classes."""
    classes = model.vector_classes
    vectors = np.flatnonzero((classes == first) | (classes == second))
    return Places(np.where(classes[vectors] == second, first, second - 1), vectors)


def function_at(model: KernelModel, places: Places) -> KernelModel:
    """Return one function of `model`, without its intercept."""
    coef = model.dual_coef[places]
    used, coef = places.vectors[coef != 0], coef[None, coef != 0]
    counts = np.array([len(used)])
    return KernelModel(model.kernel, used, model.vectors[used], counts, coef, np.zeros(1))


def on_vectors(model: KernelModel, kept: Indices) -> KernelModel:
    """Return `model` without its other vectors. `kept` is ascending."""
    counts = np.bincount(model.vector_classes[kept], minlength=len(model.counts))
    return replace(
        model,
        support=model.support[kept],
        vectors=model.vectors[kept],
        counts=counts.astype(model.counts.dtype),
        dual_coef=model.dual_coef.take(kept, axis=1),
    )


def difference(model: KernelModel, other: KernelModel) -> KernelModel:
    """Return the model whose functions are those of `model` less those of `other`."""
    order = np.append(model.vector_classes, other.vector_classes).argsort(kind="stable")
    both = model.vectors, other.vectors
    return KernelModel(
        model.kernel,
        support=np.append(model.support, other.support)[order],
        vectors=(sp.vstack(both, "csr") if sp.issparse(both[0]) else np.vstack(both))[order],
        counts=model.counts + other.counts,
        dual_coef=np.hstack([model.dual_coef, -other.dual_coef]).take(order, axis=1),
        intercept=model.intercept - other.intercept,
    )
