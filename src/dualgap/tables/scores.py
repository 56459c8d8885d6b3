"""Scores that add up batch by batch, so that a file of any size can be scored."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.tables.schema import ABSENT, Column
from dualgap.tables.target import Label


class ClassScore:
    """Counts of each pair of true and predicted class. The last row is for classes that are new."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.counts = np.zeros((len(classes) + 1, len(classes)), int)
        self.ranked: dict[int, list[tuple[np.ndarray, Floats]]] = defaultdict(list)

    @property
    def rows(self) -> int:
        """How many rows were added."""
        return int(self.counts.sum())

    def add(
        self, y: np.ndarray, predicted: np.ndarray, ranking: Floats | None = None, fold: int = 0
    ) -> None:
        """Count the rows that have a class. Rankings are compared only within a `fold`."""
        present = y != ABSENT
        np.add.at(self.counts, (np.maximum(y[present], -1), predicted[present]), 1)
        if ranking is not None:
            self.ranked[fold].append((y[y >= 0] == 1, ranking[y >= 0]))

    def summary(self) -> dict[str, Any]:
        """Return the scores, and the counts by true class and prediction.

        With two classes, `f1` and `average_precision` are those of the rarer one.
        """
        right, totals = np.append(self.counts.diagonal(), 0), self.counts.sum(axis=1)
        either = totals[:-1] + self.counts.sum(axis=0)
        f1 = 2 * right[:-1] / np.maximum(either, 1)
        found: dict[str, Any] = {
            "accuracy": float(right.sum() / self.rows),
            "balanced_accuracy": float(np.mean(right[totals > 0] / totals[totals > 0])),
            "f1_macro": float(f1[either > 0].mean()),
        }
        if len(f1) == 2:
            rare = rarer_class(totals)
            found |= {"rarer_class": rare, "f1": float(f1[rare]), **self._of_rankings(rare)}
        return found | {
            "confusion": self.counts[:-1].tolist(),
            "rows_of_new_classes": int(totals[-1]),
        }

    def _of_rankings(self, rare: int) -> dict[str, float | None]:
        from sklearn.metrics import average_precision_score, roc_auc_score

        folds = [
            map(np.concatenate, zip(*batches, strict=True)) for batches in self.ranked.values()
        ]
        pairs = [(y, x) if rare else (~y, -x) for y, x in folds if y.any() and not y.all()]
        metrics = {"auc": roc_auc_score, "average_precision": average_precision_score}
        return {
            name: float(np.mean([metric(*pair) for pair in pairs])) if pairs else None
            for name, metric in metrics.items()
        }


class ErrorScore:
    """Sums of errors, and of the targets' spread."""

    def __init__(self) -> None:
        self.rows = 0
        self.origin = 0.0  # a typical target, so that the spread survives a large offset
        self.sums = np.zeros(4)

    def add(self, y: np.ndarray, predicted: np.ndarray, *_: Any) -> None:
        """Count the rows that have a target."""
        y, predicted = y[~np.isnan(y)], predicted[~np.isnan(y)]
        if self.rows == 0 and len(y):
            self.origin = y[0]
        self.rows += len(y)
        errors, y = predicted - y, y - self.origin
        self.sums += abs(errors).sum(), errors @ errors, y.sum(), y @ y

    def summary(self) -> dict[str, Any]:
        """Return the root mean squared error, the mean absolute error and R², if it is defined."""
        absolute, squared, mean, mean_square = (self.sums / self.rows).tolist()
        variance = mean_square - mean**2
        r2 = 1 - squared / variance if variance > 0 else None
        return {"rmse": squared**0.5, "mae": absolute, "r2": r2}


class Scores:
    """The score of each of the `targets`."""

    def __init__(self, targets: Sequence[Column]) -> None:
        self.targets, self.each = targets, [new_score(target) for target in targets]
        self.all_right = 0

    @property
    def rows(self) -> int:
        """How many rows had a target."""
        return max(score.rows for score in self.each)

    def add(
        self,
        ys: Sequence[np.ndarray | None],
        predictions: Sequence[np.ndarray],
        rankings: Sequence[Floats | None],
        fold: int = 0,
    ) -> None:
        """Count more rows. Each argument has an entry per target, with None for an absent one."""
        right = np.ones(len(predictions[0]), bool)
        for score, y, predicted, ranking in zip(self.each, ys, predictions, rankings, strict=True):
            right &= y is not None and y == predicted
            if y is not None:
                score.add(y, predicted, ranking, fold)
        self.all_right += int(right.sum())

    def summary(self) -> dict[str, Any]:
        """Return the one target's scores; or those of several, by name under "targets"."""
        if len(self.each) == 1:
            return self.each[0].summary()
        pairs = zip(self.targets, self.each, strict=True)
        each = {target.name: score.summary() for target, score in pairs if score.rows}
        if not isinstance(self.targets[0], Label):
            return {"targets": each}
        counts = np.array([score["confusion"] for score in each.values()])
        hits, either = counts[:, 1, 1], counts[:, 1].sum(axis=1) + counts[:, :, 1].sum(axis=1)
        return {
            "exact_match": self.all_right / self.rows,
            "f1_micro": float(2 * hits.sum() / max(either.sum(), 1)),
            "f1_macro": float(np.mean(2 * hits / np.maximum(either, 1))),
            "targets": each,
        }


def new_score(target: Column) -> ClassScore | ErrorScore:
    """Return an empty score of the kind that suits `target`."""
    return ErrorScore() if target.categories is None else ClassScore(target.categories)


def rarer_class(totals: np.ndarray) -> int:
    """Return which of two classes has fewer rows; the second, if they are level."""
    return int(totals[1] <= totals[0])
