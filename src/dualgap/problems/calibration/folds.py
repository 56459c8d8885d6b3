"""Stratified folds that do not depend on the order of the rows, and keep copies together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.blocks import RowBlock
from dualgap.problems.hashing import ranks_within, row_keys

FOLDS = 3
_MOST_SCORED = 10_000  # rows of a fold in a block, shared among the classes
_LEAST_QUOTA = 100  # rows of a class, however many classes there are

Scorer = Callable[[Rows], Floats]
"""From rows to their scores, as rows × scores."""


class HeldOut(NamedTuple):
    """Rows' scores under a model that was fitted without them, with their classes and weights."""

    scores: Floats
    y: Indices
    weights: Floats


class Folds:
    """The folds of a block whose costs are its sample weights."""

    def __init__(self, block: RowBlock, seed: int) -> None:
        self.block, self.counted = block, np.flatnonzero(block.costs > 0)
        keys = row_keys(block.X, block.y, seed)[self.counted]
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        self.y = block.y[self.counted].astype(np.intp)
        self.ranks = ranks_within(self.y[firsts])[copies]
        self.folds = (self.ranks + self.y) % FOLDS
        self.distinct = np.bincount(self.y[firsts])

    def weights_without(self, fold: int) -> Floats:
        """Return weights that leave out `fold`, and sum to about the same. A lone row stays in."""
        weights = self.block.costs * (FOLDS / (FOLDS - 1))
        weights[self.counted[(self.folds == fold) & (self.distinct[self.y] > 1)]] = 0
        return weights

    def held_out(self, fold: int, scorer: Scorer) -> list[HeldOut]:
        """Score the rows of `fold`, if it has any. A sample stands for a large class."""
        members = np.flatnonzero(self.folds == fold)
        if len(members) == 0:
            return []
        quota = max(_MOST_SCORED // len(self.distinct), _LEAST_QUOTA)
        y, weights = self.y[members], self.block.costs[self.counted[members]]
        is_drawn = self.ranks[members] < FOLDS * quota
        totals, drawn = np.bincount(y, weights), np.bincount(y, weights * is_drawn)
        y, rows = y[is_drawn], self.counted[members[is_drawn]]
        return [HeldOut(scorer(self.block.X[rows]), y, weights[is_drawn] * totals[y] / drawn[y])]
