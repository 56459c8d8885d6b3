"""Scores that add up batch by batch, so that a file of any size can be scored."""

from collections import Counter
from typing import Any

import numpy as np

from dualgap.tables.schema import Column


class ClassScore:
    """Counts of each pair of true and predicted class. A true class below 0 is a new one."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.pairs: Counter[tuple[int, int]] = Counter()

    @property
    def rows(self) -> int:
        """How many rows were added."""
        return self.pairs.total()

    def add(self, y: np.ndarray, predicted: np.ndarray) -> None:
        """Count more rows."""
        self.pairs.update(zip(y.tolist(), predicted.tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Return the accuracy, its mean over classes, and counts by true class and prediction."""
        counts = np.zeros((len(self.classes) + 1, len(self.classes)), int)
        for (true, predicted), count in self.pairs.items():
            counts[max(true, -1), predicted] += count
        right, totals = np.append(counts.diagonal(), 0), counts.sum(axis=1)
        return {
            "accuracy": float(right.sum() / self.rows),
            "balanced_accuracy": float(np.mean(right[totals > 0] / totals[totals > 0])),
            "confusion": counts[:-1].tolist(),
            "rows_of_new_classes": int(totals[-1]),
        }


class ErrorScore:
    """Sums of errors, and of the targets' spread."""

    def __init__(self) -> None:
        self.rows = 0
        self.origin = 0.0  # a typical target, so that the spread survives a large offset
        self.sums = np.zeros(4)

    def add(self, y: np.ndarray, predicted: np.ndarray) -> None:
        """Count more rows."""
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


def new_score(target: Column) -> ClassScore | ErrorScore:
    """Return an empty score of the kind that suits `target`."""
    return ErrorScore() if target.categories is None else ClassScore(target.categories)
