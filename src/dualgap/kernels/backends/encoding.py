"""How rows become points: centred, scaled, and stored dense or sparse, whichever multiplies sooner.

The RBF kernel ignores a shift, so its rows are centred on their medians. That keeps the rounding of
inner products small, and turns the usual value of a one-hot or pixel feature into a 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Mask, Rows, as_dense
from dualgap.core.rows import NO_INDICES, NO_INDPTR, RowMatrix, as_csr
from dualgap.core.run import Run
from dualgap.kernels.functions import GAUSSIAN, Formula, Kernel
from dualgap.kernels.loops.preparation import Transform, measure_rows, write_points
from dualgap.kernels.loops.source import CHAIN, FAR, Originals, Source, mask_words
from dualgap.kernels.operator import share

_SAMPLE = 63  # rows that the medians and the density are judged from
_FEW_ROWS = 256  # whose tiles are over too soon to repay a sparse copy
_SCANNING = 0.7  # nanoseconds in which one of the caller's entries is read and transformed
_CHUNK = 2**17  # entries; rows that have to be copied first are copied this many at a time


def entry_cost(terms: float, dense_features: int) -> float:
    """Return the nanoseconds of a float64 entry of so many `terms`. Sparse rows pass 0 features."""
    return 0.55 + (terms / 45 + dense_features / 300 if dense_features else terms / 15)


class Encoding(NamedTuple):
    """What is done to the training rows and to new ones alike.

    Attributes
    ----------
    terms : how many features an entry takes, about
    features : those that the rows use, if there are too many to keep a number for each
    """

    formula: Formula
    transform: Transform
    is_dense: bool
    terms: float
    features: Indices | None

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, is_centred: bool = False) -> "Encoding":
        """Return the encoding that suits `X`. Only RBF rows are centred, unless `is_centred`."""
        return cls.of_sample(kernel, X, used_features(X), is_centred)

    @classmethod
    def of_sample(
        cls, kernel: Kernel, X: Rows, features: Indices | None, is_centred: bool = False
    ) -> "Encoding":
        """Do `of` for rows like `X`, given the `used_features` of them all."""
        formula = kernel.formula
        is_centred = (is_centred or formula.kind == GAUSSIAN) and X.shape[0] > 0
        step = max(X.shape[0] // _SAMPLE + 1, 8)
        if isinstance(X, np.ndarray):
            sample = X[::step]
            centre = _medians(sample) if is_centred else np.zeros(X.shape[1])
            is_dense, terms = (
                (True, X.shape[1]) if len(X) <= _FEW_ROWS else _density(sample != centre)
            )
        else:
            X, is_dense, terms = renumbered(X, features), False, X.nnz / max(X.shape[0], 1)
            centre = _sparse_medians(X[::step]) if is_centred else np.zeros(X.shape[1])
        shifted = NO_INDICES if is_dense else np.append(centre.nonzero()[0], len(centre))
        transform = Transform(centre, shifted.astype(np.uint32), centre, kernel.scale)
        return cls(formula, transform, bool(is_dense), float(terms), features)

    def readable(self, X: Rows) -> Rows:
        """Return `X` with the features and the kind of storage that the transform reads."""
        return as_dense(X) if self.is_dense else renumbered(X, self.features)


class Points(NamedTuple):
    """Rows with their encoding, how many entries each stores, and their half squared norms."""

    X: Rows
    encoding: Encoding
    counts: Indices
    norms: Floats

    @classmethod
    def of(cls, X: Rows, encoding: Encoding, run: Run) -> "Points":
        """Measure the rows `X`."""
        X = encoding.readable(X)
        counts, norms = np.empty(X.shape[0], np.int64), np.empty(X.shape[0])

        def measure(pieces: Iterator[range]) -> None:
            for span, rows in _chunks(X, None, pieces):
                measure_rows(rows, encoding.transform, counts[span], norms[span])

        share(measure, len(norms), X.size * _SCANNING, run.unhurried())
        return cls(X, encoding, counts, norms)

    @property
    def chains(self) -> Indices:
        """The most roundings in each row's inner products. A 0 adds none."""
        longest = CHAIN + self.X.shape[1] // CHAIN
        return np.minimum(self.counts, longest) if self.encoding.is_dense else self.counts

    def source(self, dtype: np.dtype, run: Run, rows: Indices | None = None) -> Source:
        """Return the points for compiled code: all of them, or only the `rows`."""
        formula, transform = self.encoding.formula, self.encoding.transform
        norms = self.norms if rows is None else self.norms[rows]
        points, masks = self._write(transform, dtype, rows, run)
        if formula.kind != GAUSSIAN or np.maximum.reduce(norms, initial=0) < 0.99 * FAR:
            return Source(formula, points, norms.astype(dtype, copy=False), masks)
        unchanged = transform._replace(origin=np.zeros(points.n_features), scale=1.0)
        values = self._write(unchanged, np.dtype(np.float64), rows, run)[0].values
        originals = Originals(values, transform.centre, transform.scale)
        with np.errstate(over="ignore"):
            return Source(formula, points, norms.astype(dtype), masks, originals=originals)

    def _write(
        self, transform: Transform, dtype: np.dtype, rows: Indices | None, run: Run
    ) -> tuple[RowMatrix, Indices]:
        counts = self.counts if rows is None else self.counts[rows]
        n_rows, n_features, is_dense = len(counts), self.X.shape[1], self.encoding.is_dense
        words = mask_words(n_features) * is_dense
        masks = np.zeros(n_rows * words, np.uint64)
        is_unchanged = is_dense and transform.scale == 1 and not transform.origin.any()
        if is_unchanged and rows is None and self.X.dtype == dtype:  # so no copy is needed
            bits = np.packbits(self.X != 0, axis=1, bitorder="little")
            masks.view(np.uint8).reshape(n_rows, 8 * words)[:, : bits.shape[1]] = bits
            return RowMatrix.of(self.X), masks
        if is_dense:
            values, indices, indptr = np.empty(n_rows * n_features, dtype), NO_INDICES, NO_INDPTR
        else:
            indptr = np.zeros(n_rows + 1, np.uint64)
            counts.cumsum(out=indptr.view(np.int64)[1:])
            values, indices = np.empty(indptr[-1], dtype), np.empty(indptr[-1], np.uint32)

        def write(pieces: Iterator[range]) -> None:
            for span, chunk in _chunks(self.X, rows, pieces):
                out = values[span.start * n_features :] if is_dense else values
                starts, own_masks = indptr[span.start :], masks[span.start * words :]
                write_points(chunk, transform, starts, out, indices, own_masks)

        entries = self.X.size * n_rows / max(len(self.counts), 1)
        share(write, n_rows, entries * _SCANNING, run.unhurried())
        return RowMatrix(values, indices, indptr, n_rows, n_features, is_dense), masks


