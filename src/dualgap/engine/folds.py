"""Rows as the final estimator takes them, with the splits that can share them.

Without a Pipeline, all splits share the checked sample. A Pipeline's head is fitted to the training
rows of one split, so that nothing is learnt from its test rows.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # public, despite the underscore
from sklearn.utils.validation import column_or_1d

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.data import Data
from dualgap.core.lazy import lazy
from dualgap.engine.heads import Head, as_fitted, ignores_targets, only_standardises, standardised
from dualgap.engine.job import Job, Sample, Split, Subset, take
from dualgap.engine.plan import Setting, final_step, is_pairwise
from dualgap.engine.walks import share_products
from dualgap.estimators.base import Estimator
from dualgap.estimators.inputs import check_data, check_rows
from dualgap.kernels.functions import KernelOverflowError
from dualgap.kernels.shared import SharedProducts

_MOST_SPLITS = 2048  # held at once, so that memory does not grow with their number
_MOST_INDICES = 2**21  # in those splits together
_ROWS_PER_FIT = 200  # a Cholesky factor of more rows than this per split costs more than it saves


@dataclass
class Fold:
    """Checked rows `X`, and the splits that are fitted on some of them and read on others.

    Attributes
    ----------
    y, weights : for every row of the sample
    checker : an estimator that has recorded the features of `X`
    places : where the subsets of the splits lie in `X`, or None if `X` is the whole sample. The
        rows to fit are under "fit". A subset that is missing has to be read through the `head`.
    """

    setting: Setting
    job: Job
    X: Rows
    y: np.ndarray | None
    weights: Any
    checker: Estimator
    splits: list[Split]
    head: Head | None = None
    places: dict[str, slice] | None = None

    @property
    def can_skip_head(self) -> bool:
        """Whether the reader can be given the final estimator alone, with rows from `X`."""
        has_rows = self.places is None or "test" in self.places
        return has_rows and self.job.reader.methods is not None

    @lazy
    def origins(self) -> Indices:
        """Each row's index in the sample."""
        if self.places is None:
            return np.arange(self.X.shape[0])
        return np.concatenate([_rows_of(self.splits[0], kind) for kind in self.places])

    @lazy
    def products(self) -> SharedProducts | None:
        """The inner products of `X`, which are computed if a fit asks for them."""
        if is_pairwise(self.checker):
            return None
        return share_products(self.X, take(self.y, self.origins), self.checker)

    @lazy
    def is_semidefinite(self) -> bool:
        """Whether `X` is the sample's own kernel matrix, and is worth proving to be convex."""
        size = self.X.shape[0]
        if (
            self.places is not None
            or sp.issparse(self.X)
            or size > _ROWS_PER_FIT * len(self.splits)
        ):
            return False
        rounding = size * np.finfo(self.X.dtype).eps * abs(self.X.diagonal()).max()
        try:
            np.linalg.cholesky(self.X + np.diag(np.full(size, rounding)))
        except np.linalg.LinAlgError:
            return False
        return True

    @lazy
    def centred_products(self) -> Floats:
        """The inner products of the dense `X` about its mean: a shift that moves no SVM."""
        with np.errstate(over="ignore", invalid="ignore"):
            centred = self.X - np.add.reduce(self.X, dtype=np.float64) / len(self.X)
            products = centred @ centred.T
        if not products.trace() < 1e290:
            raise KernelOverflowError
        return products

    def place(self, split: Split, kind: str) -> Indices:
        """Return where the subset `kind` of `split` lies in `X`."""
        if self.places is None:
            return _rows_of(split, kind)
        return np.arange(self.places[kind].start, self.places[kind].stop)

    def training_data(self, split: Split) -> Data:
        """Return what the final estimator is fitted to."""
        y, weights = _targets(self.y, split, split.train), take(self.weights, split.train)
        checker = type(self.checker)()
        return check_data(checker, self._rows(split, "fit"), y, weights)

    def subsets(self, split: Split) -> dict[str, Subset]:
        """Return what the reader gets beside each `model`."""
        subsets, sample = {}, self.job.sample
        for kind in self.job.reader.kinds:
            if self.can_skip_head:
                subsets[kind] = self.subset(split, kind, self._rows(split, kind))
            else:
                rows = _rows_of(split, kind)
                X = _raw_rows(self.setting.template, sample.X, rows, split.train)
                subsets[kind] = Subset(X, _targets(sample.y, split, rows), rows)
        return subsets

    def subset(self, split: Split, kind: str, X: Any) -> Subset:
        """Return the subset `kind` of `split`, for a model that takes its rows as `X`."""
        rows = _rows_of(split, kind)
        return Subset(X, _targets(self.y, split, rows), rows)

    def model(self, estimator: Estimator) -> Any:
        """Return what the reader gets for the fitted final `estimator`."""
        return estimator if self.can_skip_head else as_fitted(estimator, self.checker, self.head)

    def _rows(self, split: Split, kind: str) -> Rows:
        if self.places is not None:
            return self.X[self.places[kind]]
        return _raw_rows(self.checker, self.X, _rows_of(split, kind), split.train)


