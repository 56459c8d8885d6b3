"""The fits of one kernel on one split, each made an estimator and then read."""

import time
import traceback

from dualgap.core.run import Run
from dualgap.engine.folds import Fold
from dualgap.engine.job import Outcome, Split
from dualgap.engine.plan import Walk
from dualgap.engine.walks import Walker


def run_walks(fold: Fold, split: Split, walks: list[Walk], run: Run) -> list[Outcome]:
    """Fit and read `walks`, which have one kernel."""
    job, walker, subsets = fold.job, None, None
    outcomes: list[Outcome] = []
    for walk in walks:
        if walker is not None:
            walker.restart()
        for fit in walk:
            outcome, began = Outcome(fit.candidates, split.number), time.perf_counter()
            try:
                walker = walker or new_walker(fold, split, run)
                walker.fit(estimator := fit.estimator())
            except Exception as error:
                if job.raises:
                    raise
                outcome.error, outcome.fit_time = describe(error), time.perf_counter() - began
            else:
                outcome.status = int(estimator.certificate_.codes.max())
                outcome.fit_time = time.perf_counter() - began
                if walker.is_repeat and fold.can_skip_head:
                    outcome.value = outcomes[-1].value
                else:
                    subsets = subsets or fold.subsets(split)
                    outcome.value = job.reader.read(fold.model(estimator), subsets)
                outcome.score_time = time.perf_counter() - began - outcome.fit_time
            outcomes.append(outcome)
            job.advance(len(fit.candidates))
    return outcomes


def new_walker(fold: Fold, split: Split, run: Run) -> Walker:
    """Return a walker on the training rows of `split`."""
    return Walker(fold.training_data(split), fold.products, fold.place(split, "fit"), run)


def describe(error: BaseException) -> str:
    """Return the kind of `error` and its message."""
    return "".join(traceback.format_exception_only(error)).strip()
