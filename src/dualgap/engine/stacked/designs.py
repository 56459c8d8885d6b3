"""Splits as targets and weights on all the rows of their fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.data import Data
from dualgap.core.lazy import lazy
from dualgap.engine.folds import Fold
from dualgap.engine.job import Split, Subset
from dualgap.engine.stacked.stacks import Cells
from dualgap.estimators.inputs import check_data, check_weights


class Targets(NamedTuple):
    """The sample's checked targets and weights, as in `Data`."""

    y: np.ndarray
    weights: Floats
    classes: np.ndarray

    @classmethod
    def of(cls, fold: Fold) -> "Targets":
        """Return the targets of the sample that `fold` is from."""
        size = fold.job.sample.size
        data = check_data(type(fold.checker)(), np.zeros((size, 1)), fold.y, None)
        return cls(data.y, check_weights(fold.weights, size), data.classes)


@dataclass
class Design:
    """Some `splits` of `fold`. Each array has a row per split, and a column per row of the fold.

    Attributes
    ----------
    y : the class numbers or targets
    weights : how many copies the row counts as in the fit
    """

    fold: Fold
    splits: list[Split]
    classes: np.ndarray
    y: np.ndarray
    weights: Floats

    @classmethod
    def of(cls, fold: Fold, targets: Targets) -> "Design":
        """Return the design of all the splits of `fold`."""
        splits, origins = fold.splits, fold.origins
        weights, last = np.empty((len(splits), len(origins))), None
        for own, split in zip(weights, splits, strict=True):
            if split.train is not last:
                counts = np.bincount(fold.place(split, "fit"), minlength=len(origins))
            own[:], last = counts, split.train
        if fold.weights is not None:
            weights *= targets.weights[origins]
        if splits[0].order is None:
            y = np.broadcast_to(targets.y[origins], weights.shape)
        else:
            y = targets.y[np.array([split.order for split in splits])[:, origins]]
        return cls(fold, splits, targets.classes, y, weights)

    def take(self, chosen: list[int] | Indices) -> "Design":
        """Return the design of the `chosen` splits, which are in rising order."""
        if len(chosen) == len(self.splits):
            return self
        splits = [self.splits[k] for k in chosen]
        y = self.y[chosen] if self.y.strides[0] else self.y[: len(chosen)]  # else one row repeats
        return Design(self.fold, splits, self.classes, y, self.weights[chosen])

    def data(self, split: int) -> Data:
        """Return what the split at this index is fitted to."""
        return Data(self.fold.X, self.y[split], self.weights[split], self.classes)

    def has_every_class(self) -> Mask:
        """Tell which splits have some weight in each class, or in a regression any at all."""
        is_fitted = self.weights > 0
        if len(self.classes) == 0:
            return np.logical_or.reduce(is_fitted, axis=1)
        y = self.y if self.y.strides[0] else self.y[0]
        found = [(is_fitted & (y == label)).any(axis=1) for label in range(len(self.classes))]
        return np.logical_and.reduce(found)

    def only_asked(self) -> Indices:
        """Return each split's left-out row, if the reader wants nothing but its class; else −1."""
        reader = self.fold.job.reader
        rows = np.array([split.test[0] if len(split.test) == 1 else -1 for split in self.splits])
        is_only = reader.methods == {"predict"} and reader.kinds == ("test",)
        return np.where(is_only & (self.weights[np.arange(len(rows)), rows] == 0), rows, -1)

    @lazy
    def questions(self) -> tuple[Cells, list[dict[str, Subset]]]:
        """The cells that the reader asks about, and each split's subsets as slices of those."""
        fold, places, subsets, end, ends = self.fold, [], [], 0, []
        for split in self.splits:
            own = {}
            for kind in fold.job.reader.kinds:
                places.append(fold.place(split, kind))
                start, end = end, end + len(places[-1])
                own[kind] = fold.subset(split, kind, slice(start, end))
            subsets.append(own)
            ends.append(end)
        fits = np.array(ends).searchsorted(np.arange(end), "right")
        return Cells(fits, np.concatenate(places)), subsets
