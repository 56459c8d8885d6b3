"""The preprocessing that is learned from training rows."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

from dualgap.core.arrays import Floats, Rows, as_dense, spans
from dualgap.tables.indexed import Indexed
from dualgap.tables.schema import Columns

MAX_CATEGORIES = 100
PERIODS = {"day": 1.0, "week": 7.0, "year": 365.2425}

_TILE_ENTRIES = 2**16  # so that the steps of `transform` work within the processor's cache


class Encoded(NamedTuple):
    """One column of the encoder's output, and the name of the table's column that it comes from."""

    name: str
    source: str


class Encoder(TransformerMixin, BaseEstimator):
    """Turn the rows that `Columns` or `Indexed` reads into an SVM's features.

    A number is standardised; a missing one becomes the median, and sets a flag. A column's
    `MAX_CATEGORIES` commonest categories each get a 0/1 column; the others, and new ones, are all
    zeros. A date is a number that also has cycles. Counts of terms are weighted by TF-IDF.

    Sparse LIBSVM features are only divided by their largest size, which keeps them sparse and keeps
    a rare feature from outweighing the rest.

    Parameters
    ----------
    categorical, dates : tuple of int
        The columns that hold codes of categories, and counts of days.
    terms : tuple of int
        The width of each block of counts. These blocks are the last columns.
    """

    # Model files of version 1 have neither.
    cycles_: tuple[tuple[int, str], ...] = ()
    idf_: tuple[Floats, ...] = ()

    def __init__(
        self,
        categorical: tuple[int, ...] = (),
        dates: tuple[int, ...] = (),
        terms: tuple[int, ...] = (),
    ) -> None:
        self.categorical, self.dates, self.terms = categorical, dates, terms

    @classmethod
    def suited_to(cls, features: Columns | Indexed) -> Self:
        """Return an encoder of the rows that `features` reads."""
        if isinstance(features, Indexed):
            return cls()
        kinds = [column.kind for column in features.columns]
        return cls(
            categorical=tuple(k for k, kind in enumerate(kinds) if kind == "categories"),
            dates=tuple(k for k, kind in enumerate(kinds) if kind == "dates"),
            terms=tuple(len(terms) for text in features.texts for terms in text.vocabularies),
        )

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn the medians, means, scales, categories, cycles and terms' weights of `X`."""
        self.n_features_in_ = X.shape[1]
        plain = self._plain(X)
        self.numeric_ = np.setdiff1d(np.arange(plain.shape[1]), np.array(self.categorical, int))
        self.fill_, self.mean_, self.scale_ = np.zeros((3, len(self.numeric_)))
        has_gaps = np.zeros(len(self.numeric_), bool)
        if sp.issparse(plain):
            largest = abs(plain).max(axis=0).toarray().ravel()
            self.scale_ = np.where(largest > 0, largest, 1.0)
        else:
            for part in spans(len(self.numeric_), _TILE_ENTRIES // len(plain)):
                numbers = np.asfortranarray(plain[:, self.numeric_[part]])
                gaps = np.isnan(numbers)
                has_gaps[part] = gaps.any(axis=0)
                if gaps.any():
                    numbers[:, gaps.all(axis=0)] = 0
                    self.fill_[part] = np.nanmedian(numbers, axis=0)
                    np.copyto(numbers, self.fill_[part], where=gaps)
                else:  # only new rows will need it, so a sample will do
                    self.fill_[part] = np.median(numbers[:: len(plain) // 2**16 + 1], axis=0)
                self.mean_[part], self.scale_[part] = mean_and_scale(numbers)
        self.flagged_ = self.numeric_[has_gaps]
        levels = [(k, code) for k in self.categorical for code in _commonest(plain[:, k])]
        self.level_columns_, self.level_codes_ = np.array(levels, int).reshape(-1, 2).T.copy()
        self.cycles_ = tuple((k, cycle) for k in self.dates for cycle in _cycles(plain[:, k]))
        self.idf_ = tuple(map(_inverse_document_frequencies, self._counts(X)))
        return self

    def transform(self, X: Rows) -> Rows:
        """Return the numbers, the flags of missing ones, the categories, cycles and terms."""
        plain = self._plain(X)
        if sp.issparse(plain):
            return type(X)((X.data / self.scale_[X.indices], X.indices, X.indptr), shape=X.shape)
        encoded = np.empty((len(plain), self.width - sum(self.terms)))
        for rows in spans(len(plain), _TILE_ENTRIES // max(encoded.shape[1], 1)):
            np.concatenate(self._encode(plain[rows]), axis=1, out=encoded[rows])
        if not self.terms:
            return encoded
        weighted = map(_tf_idf, self._counts(X), self.idf_)
        return sp.hstack([sp.csr_matrix(encoded), *weighted], "csr")

    @property
    def width(self) -> int:
        """How many columns `transform` gives."""
        single = len(self.numeric_) + len(self.flagged_) + len(self.level_codes_)
        return single + 2 * len(self.cycles_) + sum(self.terms)

    def outputs(self, features: Columns | Indexed) -> list[Encoded]:
        """Describe each column that `transform` gives."""
        if isinstance(features, Indexed):
            return [Encoded(f"feature {k}", f"feature {k}") for k in features.indices]
        columns: Any = features.columns
        endings = [(columns[k], "") for k in self.numeric_]
        endings += [(columns[k], " is missing") for k in self.flagged_]
        for k, code in zip(self.level_columns_, self.level_codes_, strict=True):
            endings.append((columns[k], f" is {(*columns[k].categories, 'missing')[code]}"))
        for k, cycle in self.cycles_:
            endings += [(columns[k], f" ({wave} of the {cycle})") for wave in ("sine", "cosine")]
        for text in features.texts:
            endings += [(text, f" has {word!r}") for word in text.words]
            endings += [(text, f" has the letters {letters!r}") for letters in text.trigrams]
        return [Encoded(column.name + ending, column.name) for column, ending in endings]

    def _encode(self, plain: Floats) -> list[np.ndarray]:
        numbers = plain[:, self.numeric_]
        np.copyto(numbers, self.fill_, where=np.isnan(numbers))
        numbers -= self.mean_
        numbers /= self.scale_
        levels = plain[:, self.level_columns_] == self.level_codes_
        waves = [_waves(plain[:, k], PERIODS[cycle]) for k, cycle in self.cycles_]
        return [numbers, np.isnan(plain[:, self.flagged_]), levels, *waves]

    def _plain(self, X: Rows) -> Rows:
        """Return the columns before the counts of terms."""
        return as_dense(X[:, : X.shape[1] - sum(self.terms)]) if self.terms else X

    def _counts(self, X: Rows) -> Iterator[Rows]:
        edges = accumulate(self.terms, initial=X.shape[1] - sum(self.terms))
        return (X[:, start:end] for start, end in pairwise(edges))


def mean_and_scale(values: Floats) -> tuple[Any, Any]:
    """Return the mean and the standard deviation along the rows; the latter is 1 for a constant."""
    scale = values.std(axis=0)
    return values.mean(axis=0), np.where((np.ptp(values, axis=0) > 0) & (scale > 0), scale, 1.0)


def _commonest(codes: Floats) -> Floats:
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]])


def _cycles(days: Floats) -> list[str]:
    """Return the cycles in which the dates vary, and of which they span at least half."""
    days = days[~np.isnan(days)]
    return [
        cycle
        for cycle, period in PERIODS.items()
        if len(days) and np.ptp(days) >= period / 2 and np.ptp(days % period) > 1e-6
    ]


def _waves(days: Floats, period: float) -> Floats:
    """Return a sine and a cosine with a variance of 1, as numbers have. A missing date gives 0."""
    angles = 2 * np.pi * (days / period % 1)
    return np.nan_to_num(np.sqrt(2) * np.column_stack([np.sin(angles), np.cos(angles)]))


def _inverse_document_frequencies(counts: Rows) -> Floats:
    """Return 0 for a term in under two of these rows, as if it were not in the vocabulary."""
    from sklearn.feature_extraction.text import TfidfTransformer

    repeats = np.bincount(counts.indices, minlength=counts.shape[1]) > 1
    return TfidfTransformer().fit(counts).idf_ * repeats if len(repeats) else np.empty(0)


def _tf_idf(counts: Rows, idf: Floats) -> Rows:
    from sklearn.feature_extraction.text import TfidfTransformer

    if 0 in counts.shape:
        return counts
    transformer = TfidfTransformer(sublinear_tf=True)
    transformer.idf_ = idf
    weighted = transformer.transform(counts)
    weighted.eliminate_zeros()
    return weighted
