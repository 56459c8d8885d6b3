"""A fitted kernel SVM: plain arrays in scikit-learn's layouts, and prediction from them."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.lazy import lazy
from dualgap.kernels.expansion import Expansion, LinearExpansion, map_batches, placed
from dualgap.kernels.functions import Kernel, KernelOverflowError
from dualgap.kernels.shortcuts.prediction import with_shortcut
from dualgap.problems.kernel.builders import class_pairs


@dataclass(frozen=True, eq=False)
class KernelModel:
    """The functions `Σ dual_coef·k(x, vector) + intercept`: one, or one per pair of classes.

    Attributes
    ----------
    support : the training rows that are support vectors, class by class
    vectors : those rows, as they were given; empty for a precomputed kernel
    counts : how many each class has; a single count where there are no classes
    dual_coef : (classes − 1) × vectors. In the pair (i, j), with i < j, a vector of class i has
        its coefficient in row j − 1, and one of class j in row i.
    intercept : one per pair. A positive value votes for i, but with two classes it votes for j.
    """

    kernel: Kernel
    support: Indices
    vectors: Rows
    counts: Indices
    dual_coef: Floats
    intercept: Floats

    def values(self, X: Rows, n_jobs: int | None = None) -> Floats:
        """Return each function's value, as rows × functions."""
        if len(self.counts) <= 2:
            return self._map_sums(X, n_jobs, lambda sums: sums[:, 0] + self.intercept)
        first, second = class_pairs(len(self.counts)).T
        return self.map_pairwise(X, n_jobs, lambda pairwise: pairwise[:, first, second])

    def map_pairwise(self, X: Rows, n_jobs: int | None, function: Callable[[Floats], Any]) -> Any:
        """Apply `function` to the pairwise values of `X` in batches, and join the results.

        `pairwise[row, i, j]` is the decision value for class i against class j.
        """
        return self._map_sums(X, n_jobs, lambda sums: function(self._pairwise(sums)))

    def winners(self, X: Rows, n_jobs: int | None, break_ties: bool) -> Indices:
        """Return the class that wins each row's vote, from rough sums where they leave no doubt."""
        expansion, X = placed(self._expansion, X)
        if (bounded := with_shortcut(expansion, X, n_jobs).bounded(X.shape[0])) is None:
            return self._exact_winners(X, n_jobs, break_ties)

        def sure_winners(rows: Rows) -> Indices:
            sums, errors = bounded.bounded_sums(rows)
            with np.errstate(invalid="ignore"):
                beats = self._pairwise(sums) > errors[:, :, None] + errors[:, None, :]
            beats_all = np.count_nonzero(beats, axis=2) == len(self.counts) - 1
            return np.where(beats_all.any(axis=1), beats_all.argmax(axis=1), -1)

        winners = map_batches(sure_winners, X, bounded, n_jobs)
        if len(unsure := np.flatnonzero(winners < 0)):
            winners[unsure] = self._exact_winners(X[unsure], n_jobs, break_ties)
        return winners

    @property
    def coef(self) -> Rows:
        """The weights of a linear kernel, as functions × features."""
        return cast(LinearExpansion, self._expansion).coef

    @property
    def coefficients(self) -> Rows:
        """Each function's coefficients, as functions × vectors."""
        if len(self.counts) <= 2:
            return sp.csr_array(self.dual_coef) if sp.issparse(self.vectors) else self.dual_coef
        others, vectors = np.nonzero(self.dual_coef)
        pairs = pair_of(len(self.counts), self.vector_classes[vectors], others)
        shape = len(self.intercept), len(self.support)
        return sp.csr_array((self.dual_coef[others, vectors], (pairs, vectors)), shape)

    @property
    def vector_classes(self) -> Indices:
        """The class of each support vector."""
        return np.arange(len(self.counts)).repeat(self.counts)

    def _exact_winners(self, X: Rows, n_jobs: int | None, break_ties: bool) -> Indices:
        if len(self.counts) == 2:
            return (self.values(X, n_jobs)[:, 0] > 0).astype(np.intp)
        return self.map_pairwise(X, n_jobs, lambda pairwise: vote(pairwise, break_ties))

    def _map_sums(self, X: Rows, n_jobs: int | None, function: Callable[[Floats], Any]) -> Any:
        expansion, X = placed(self._expansion, X)
        expansion = with_shortcut(expansion, X, n_jobs)

        def on_batch(rows: Rows) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                sums = expansion.sums(rows)
            if not np.isfinite(sums).all():
                raise KernelOverflowError
            return function(sums)

        return map_batches(on_batch, X, expansion, n_jobs)

    def _pairwise(self, sums: Floats) -> Floats:
        if len(self.counts) == 2:
            return (sums[:, :, :1] + self.intercept) * np.array([[0.0, -1.0], [1.0, 0.0]])
        if self.kernel.name == "linear":
            first, second = class_pairs(len(self.counts)).T
            pair_values, sums = sums[:, 0], np.zeros((len(sums), *self._offsets.shape))
            sums[:, first, second] = pair_values
        pairwise = sums - sums.transpose(0, 2, 1)
        pairwise += self._offsets
        return pairwise

    @lazy
    def _offsets(self) -> Floats:
        offsets = np.zeros((len(self.counts),) * 2)
        offsets[tuple(class_pairs(len(self.counts)).T)] = self.intercept
        return offsets - offsets.T

    @lazy
    def _terms(self) -> tuple[Floats, Indices]:
        """Weights as outputs × vectors, and the sizes of the runs of vectors that are summed."""
        classes = len(self.counts)
        if classes <= 2:
            return self.dual_coef, np.array([len(self.support)])
        # One row per opponent, with the sign that favours the vector's own class.
        own, rows = self.vector_classes, np.arange(classes - 1)[:, None]
        weights = np.zeros((classes, len(own)))
        weights[rows + (rows >= own), np.arange(len(own))] = (
            np.where(rows >= own, 1, -1) * self.dual_coef
        )
        return weights, self.counts

    @lazy
    def _expansion(self) -> Expansion | LinearExpansion:
        if self.kernel.name == "linear":
            return LinearExpansion(self.coefficients, self.vectors)
        vectors = self.support if self.kernel.name == "precomputed" else self.vectors
        return Expansion.of(self.kernel, vectors, *self._terms)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def pair_of(classes: int, own: Indices, row: Indices) -> Indices:
    """Return the pair to which `dual_coef[row]` belongs, for a vector of class `own`."""
    first, second = np.minimum(own, row), np.where(row >= own, row + 1, own)
    return first * (2 * classes - first - 3) // 2 + second - 1


def votes(pairwise: Floats, draws_to_later: bool = True) -> Indices:
    """Count each class's wins. LIBSVM gives a draw to the later class."""
    return np.add.reduce(
        pairwise > _to_win(pairwise.shape[1], draws_to_later), axis=2, dtype=np.int32
    )


@lru_cache(maxsize=2)
def _to_win(classes: int, draws_to_later: bool) -> Floats:
    """Return what each value must exceed: 0, or the float just below it where a draw will do."""
    below = np.tri(classes, k=-1) * -5e-324
    return below if draws_to_later else below.T.copy()


def class_scores(pairwise: Floats) -> Floats:
    """Return scikit-learn's scores: the votes, plus under a third that grows with the values."""
    confidence = np.add.reduce(pairwise, axis=2)
    return votes(pairwise, draws_to_later=False) + confidence / (3 * (abs(confidence) + 1))


def vote(pairwise: Floats, break_ties: bool) -> Indices:
    """Return the class with most votes. A tie goes to the highest score, or else to the first."""
    return (class_scores(pairwise) if break_ties else votes(pairwise)).argmax(axis=1)
