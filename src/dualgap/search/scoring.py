"""The scorers of a search, and the scores that they give a fit."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from dualgap.core.errors import warn
from dualgap.search.folds import Sample

SINGLE = "score"  # the name of a lone metric in `cv_results_`


class Scoring:
    """scikit-learn's `scoring` argument, made ready to use.

    Attributes
    ----------
    scorers : one per metric; a lone callable may still return several
    is_standard : whether the scorers only ask for predictions, and so can skip a Pipeline's head
    """

    def __init__(self, estimator: Any, scoring: Any, is_weighted: bool) -> None:
        check_scoring(estimator, scoring)  # for its errors
        self.is_multiple = isinstance(scoring, (list, tuple, set, dict))
        asked = {SINGLE: scoring} if not self.is_multiple else scoring
        asked = asked if isinstance(asked, Mapping) else {name: name for name in asked}
        self.scorers = {name: check_scoring(estimator, each) for name, each in asked.items()}
        self.is_standard = not any(callable(each) for each in asked.values())
        self._accuracies = {
            name
            for name, each in asked.items()
            if each in (None, "accuracy") and is_classifier(estimator)
        }
        self._weighted = {
            name
            for name, scorer in self.scorers.items()
            if is_weighted and (asked[name] is None or _takes_weights(scorer))
        }
        for name in self.scorers.keys() - self._weighted if is_weighted else ():
            warn(f"The scorer {asked[name]!r} ignores sample_weight.")

    def score(
        self, estimator: Any, sample: Sample, on_error: Callable[[], float]
    ) -> dict[str, float]:
        """Return each metric of `estimator` on `sample`. `on_error` deals with an exception."""
        scores: dict[str, Any] = {}
        for name, scorer in self.scorers.items():
            weights = {"sample_weight": sample.weights} if name in self._weighted else {}
            try:
                if name in self._accuracies:  # scikit-learn's checks of labels outweigh a small fit
                    right = estimator.predict(sample.X) == np.ravel(sample.y)
                    value = (
                        np.average(right, weights=sample.weights)
                        if weights
                        else np.count_nonzero(right) / len(right)
                    )
                else:
                    value = scorer(estimator, *sample[: 1 if sample.y is None else 2], **weights)
            except Exception:
                value = on_error()
            scores |= value if isinstance(value, dict) else {name: value}
        return {name: float(np.asarray(value).item()) for name, value in scores.items()}


def _takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "get_metadata_routing"):
        return "sample_weight" in scorer.get_metadata_routing().score.requests
    return "sample_weight" in inspect.signature(scorer).parameters
