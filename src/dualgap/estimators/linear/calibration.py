"""Scores that each row had no part in, from refits that leave out a fold at a time."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dualgap.core.blocks import RowBlock, StoredBlock, Sums
from dualgap.core.data import Data
from dualgap.problems.calibration.folds import FOLDS, Folds, HeldOut, Scorer

FOLD_TOL = 0.02  # the relative gap of a refit, whose scores fix only a slope and some offsets
_ENOUGH = 3000  # held-out rows after which a further fold would add little
_ENOUGH_OF_A_CLASS = 100

Refit = Callable[[Data], Scorer]
"""From the training data, with other weights, to the scores of a model fitted to it."""


def held_out_scores(folds: Iterator[list[HeldOut]], classes: int) -> HeldOut:
    """Join the scores of as many `folds` as it takes to have enough of every class."""
    pieces: list[HeldOut] = []
    counts = np.zeros(classes, int)
    for fold in folds:
        pieces += fold
        counts += sum(np.bincount(piece.y, minlength=classes) for piece in fold)
        if counts.sum() >= _ENOUGH and counts.min() >= _ENOUGH_OF_A_CLASS:
            break
    return HeldOut(*map(np.concatenate, zip(*pieces, strict=True)))


def folds_in_memory(data: Data, refit: Refit, seed: int) -> Iterator[list[HeldOut]]:
    """Yield the held-out scores of each fold of the rows."""
    folds = Folds(StoredBlock(data.X, data.y, data.weights), seed)
    for fold in range(FOLDS):
        yield folds.held_out(fold, refit(replace(data, weights=folds.weights_without(fold))))


def folds_on_shards(summary: Data, refit: Refit, seed: int) -> Iterator[list[HeldOut]]:
    """Yield the held-out scores of each fold, which each chunk cuts from its own rows."""
    for fold in range(FOLDS):
        others = copy.copy(summary.X)
        others.transform(_without_fold, (fold, seed))
        scorer = refit(replace(summary, X=others))
        yield summary.X.reduce(_score_fold, (fold, seed, scorer))[0]


def _without_fold(block: RowBlock, message: tuple[int, int]) -> StoredBlock:
    fold, seed = message
    return StoredBlock(block.X, block.y, Folds(block, seed).weights_without(fold))


def _score_fold(
    block: RowBlock, state: None, message: tuple[int, int, Scorer]
) -> tuple[None, Sums]:
    fold, seed, scorer = message
    return state, (Folds(block, seed).held_out(fold, scorer),)
