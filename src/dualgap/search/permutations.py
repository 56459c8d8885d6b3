"""The permutation test of a cross-validated score."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import permutation_test_score as sklearn_permutation_test_score
from sklearn.utils import check_random_state

from dualgap.core.arrays import Floats, Indices
from dualgap.core.errors import InputError
from dualgap.engine.evaluation import evaluate
from dualgap.engine.folds import splits_at_once
from dualgap.engine.job import Job, Split, take
from dualgap.search import results
from dualgap.search.arguments import is_repeatable, make_splits
from dualgap.search.progress import progress_bar
from dualgap.search.scoring import make_scoring
from dualgap.search.validation import Validation

_SPLITTERS_THAT_IGNORE_Y = {
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.KFold,
    model_selection.LeaveOneGroupOut,
    model_selection.LeaveOneOut,
    model_selection.LeavePGroupsOut,
    model_selection.LeavePOut,
    model_selection.PredefinedSplit,
    model_selection.RepeatedKFold,
    model_selection.ShuffleSplit,
    model_selection.TimeSeriesSplit,
    type(model_selection.check_cv([])),  # a list of splits
}


def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Floats, float]:
    """Test a score against chance, as `sklearn.model_selection.permutation_test_score` does.

    The same `random_state` gives the same permutations. It shares work, and takes `n_jobs` and
    `verbose`, as `cross_validate` does. It is fastest with a splitter that does not look at `y`.

    Returns
    -------
    score : float
        The mean test score with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
    pvalue : float
        The share of all those scores that are at least `score`.
    """
    arguments = dict(locals())
    if y is None or not (isinstance(n_permutations, Integral) and n_permutations > 0):
        return sklearn_permutation_test_score(**arguments)
    reader = make_scoring(estimator, scoring, "raise", is_single=True)
    if not (validation := Validation.of(estimator, X, y, groups, cv, params, reader)):
        return sklearn_permutation_test_score(**arguments)

    random, size = check_random_state(random_state), validation.sample.size
    shuffles = islice(_shuffles(size, validation.groups, random), n_permutations)
    scores = np.empty((1 + n_permutations, validation.count_splits()))
    splits = _permuted_splits(validation, chain([np.arange(size)], shuffles), scores.shape[1])
    statuses: Counter[int | None] = Counter()
    with progress_bar("Permuting", verbose and scores.size) as advance:
        job = Job(validation.sample, reader, advance=advance)
        for outcome in evaluate(validation.settings, splits, job, n_jobs):
            scores.flat[outcome.split] = outcome.value.by_kind["test"]
            statuses[outcome.status] += 1
    if statuses.total() != scores.size:
        raise InputError("cv.split and cv.get_n_splits disagree on the number of splits.")
    results.report_unconverged_fits(statuses)
    means = scores.mean(axis=1)
    return means[0], means[1:], (np.sum(means[1:] >= means[0]) + 1.0) / len(means)


def _shuffles(size: int, groups: Any, random: np.random.RandomState) -> Iterator[Indices]:
    """Yield scikit-learn's permutations, which keep each row within its group."""
    codes = np.zeros(size) if groups is None else np.unique(groups, return_inverse=True)[1]
    by_group = codes.argsort(kind="stable")
    shuffled, places = by_group.copy(), by_group.argsort()
    members = np.split(shuffled, np.flatnonzero(np.diff(codes[by_group])) + 1)  # views
    while True:
        shuffled[:] = by_group
        for group in members:
            random.shuffle(group)
        yield shuffled[places]


def _permuted_splits(
    validation: Validation, orders: Iterator[Indices], splits_each: int
) -> Iterator[Split]:
    """Yield every split of every order. Those with the same rows are neighbours, where they can."""
    sample, splitter = validation.sample, validation.splitter
    has_same_splits = type(splitter) in _SPLITTERS_THAT_IGNORE_Y and is_repeatable(splitter)
    step = splits_at_once(sample) if has_same_splits else 1
    numbered = enumerate(orders)
    while some := list(islice(numbered, step)):
        permuted = sample._replace(y=take(sample.y, some[0][1]))
        for number, train, test, _ in make_splits(splitter, permuted, validation.groups):
            for k, order in some:
                yield Split(k * splits_each + number, train, test, order)
