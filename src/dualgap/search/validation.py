"""Cross-validation with scikit-learn's names, arguments and results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict as sklearn_cross_val_predict
from sklearn.model_selection import cross_val_score as sklearn_cross_val_score
from sklearn.model_selection import cross_validate as sklearn_cross_validate
from sklearn.preprocessing import LabelEncoder

from dualgap.core.errors import InputError
from dualgap.engine.evaluation import evaluate
from dualgap.engine.job import Job, Outcome, Reader, Sample, Split, Subset
from dualgap.engine.plan import Setting, final_step, is_ours, plan
from dualgap.estimators.deferred import computed
from dualgap.search import results
from dualgap.search.arguments import make_sample, make_splits, make_splitter
from dualgap.search.progress import progress_bar
from dualgap.search.scoring import make_scoring

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


class Validation(NamedTuple):
    """The planned fits of one estimator, and the splits to make them on."""

    settings: list[Setting]
    sample: Sample
    reader: Reader
    splitter: Any
    groups: Any

    @classmethod
    def of(
        cls, estimator: Any, X: Any, y: Any, groups: Any, cv: Any, params: Any, reader: Reader
    ) -> "Validation | None":
        """Return the plan, or None if the work is for scikit-learn's own function."""
        if not is_ours(final_step(estimator)[1]):
            return None
        X, y, groups = computed(X, y, groups)
        sample = make_sample(X, y, params or {})
        if not (settings := plan(estimator, [{}], sample, reader.methods)):
            return None
        return cls(settings, sample, reader, make_splitter(cv, estimator, sample.y), groups)

    def splits(self) -> Iterator[Split]:
        """Yield the splits."""
        return make_splits(self.splitter, self.sample, self.groups)

    def count_splits(self) -> int:
        """Return the number of splits."""
        return self.splitter.get_n_splits(self.sample.X, self.sample.y, self.groups)

    def run(
        self, splits: Iterable[Split], n_jobs: int | None, verbose: int, raises: bool = True
    ) -> list[Outcome]:
        """Return the outcome of each of `splits`, in order, and warn of unconverged fits."""
        with progress_bar("Cross-validating", verbose and self.count_splits()) as advance:
            job = Job(self.sample, self.reader, raises, advance)
            outcomes = list(evaluate(self.settings, splits, job, n_jobs))
        results.report_unconverged_fits(Counter(each.status for each in outcomes))
        return sorted(outcomes, key=lambda outcome: outcome.split)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Score `estimator` on each split, as `sklearn.model_selection.cross_validate` does.

    Around dualgap's estimators, bare or ending a Pipeline, the fits share their work. Any other
    estimator gets scikit-learn's own function.

    Parameters
    ----------
    n_jobs : int, optional
        Threads. The default is every core.
    verbose : int, default=0
        Show a progress bar with the time left.
    estimator, X, y, groups, scoring, cv, params, pre_dispatch, return_train_score, \
return_estimator, return_indices, error_score
        As in scikit-learn.

    Returns
    -------
    dict
        As in scikit-learn. Fits that were solved together each get an equal share of the time.
    """
    arguments = dict(locals())
    reader = make_scoring(estimator, scoring, error_score, return_train_score, return_estimator)
    if not (validation := Validation.of(estimator, X, y, groups, cv, params, reader)):
        return sklearn_cross_validate(**arguments)
    splits = list(validation.splits()) if return_indices else validation.splits()
    outcomes = validation.run(splits, n_jobs, verbose, raises=error_score == "raise")
    results.report_failures(outcomes, error_score)
    records = results.tabulate(outcomes, 1, len(outcomes), reader)

    table: dict[str, Any] = {
        name: np.array([each[name] for each in records]) for name in ("fit_time", "score_time")
    }
    if return_estimator:
        table["estimator"] = [
            clone(estimator) if each.error else each.value.model for each in outcomes
        ]
    if return_indices:
        _, train, test, _ = zip(*splits, strict=True)
        table["indices"] = {"train": train, "test": test}
    first = records[0]["test_scores"]
    for metric in first if isinstance(first, dict) else [None]:
        for kind in reader.kinds:
            scores = [each[f"{kind}_scores"] for each in records]
            column = scores if metric is None else [each[metric] for each in scores]
            table[f"{kind}_{'score' if metric is None else metric}"] = np.array(column)
    return table


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
) -> np.ndarray:
    """Return the test score on each split, as `sklearn.model_selection.cross_val_score` does.

    It shares work, and takes `n_jobs` and `verbose`, as `cross_validate` does.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from dualgap import SVC, cross_val_score
    >>> cross_val_score(SVC(), *load_iris(return_X_y=True), cv=3).round(2).tolist()
    [0.96, 0.98, 0.94]
    """
    arguments = dict(locals())
    reader = make_scoring(estimator, scoring, error_score, is_single=True)
    if not (validation := Validation.of(estimator, X, y, groups, cv, params, reader)):
        return sklearn_cross_val_score(**arguments)
    outcomes = validation.run(validation.splits(), n_jobs, verbose, raises=error_score == "raise")
    results.report_failures(outcomes, error_score)
    return np.array([error_score if o.error else o.value.by_kind["test"] for o in outcomes])


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> np.ndarray:
    """Predict each row while it is held out, as `sklearn.model_selection.cross_val_predict` does.

    It shares work, and takes `n_jobs` and `verbose`, as `cross_validate` does.
    """
    arguments = dict(locals())
    if method not in _METHODS:
        return sklearn_cross_val_predict(**arguments)
    reader = _Prediction(method)
    if not (validation := Validation.of(estimator, X, y, groups, cv, params, reader)):
        return sklearn_cross_val_predict(**arguments)
    if method != "predict" and y is not None:  # scikit-learn fits to the classes' numbers
        encoder = LabelEncoder()
        sample = validation.sample._replace(y=encoder.fit_transform(validation.sample.y))
        validation, reader.classes = validation._replace(sample=sample), len(encoder.classes_)
    try:
        outcomes = validation.run(_partition(validation), n_jobs, verbose)
    except _MissingClassError:
        return sklearn_cross_val_predict(**arguments | {"cv": validation.splitter})
    rows, predictions = map(np.concatenate, zip(*(each.value for each in outcomes), strict=True))
    return predictions[rows.argsort()]


class _MissingClassError(Exception):
    """A fold lacks a class. scikit-learn has rules for that class's column."""


class _Prediction:
    """Reads the held-out rows' indices, and what `method` makes of those rows."""

    kinds: tuple[str, ...] = ("test",)

    def __init__(self, method: str) -> None:
        self.method, self.classes = method, 0
        self.methods: frozenset[str] | None = frozenset({method})

    def read(self, model: Any, subsets: Mapping[str, Subset]) -> tuple[np.ndarray, np.ndarray]:
        if len(getattr(model, "classes_", range(self.classes))) < self.classes:
            raise _MissingClassError
        return subsets["test"].rows, getattr(model, self.method)(subsets["test"].X)


def _partition(validation: Validation) -> Iterator[Split]:
    """Yield the splits, and raise as soon as it shows that they do not test each row once."""
    is_tested, tests = np.zeros(validation.sample.size, bool), 0
    for split in validation.splits():
        is_tested[split.test], tests = True, tests + len(split.test)
        if np.count_nonzero(is_tested) < tests:
            break
        yield split
    if tests != len(is_tested) or not is_tested.all():
        raise InputError("cross_val_predict only works for partitions: test each row once.")
