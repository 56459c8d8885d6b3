"""From the outcomes of the fits to `cv_results_`, and to what the user should be told of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError, warn
from dualgap.engine.job import Outcome
from dualgap.problems.certificate import Status
from dualgap.search.scoring import Scoring

STATUS = "certificate_status"
_STATUS_NAMES = np.array([*(status.name.lower() for status in Status), "failed"], object)
_SCALES = {
    "C": (0, np.inf),
    "gamma": (0, np.inf),
    "reg": (0, np.inf),
    "epsilon": (0, np.inf),
    "nu": (0, 1),
}


def tabulate(
    outcomes: Sequence[Outcome], candidates: int, splits: int, scoring: Scoring
) -> list[dict[str, Any]]:
    """Return scikit-learn's record of each fit, split by split for one candidate after another."""
    scores = [each.value.by_kind["test"] for each in outcomes if not each.error]
    metrics = next((score for score in scores if isinstance(score, dict)), None)
    records: list[Any] = [None] * (candidates * splits)
    for outcome in outcomes:
        record: dict[str, Any] = {
            "fit_time": outcome.fit_time,
            "score_time": outcome.score_time,
            "status": len(Status) if outcome.error else outcome.status,
        }
        for kind in scoring.kinds:
            score = scoring.error_score if outcome.error else outcome.value.by_kind[kind]
            lacks_names = metrics is not None and not isinstance(score, dict)
            record[f"{kind}_scores"] = dict.fromkeys(metrics or (), score) if lacks_names else score
        for candidate in outcome.candidates:
            records[candidate * splits + outcome.split] = record
    return records


def worst_statuses(records: Sequence[Mapping[str, Any]], splits: int) -> np.ndarray:
    """Return each candidate's worst certificate status, or "failed"."""
    return _STATUS_NAMES[np.reshape([each["status"] for each in records], (-1, splits)).max(axis=1)]


def report_failures(outcomes: Sequence[Outcome], error_score: float | str) -> None:
    """Warn once of the fits and scores that raised an error, or raise if every fit did."""
    if not any(each.error or each.value.errors for each in outcomes):
        return
    total = sum(len(each.candidates) for each in outcomes)
    in_fit: Counter[str] = Counter()
    in_scorer: Counter[str] = Counter()
    for each in outcomes:
        if each.error:
            in_fit[each.error] += len(each.candidates)
        elif each.value.errors:
            in_scorer[each.value.errors[0]] += len(each.candidates)
    for errors, what, category in (
        (in_fit, "fits failed", FitFailedWarning),
        (in_scorer, "fits could not be scored", UserWarning),
    ):
        details = "".join(f"\n{count} with {error}" for error, count in errors.most_common(5))
        if in_fit.total() == total:
            raise InputError(f"All the {total} fits failed:{details}")
        if errors:
            message = f"{errors.total()} {what}, of {total}. Their score is {error_score}:{details}"
            warn(message, category)


def report_unconverged(results: Mapping[str, Any]) -> None:
    """Warn once of all candidates that stopped short of their tolerance on some split."""
    short = np.flatnonzero(~np.isin(results[STATUS], ["optimal", "stationary", "failed"]))
    if len(short):
        warn(
            f"{len(short)} of {len(results[STATUS])} candidates did not converge on some split, "
            f"such as {results['params'][short[0]]} ({results[STATUS][short[0]]}). Their scores "
            f"may understate them; cv_results_[{STATUS!r}] lists them. Standardising the features "
            "is the usual cure.",
            ConvergenceWarning,
        )


def report_unconverged_fits(statuses: Counter[int | None]) -> None:
    """Warn once of the fits that stopped short of their tolerance, given a count of `statuses`."""
    short = {code: count for code, count in statuses.items() if (code or 0) > Status.STATIONARY}
    if short:
        causes = ", ".join(f"{count} {_STATUS_NAMES[code]}" for code, count in short.items())
        warn(
            f"{sum(short.values())} of {statuses.total()} fits did not converge ({causes}). "
            "Standardising the features is the usual cure; a single fit says more.",
            ConvergenceWarning,
        )


def edges(candidates: Sequence[Mapping[str, Any]], scores: Floats, best: int) -> dict[str, str]:
    """Return the parameters whose best value is the "lowest" or "highest" of three or more.

    Only a value that beats all the others counts: then a better one may lie beyond it.
    """
    found = {}
    for name, value in candidates[best].items():
        limits = _SCALES.get(name.rpartition("__")[2])
        if limits is None or not isinstance(value, Real) or value in limits:
            continue
        tried = np.array(
            [c[name] if isinstance(c.get(name), Real) else np.nan for c in candidates], float
        )
        others = (tried != value) & ~np.isnan(tried)
        is_clear = len(set(tried[others])) >= 2 and not (scores[others] >= scores[best]).any()
        if is_clear and len(sides := set(tried[others] > value)) == 1:
            found[name] = "lowest" if sides.pop() else "highest"
    return found
