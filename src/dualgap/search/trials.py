"""The fits and scores of one split."""

import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.estimators.inputs import check_rows
from dualgap.kernels.shared import SharedProducts
from dualgap.search.folds import Fold, Sample
from dualgap.search.plan import Fit
from dualgap.search.scoring import Scoring
from dualgap.search.walks import Walker, share_products


@dataclass
class Outcome:
    """What came of one fit on one split. A fit that failed has no `status` and no scores."""

    candidates: list[int]
    split: int
    status: int | None = None
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # "test", "train"
    fit_time: float = 0.0
    score_time: float = 0.0
    errors: list[str] = field(default_factory=list)


class Job(NamedTuple):
    """What is the same for every fit, apart from the data."""

    scoring: Scoring
    with_train_scores: bool
    error_score: float | str


@dataclass
class Trials:
    """One split, for one setting of the earlier steps. Threads may `run` its walks side by side.

    Attributes
    ----------
    common : a place for the inner products of all rows, which the splits of a search share
    """

    template: Any
    whole: Sample
    fit_params: Mapping[str, Any]
    train: Indices
    test: Indices
    job: Job
    common: dict[str, SharedProducts] = field(default_factory=dict)
    lock: Any = field(default_factory=threading.Lock)  # so that lazy parts are made only once

    def run(self, walks: list[list[Fit]], split: int, run: Run) -> Iterator[Outcome]:
        """Fit and score `walks`, which have one kernel."""
        walker, last = None, Outcome([], split)
        for walk in walks:
            if walker is not None:
                walker.restart()
            for fit in walk:
                outcome, began = Outcome(fit.candidates, split), time.perf_counter()
                try:
                    walker = walker or self._walker(run)
                    walker.fit(estimator := fit.estimator(walker.data.X.shape[1]))
                    outcome.status = int(estimator.certificate_.codes.max())
                    outcome.fit_time = time.perf_counter() - began
                    if walker.is_repeat and self.job.scoring.is_standard:
                        outcome.scores, outcome.errors = last.scores, last.errors
                    else:
                        self._score(estimator, outcome)
                    outcome.score_time = time.perf_counter() - began - outcome.fit_time
                except Exception:
                    self._record_error(outcome)
                yield (last := outcome)

    @lazy
    def _fold(self) -> Fold:
        return Fold(self.template, self.whole, self.fit_params, self.train)

    @lazy
    def _products(self) -> tuple[SharedProducts, Indices]:
        """The inner products of all rows, unless the fold has transformed its own."""
        fold, (X, y, _) = self._fold, self.whole
        data, checker = fold.data, fold.checker
        if fold.steps or fold.is_masked or fold.is_pairwise:
            return share_products(data.X, data.y, checker), np.arange(data.X.shape[0])
        if "whole" not in self.common:
            self.common.setdefault("whole", share_products(check_rows(checker, X), y, checker))
        return self.common["whole"], self.train

    @lazy
    def _samples(self) -> dict[str, Sample]:
        samples = {"test": self._fold.sample(self.test)}
        if self.job.with_train_scores:
            samples["train"] = self._fold.sample(self.train)
        if self.job.scoring.is_standard:
            return {kind: self._fold.transformed(sample) for kind, sample in samples.items()}
        return samples

    def _walker(self, run: Run) -> Walker:
        with self.lock:
            return Walker(self._fold.data, *self._products, run)

    def _score(self, estimator: Any, outcome: Outcome) -> None:
        scoring, on_error = self.job.scoring, partial(self._record_error, outcome)
        estimator = estimator if scoring.is_standard else self._fold.dressed(estimator)
        with self.lock:
            samples = self._samples
        for kind, sample in samples.items():
            outcome.scores[kind] = scoring.score(estimator, sample, on_error)

    def _record_error(self, outcome: Outcome) -> float:
        """Deal with the exception that is being handled, as `error_score` asks."""
        if isinstance(self.job.error_score, str):
            raise
        outcome.errors.append(traceback.format_exc(limit=0).strip())
        return self.job.error_score