@dataclass
class FailedFold:
    """Splits whose training rows could not be prepared."""

    setting: Setting
    splits: list[Split]
    error: Exception


def make_folds(setting: Setting, job: Job, splits: Iterable[Split]) -> Iterator[Fold | FailedFold]:
    """Yield the folds of `splits`, a few at a time. A head is fitted when its fold is asked for."""
    template, splits, whole = setting.template, iter(splits), _whole_fold(setting, job)
    if whole and type(template) is not Pipeline:
        while some := list(islice(splits, splits_at_once(job.sample))):
            yield replace(whole, splits=some)
    shares_head = ignores_targets(template)
    for _, group in groupby(splits, lambda split: id(split.train) if shares_head else split.number):
        some = list(group)
        try:
            if whole:
                yield replace(whole, X=standardised(whole.X, some[0].train), splits=some)
            else:
                yield _fit_head(setting, job, some)
        except Exception as error:
            if job.raises:
                raise
            yield FailedFold(setting, some, error)


def splits_at_once(sample: Sample) -> int:
    """Return how many splits of `sample` to hold in memory together."""
    return min(max(_MOST_INDICES // max(sample.size, 1), 1), _MOST_SPLITS)


def _whole_fold(setting: Setting, job: Job) -> Fold | None:
    """Return the checked sample, if the splits can be cut from that."""
    template, (X, _, params) = setting.template, job.sample
    if type(template) is Pipeline:
        prefix, final = final_step(template)
        is_plain = all(name.startswith(prefix) for name in params) and not sp.issparse(X)
        needs_head = job.reader.methods is None or is_pairwise(final)
        if needs_head or not (is_plain and only_standardises(template)):
            return None
    try:
        return _new_fold(setting, job, X, [])
    except (ValueError, TypeError):  # then only the splits that use a bad row fail
        return None


def _fit_head(setting: Setting, job: Job, splits: list[Split]) -> Fold:
    """Return the fold of `splits`, which have the same rows, after fitting any head to them."""
    template, (X, y, params), split = setting.template, job.sample, splits[0]
    head = Head(template) if type(template) is Pipeline else None
    rows = _raw_rows(template, X, split.train, split.train)
    if head is not None:
        params = {name: take(value, split.train) for name, value in params.items()}
        rows = head.fit_transform(Sample(rows, _targets(y, split, split.train), params))
    fold = _new_fold(setting, job, rows, splits, head)
    blocks = {"fit": fold.X}
    if job.reader.methods is not None:
        with suppress(Exception):  # the reader then meets the error itself, through the head
            blocks |= {kind: _transformed(fold, split, kind) for kind in job.reader.kinds}
    ends = np.cumsum([0, *(block.shape[0] for block in blocks.values())]).tolist()
    fold.places = dict(zip(blocks, map(slice, ends, ends[1:]), strict=True))
    if len(blocks) > 1:
        arrays = list(blocks.values())
        fold.X = sp.vstack(arrays, "csr") if sp.issparse(fold.X) else np.concatenate(arrays)
    return fold


def _new_fold(
    setting: Setting, job: Job, X: Any, splits: list[Split], head: Head | None = None
) -> Fold:
    prefix, final = final_step(setting.template)
    checker = type(final)().adopt(kernel=getattr(final, "kernel", None))
    X, y = check_rows(checker, X, reset=True), job.sample.y
    if y is not None and not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y)
    weights = job.sample.params.get(f"{prefix}sample_weight")
    weights = None if weights is None else np.asarray(weights)
    return Fold(setting, job, X, y, weights, checker, splits, head)


def _transformed(fold: Fold, split: Split, kind: str) -> Rows:
    X = _raw_rows(fold.setting.template, fold.job.sample.X, _rows_of(split, kind), split.train)
    X = check_rows(fold.checker, X if fold.head is None else fold.head.transform(X))
    if sp.issparse(X) != sp.issparse(fold.X):
        raise TypeError("The head returns both sparse and dense rows.")
    return X


def _rows_of(split: Split, kind: str) -> Indices:
    return split.test if kind == "test" else split.train


def _raw_rows(estimator: Any, X: Any, rows: Indices, train: Indices) -> Any:
    if not is_pairwise(estimator):
        return take(X, rows)
    if type(X) is np.ndarray:
        return X[np.ix_(rows, train)]
    return _safe_indexing(take(X, rows), train, axis=1)


def _targets(y: Any, split: Split, rows: Indices) -> Any:
    return take(y, rows if split.order is None else split.order[rows])
