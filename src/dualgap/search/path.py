"""A model's fits along a range of `C` or `reg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import validation_curve

from dualgap.core.arrays import Floats, Indices, as_dense
from dualgap.core.data import Data
from dualgap.core.errors import ParameterError, warn
from dualgap.core.run import Run, start_run
from dualgap.engine.evaluation import evaluate
from dualgap.engine.heads import Head, as_fitted
from dualgap.engine.job import Job, Sample
from dualgap.engine.plan import Fit, final_step, is_ours, plan, strength_name
from dualgap.engine.walks import Walker, share_products
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import computed
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.base import LinearEstimator
from dualgap.estimators.linear.scores import winners
from dualgap.problems.kernel.qp import Dual
from dualgap.search.arguments import make_sample, make_splits, make_splitter
from dualgap.search.ranges import natural_strength
from dualgap.search.scoring import make_scoring

_VALUES = 20
_WALKERS = 2  # side by side, on alternate values: a fit alone leaves a second core partly idle


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """What an estimator comes to at each value of `C` or `reg`. Every array has a row per value.

    Attributes
    ----------
    parameter : "C" or "reg"
    values : ndarray
    objective, loss, penalty : ndarray
        The objective and its two terms, summed over the model's problems.
    n_nonzero : ndarray
        The number of non-zero weights, or for a kernel model that of support vectors or landmarks.
    coefs : ndarray or None
        Each `coef_`; None for a kernel that has none.
    intercepts : ndarray
    train_scores : ndarray
        Each model's `score` on the rows that it was fitted to.
    validation_scores : ndarray of shape (n_values, n_splits), or None without `cv`
    statuses : ndarray
        Each certificate's status.
    estimators : list
        The fitted estimators, as whole Pipelines if one was given.
    """

    parameter: str
    values: Floats
    objective: Floats
    loss: Floats
    penalty: Floats
    n_nonzero: Indices
    coefs: Floats | None
    intercepts: Floats
    train_scores: Floats
    validation_scores: Floats | None
    statuses: np.ndarray
    estimators: list[Any]


def regularization_path(
    estimator: Any,
    X: Any,
    y: Any,
    values: Sequence[float] | None = None,
    cv: Any = None,
    groups: Any = None,
) -> RegularizationPath:
    """Fit `estimator` at each value of `C` or `reg`, starting every fit from the one before.

    Parameters
    ----------
    estimator : estimator
        One of dualgap's that has `C` or `reg`, alone or ending a Pipeline. It is not changed.
    X, y : array-like
        The rows and their targets.
    values : sequence of float, optional
        The default is 20 values over four decades, from strong regularisation to weak. With an L1
        penalty it starts where the first weight leaves zero.
    cv : int or splitter, optional
        Also score each value on these splits.
    groups : array-like, optional
        Each row's group, for a splitter such as `GroupKFold`.

    Returns
    -------
    RegularizationPath
    """
    prefix, final = final_step(estimator)
    if not is_ours(final) or (name := strength_name(type(final))) is None:
        raise ParameterError(f"A path needs a dualgap estimator that has C or reg. Got {final!r}.")
    final.check_parameters()
    X, y, groups = computed(X, y, groups)
    sample, checker = make_sample(X, y, {}), clone(final)
    head = Head(estimator) if prefix else None
    data = check_data(checker, head.fit_transform(sample) if head else sample.X, sample.y, None)
    with start_run(final.n_jobs) as run:
        grid = _default_values(final, data, run) if values is None else np.array(values, float)
        if grid.ndim != 1 or len(grid) == 0:
            raise ParameterError(
                f"values must be a sequence of one or more numbers. Got {values!r}."
            )
        defaults = final.get_params(deep=False)
        fits = [Fit(type(final), defaults | {name: v}, []).estimator() for v in grid.tolist()]
        order = np.argsort(grid if name == "C" else -grid)
        objective, penalty, train_scores = _walk(fits, order, data, run)

    converged = np.array([fit.certificate_.converged for fit in fits])
    if not converged.all():
        short = ", ".join(f"{value:g}" for value in grid[~converged])
        warn(f"The fits at {name} = {short} did not converge.", ConvergenceWarning)
    coefs = np.array([as_dense(fit.coef_) for fit in fits]) if hasattr(fits[0], "coef_") else None
    held_out = None
    if cv is not None:
        held_out = _validate(estimator, sample, prefix + name, grid.tolist(), cv, groups)
    return RegularizationPath(
        parameter=name,
        values=grid,
        objective=objective,
        loss=objective - penalty,
        penalty=penalty,
        n_nonzero=np.array([_size(fit) for fit in fits]),
        coefs=coefs,
        intercepts=np.array([fit.intercept_ for fit in fits]),
        train_scores=train_scores,
        validation_scores=held_out,
        statuses=np.array([fit.certificate_.status for fit in fits]),
        estimators=[as_fitted(fit, checker, head) for fit in fits],
    )


def _walk(fits: list[Estimator], order: Indices, data: Data, run: Run) -> Floats:
    """Fit each of `fits` in `order`. Return their objectives, penalties and training scores."""
    if isinstance(fits[0], LinearEstimator):
        fits[0].check_parameters()
        data = fits[0].prepared(data, run)
    products, terms = share_products(data.X, data.y, fits[0]), np.empty((3, len(fits)))

    def walk(first: int) -> None:
        walker = Walker(data, products, np.arange(len(data.weights)), run)
        for k in order[first::_WALKERS]:
            before = walker.last
            walker.fit(fits[k])
            objective = float(fits[k].certificate_.primals.sum())
            penalty = min(_penalty(fits[k], walker.dual), objective)
            terms[:, k] = objective, penalty, _train_score(fits[k], walker)
            _release(before)
        _release(walker.last)

    run.map(walk, range(_WALKERS))
    return terms


def _release(fit: Estimator | None) -> None:
    if isinstance(fit, LinearEstimator):
        fit.forget_duals()


def _default_values(estimator: Estimator, data: Data, run: Run) -> Floats:
    weaker = np.logspace(0, 4, _VALUES) ** (1 if "C" in estimator.rules else -1)
    if getattr(estimator, "penalty", None) in ("l1", "elasticnet"):
        first = estimator.l1_threshold(data, run)
        if 0 < first < np.inf:
            return first * weaker
    return natural_strength(estimator, data) * weaker / np.sqrt(weaker[-1])


def _penalty(fit: Estimator, dual: Dual | None) -> float:
    if dual is not None:
        return float(dual.beta @ dual.outputs) / 2
    return fit.penalty_loss_ if isinstance(fit, LinearEstimator) else fit.model_.penalty()


def _train_score(fit: Estimator, walker: Walker) -> float:
    data, dual = walker.data, walker.dual
    if len(data.classes) == 0:
        return fit.score(data.X, data.y)
    if dual is None or walker.matrix is None:  # the rows need no second check
        return np.mean(winners(fit.model_.scores(data.X)) == data.y)
    if len(data.classes) == 2:  # the solver already has the decision values
        return np.mean((fit.intercept_ - dual.outputs > 0) == np.sort(data.y))
    qp = fit.build_qp(data, walker.matrix[1])
    margins = qp.variables.linear * (dual.outputs + fit.intercept_[qp.owners])
    unsure = np.unique(qp.variables.rows[margins < 0.5])  # the others win all of their duels
    wrong = fit.predict(data.X[unsure]) != data.classes[data.y[unsure]] if len(unsure) else ()
    return 1 - np.count_nonzero(wrong) / len(data.y)


def _size(fit: Estimator) -> int:
    if isinstance(fit, LinearEstimator):
        return int(np.count_nonzero(fit.coef_))
    return len(fit.support_) if hasattr(fit, "support_") else fit.components_.shape[0]


def _validate(
    estimator: Any, sample: Sample, name: str, values: list[float], cv: Any, groups: Any
) -> Floats:
    splitter = make_splitter(cv, estimator, sample.y)
    splits = list(make_splits(splitter, sample, groups))
    scoring, n_jobs = make_scoring(estimator, None, "raise"), final_step(estimator)[1].n_jobs
    if not (settings := plan(estimator, [{name: v} for v in values], sample, scoring.methods)):
        cv = [(each.train, each.test) for each in splits]
        arguments = {"param_name": name, "param_range": values, "error_score": "raise"}
        return validation_curve(estimator, sample.X, sample.y, cv=cv, **arguments)[1]
    scores = np.empty((len(values), len(splits)))
    for outcome in evaluate(settings, splits, Job(sample, scoring), n_jobs):
        scores[outcome.candidates, outcome.split] = outcome.value.by_kind["test"]
    return scores
