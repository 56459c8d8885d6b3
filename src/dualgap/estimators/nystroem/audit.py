"""A fresh certificate for a fitted low-rank model."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from dualgap.core.arrays import Floats, spans
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run, start_run
from dualgap.estimators.linear.audit import check_same_data, closer, measure_against
from dualgap.estimators.nystroem.base import NystroemEstimator
from dualgap.problems.certificate import Certificate
from dualgap.problems.linear.problem import LinearProblem
from dualgap.problems.nystroem.certificate import low_rank_certificate
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.solvers.linear import newton


def certify_nystroem(
    model: NystroemEstimator, X: Any, y: Any, sample_weight: Any = None
) -> Certificate:
    """Return how far `model` is from the best one on its own landmarks, for these rows."""
    check_is_fitted(model)
    data = check_same_data(model, model, X, y, sample_weight)
    problem, whole = model.on_features().build_on_rows(data)
    with start_run(model.n_jobs) as run:
        feature_map = FeatureMap(model.model_.kernel, model.components_)
        problem = problem._replace(features=feature_map.landmarks.count)
        whole = feature_map.of_block(whole, model.cache_size * 2.0**20, run)
        W = feature_map.weights(model.model_)
        groups = spans(len(W), newton.group_size(problem))
        parts = [_certify(problem.subset(s), whole, W[s], model.tol, run) for s in groups]
    return low_rank_certificate(
        Certificate.join(parts), feature_map, model.model_, model.C, model.tol
    )


def _certify(
    problem: LinearProblem, whole: StoredBlock, W: Floats, tol: float, run: Run
) -> Certificate:
    blocks = MemoryBlocks(whole, 1, run)
    best = newton.solve(problem, blocks, run, closer(tol), -1, W)
    return measure_against(best._replace(duals=blocks.states[0].duals), problem, whole, W, tol, run)
