"""A fresh certificate for a fitted `NystroemSVC`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dualgap.core.arrays import Floats, spans
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.errors import InputError
from dualgap.core.run import Run, start_run
from dualgap.estimators.inputs import check_data
from dualgap.estimators.nystroem.classifier import NystroemSVC, for_low_rank
from dualgap.problems.certificate import Certificate, Status, earned_codes
from dualgap.problems.linear.bounds import assess
from dualgap.problems.linear.problem import Problem
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.solvers.linear import newton


def certify_nystroem(model: NystroemSVC, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Return how far `model` is from the best one on its own landmarks, for these rows."""
    check_is_fitted(model)
    data = check_data(model, X, y, sample_weight, reset=False)
    if not np.array_equal(data.classes, model.classes_):
        raise InputError(f"y has the classes {data.classes}, but the model has {model.classes_}.")
    problem, whole = model.on_features().pose_on_rows(data)
    with start_run(model.n_jobs) as run:
        feature_map = FeatureMap(model.model_.kernel, model.components_)
        problem = problem._replace(features=feature_map.landmarks.count)
        whole = feature_map.of_block(whole, model.cache_size * 2.0**20, run)
        W = feature_map.weights(model.model_)
        groups = spans(len(W), newton.group_size(problem))
        parts = [_certify(problem.of_parts(s), whole, W[s], model.tol, run) for s in groups]
    return for_low_rank(Certificate.join(parts), model.model_)


def _certify(problem: Problem, whole: StoredBlock, W: Floats, tol: float, run: Run) -> Certificate:
    """Return the primal of `W`, and the lower bound from a closer solve."""
    blocks = MemoryBlocks(whole, 1, run)
    best = newton.solve(problem, blocks, run, min(tol, 1e-4) / 100, -1, W).certificate
    own = assess(problem, whole, W, blocks.states[0].duals, tol, Status.UNCONVERGED, run)
    proof = replace(own.certificate, duals=best.duals)
    return replace(proof, codes=earned_codes(proof.relative_gaps <= tol, Status.UNCONVERGED))