def used_features(X: Rows) -> Indices | None:
    """Return the features of sparse rows with fewer entries than columns, as hashed ones have."""
    return None if isinstance(X, np.ndarray) or X.shape[1] <= X.nnz else np.unique(X.indices)


def renumbered(X: Rows, features: Indices | None) -> Rows:
    """Return `X` with `features[k]` as column `2k + 1`. The others fall in between, in order."""
    if features is None:
        return X
    X = X if sp.issparse(X) else sp.csr_array(X)
    indices = features.searchsorted(X.indices) + features.searchsorted(X.indices, "right")
    return as_csr(X.data, indices.astype(X.indptr.dtype), X.indptr, 2 * len(features) + 1)


def _chunks(
    X: Rows, rows: Indices | None, pieces: Iterator[range]
) -> Iterator[tuple[slice, RowMatrix]]:
    """Yield the `pieces` of `X[rows]`, without ever copying much of `X`."""
    is_dense = isinstance(X, np.ndarray)
    if rows is None and not is_dense:  # SciPy's slices would be copies
        whole = RowMatrix.of(X)
        for piece in pieces:
            part = whole._replace(indptr=whole.indptr[piece.start :], n_rows=len(piece))
            yield slice(piece.start, piece.stop), part
        return
    step = max(_CHUNK // X.shape[1], 1) if is_dense else X.shape[0] + 1
    for piece in pieces:
        for start in piece[::step]:
            span = slice(start, min(start + step, piece.stop))
            yield span, RowMatrix.of(X[span if rows is None else rows[span]])


def _density(is_stored: Mask) -> tuple[bool, float]:
    """Tell from a sample whether dense points multiply sooner, and with how many terms an entry."""
    shares = np.add.reduce(is_stored) / len(is_stored)
    dense, sparse = np.add.reduce(1 - (1 - shares) ** 6), np.add.reduce(shares)  # six rows at once
    is_dense = entry_cost(dense, len(shares)) < entry_cost(sparse, 0)
    return is_dense, dense if is_dense else sparse


def _medians(sample: Floats) -> Floats:
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def _sparse_medians(sample: Rows) -> Floats:
    counts = np.bincount(sample.indices, minlength=sample.shape[1])
    centre, common = np.zeros(len(counts)), np.flatnonzero(2 * counts > sample.shape[0])
    if len(common):
        centre[common] = _medians(sample[:, common].toarray())
    return centre
