"""From the outcomes of the fits to `cv_results_`, and to what the user should be told of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError, warn
from dualgap.problems.certificate import Status
from dualgap.search.trials import Outcome

STATUS = "certificate_status"
_STATUS_NAMES = np.array([*(status.name.lower() for status in Status), "failed"], object)
_SCALES = {
    "C": (0, np.inf),
    "gamma": (0, np.inf),
    "reg": (0, np.inf),
    "epsilon": (0, np.inf),
    "nu": (0, 1),
}


def assemble(
    candidates: list[dict[str, Any]],
    splits: int,
    outcomes: Sequence[Outcome],
    metrics: Sequence[str],
    kinds: Sequence[str],
    error_score: float,
) -> dict[str, Any]:
    """Return scikit-learn's `cv_results_`, with each candidate's worst certificate status."""
    owners = np.empty((len(candidates), splits), np.intp)
    for index, outcome in enumerate(outcomes):
        owners[outcome.candidates, outcome.split] = index

    def by_split(values: list[Any]) -> np.ndarray:
        return np.array(values)[owners]

    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _mean_and_spread(name, by_split([getattr(each, name) for each in outcomes]))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    for metric in metrics:
        for kind in kinds:
            name = f"{kind}_{metric}"
            scores = by_split(
                [each.scores.get(kind, {}).get(metric, error_score) for each in outcomes]
            )
            results |= {f"split{k}_{name}": scores[:, k].astype(float) for k in range(splits)}
            results |= _mean_and_spread(name, scores)
            if kind == "test":
                results[f"rank_{name}"] = _ranks(results[f"mean_{name}"])
    codes = by_split([len(Status) if each.status is None else each.status for each in outcomes])
    results[STATUS] = _STATUS_NAMES[codes.max(axis=1)]
    return results


def report_failures(outcomes: Sequence[Outcome], error_score: float) -> None:
    """Warn once of the fits and scores that raised an error, or raise if every fit did."""
    total = sum(len(each.candidates) for each in outcomes)
    for in_fit, category in ((True, FitFailedWarning), (False, UserWarning)):
        errors: Counter[str] = Counter()
        for each in outcomes:
            if each.errors and (each.status is None) == in_fit:
                errors[each.errors[0]] += len(each.candidates)
        details = "".join(f"\n{count} with {error}" for error, count in errors.most_common(5))
        if in_fit and errors.total() == total:
            raise InputError(f"All the {total} fits failed:{details}")
        if errors:
            what = "fits failed" if in_fit else "fits could not be scored"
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


def _mean_and_spread(name: str, values: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _ranks(means: Floats) -> np.ndarray:
    """Rank from 1 for the best. Equal scores share the lowest rank, and NaN comes last."""
    return np.sort(-means).searchsorted(-means).astype(np.int32) + 1


def _parameter_column(candidates: Sequence[Mapping[str, Any]], name: str) -> np.ma.MaskedArray:
    places = [k for k, candidate in enumerate(candidates) if name in candidate]
    values = np.fromiter((candidates[k][name] for k in places), object, len(places))
    if all(isinstance(value, (int, float, np.number, np.bool_)) for value in values):
        values = np.array(values.tolist())
    column = np.ma.masked_all(len(candidates), values.dtype)
    column[places] = values
    return column
