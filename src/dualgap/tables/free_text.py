"""Columns of free text, as counts of terms.

The terms are words and pairs of words, and the trigrams of letters within words. Trigrams match
other endings and misspellings, and serve languages that are written without spaces.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Rows
from dualgap.core.lazy import lazy
from dualgap.tables.cells import MISSING
from dualgap.tables.table import Table

MAX_TERMS = 100_000
"""Of each of the two kinds in a column. The commonest are kept."""

_SAMPLE_ROWS = 100_000  # from which the terms are taken
_ANALYZERS: tuple[dict[str, Any], ...] = (
    {"analyzer": "word", "ngram_range": (1, 2)},
    {"analyzer": "char_wb", "ngram_range": (3, 3)},
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?<!\S)[^\w\s]*+[^\W\d]")


@dataclass(frozen=True)
class TextColumn:
    """A column of free text, with the terms that training saw."""

    name: str
    position: int
    missing: tuple[str, ...]
    words: tuple[str, ...]
    trigrams: tuple[str, ...]
    kind = "text"

    @classmethod
    def of(cls, table: Table, position: int, missing: tuple[str, ...]) -> "TextColumn":
        """Return the column with the terms that occur in two or more of its rows."""
        texts, which = table.columns[position].distinct
        texts = _present(texts, missing)
        sample = [texts[k] for k in which[:: len(which) // _SAMPLE_ROWS + 1].tolist()]
        words, trigrams = (_common_terms(sample, analyzer) for analyzer in _ANALYZERS)
        return cls(table.names[position], position, missing, words, trigrams)

    @property
    def vocabularies(self) -> tuple[tuple[str, ...], ...]:
        """The terms of each kind."""
        return self.words, self.trigrams

    def read(self, table: Table, position: int) -> Rows:
        """Return how often each term occurs in each of the cells at `position`."""
        texts, which = table.columns[position].distinct
        texts = _present(texts, self.missing)
        counts = [counter.transform(texts) for counter in self._counters]
        return sp.hstack([sp.csr_matrix((len(texts), 0)), *counts], "csr")[which]

    @lazy
    def _counters(self) -> list[Any]:
        kinds = zip(_ANALYZERS, self.vocabularies, strict=True)
        return [_counter(**analyzer, vocabulary=terms) for analyzer, terms in kinds if terms]


def mean_words(table: Table, position: int, missing: Collection[str]) -> float:
    """Return about how many words a cell has, if it has any."""
    texts = list(filter(None, _present(table.columns[position].distinct[0], missing)))
    sample = texts[:: len(texts) // 1000 + 1]
    return float(np.mean([len(_WORD.findall(text)) for text in sample] or 0))


def _common_terms(texts: list[str], analyzer: dict[str, Any]) -> tuple[str, ...]:
    counter = _counter(**analyzer, min_df=2, max_features=MAX_TERMS)
    try:
        return tuple(counter.fit(texts).get_feature_names_out())
    except ValueError:  # no term occurs twice
        return ()


def _counter(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(preprocessor=_normalised, dtype=np.float64, **settings)


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _present(texts: Sequence[str], missing: Collection[str]) -> list[str]:
    absent = {*MISSING, *missing}
    return ["" if text.lower() in absent else text for text in texts]
