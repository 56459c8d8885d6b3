"""LIBSVM's lines of data: leading numbers, then `index:value` pairs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.errors import InputError
from dualgap.files.text import read_lines
from dualgap.tables.cells import MAX_NUMBER, quoted
from dualgap.tables.series import TextSeries
from dualgap.tables.table import Table

MAX_INDEX = 2**31 - 1
BATCH_CHARACTERS = 2**22

Lines = Iterable[tuple[int, str]]
"""Lines of text with their numbers."""

_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_LINE = re.compile(
    rf"((?:{_NUMBER}(?:\s++|$))*+)(?:qid:[0-9]++(?:\s++|$))?((?:[0-9]++:{_NUMBER}(?:\s++|$))*+)"
)
_LABEL_LIST = re.compile(r"[-+]?[0-9]++(?:,[-+]?[0-9]++)++(?=\s|$)")
_OUTLINE = re.compile(
    r"(?:[^\s:]++\s++)?(?:qid|\d++):[^\s:]++\s++\d++:|(?:[^\s:]++ ++)?\d++:[^\s:,;]++$"
)


def content(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that hold something, without their comments."""
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            yield number, text


def looks_like_libsvm(lines: Iterable[str]) -> bool:
    """Tell whether lines of data, sound or not, outnumber other text in a file's first lines."""
    texts = [text for _, text in content(lines) if not re.fullmatch(_NUMBER, text)]
    return 2 * sum(bool(_OUTLINE.match(text)) for text in texts) > len(texts)


def read_batches(source: str, lines: Iterable[str], labelled: bool = True) -> Iterator[Table]:
    """Yield a file's rows in batches of bounded size.

    Unless `labelled`, a row may have no label, or a list of them such as `3,17`.
    """
    empty = True
    for batch in batched(content(lines)):
        lists = {}
        for k, (number, text) in enumerate(batch):
            if not labelled and (match := _LABEL_LIST.match(text)):
                lists[k], batch[k] = [match[0]], (number, f"0{text[match.end() :]}")
        heads, X = parse(source, batch, (1,) if labelled else (0, 1))
        labels = TextSeries.of_rows([lists.get(k, head or [""]) for k, head in enumerate(heads)])
        numbers = np.array([number for number, _ in batch])
        yield Table(source, ("label",), labels, numbers, indexed=X)
        empty = False
    if empty:
        raise InputError(f"{source} has no rows of data.")


def read_rows(path: Path) -> Table:
    """Return all the rows of a file of data."""
    return Table.join(list(read_batches(str(path), read_lines(path))))


def shown_first_index(indices: Indices, n_features: int) -> int | None:
    """Return the index of the first of `n_features` columns, if these `indices` show it.

    LIBSVM counts from 1, and scikit-learn's `dump_svmlight_file` from 0.
    """
    if not indices.all():
        return 0
    return 1 if indices.max(initial=0) >= n_features else None


def unknown_first_index(source: object, n_features: int, option: str) -> InputError:
    """Return the error for a file that does not show its first index, which `option` gives."""
    return InputError(
        f"{source} has neither index 0 nor index {n_features}, so its features may count from 0, "
        f"as scikit-learn writes them, or from 1, as LIBSVM does. Give {option}0 or {option}1."
    )


def batched(lines: Lines) -> Iterator[list[tuple[int, str]]]:
    """Yield lists of lines, each of about `BATCH_CHARACTERS`."""
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1]) + 50
        if size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def parse(
    source: str, lines: Sequence[tuple[int, str]], leading: Sequence[int]
) -> tuple[list[list[str]], Rows]:
    """Return each line's leading numbers as text, and the pairs as a matrix with 2³¹ columns.

    `leading` holds how many such numbers a line may have.
    """
    heads, tails = [], []
    for number, text in lines:
        match = _LINE.fullmatch(text)
        if match is None or len(head := match[1].split()) not in leading:
            _explain(f"{source}, line {number}", text, max(leading))
        heads.append(head)
        tails.append(match[2])
    pairs = np.array(" ".join(tails).replace(":", " ").split(), float).reshape(-1, 2)
    starts = np.cumsum([0, *(tail.count(":") for tail in tails)])

    def refuse(wrong: np.ndarray, cause: str) -> None:
        if wrong.any():
            number = lines[int(starts.searchsorted(wrong.argmax(), "right")) - 1][0]
            raise InputError(f"{source}, line {number}: {cause}.")

    refuse(pairs[:, 0] > MAX_INDEX, f"a feature index is beyond the limit, {MAX_INDEX:,}")
    refuse(abs(pairs[:, 1]) > MAX_NUMBER, f"a value is beyond the limit, ±{MAX_NUMBER:g}")
    parts = pairs[:, 1].copy(), pairs[:, 0].astype(np.int64), starts
    X = sp.csr_matrix(parts, shape=(len(lines), MAX_INDEX + 1))
    X.sort_indices()
    repeated = np.diff(X.indices, prepend=-1) == 0
    repeated[starts[starts < X.nnz]] = False
    refuse(repeated, "a feature index appears twice")
    return heads, X


def parse_numbers(place: str, words: Sequence[str], count: int) -> Floats:
    """Return `count` numbers, or an error that starts with `place`."""
    if len(words) != count:
        raise InputError(
            f"{place}: expected {count:,} number{'s' * (count != 1)}, not {len(words):,}."
        )
    for word in words:
        if not re.fullmatch(_NUMBER, word) or abs(float(word)) > MAX_NUMBER:
            raise InputError(f"{place}: {quoted(word)} is not a number within ±{MAX_NUMBER:g}.")
    return np.array(words, float)


def format_pairs(X: Rows, digits: str) -> Iterator[str]:
    """Yield each row's pairs, each followed by a space. `digits` is a `%` format."""
    indices, values, starts = X.indices.tolist(), X.data.tolist(), X.indptr.tolist()
    flat: list[float] = [0] * (2 * len(values))
    flat[::2], flat[1::2] = indices, values
    for start, end in pairwise(starts):
        yield (f"%d:{digits} " * (end - start)) % tuple(flat[2 * start : 2 * end])


def _explain(place: str, text: str, leading: int) -> NoReturn:
    words = text.split()
    for k, word in enumerate(words):
        if k < leading and not re.fullmatch(_NUMBER, word):
            what = "a label" if leading == 1 else f"{leading} coefficients"
            raise InputError(f"{place}: expected {what}, but {quoted(word)} is not a number.")
        ranking = k == leading and re.fullmatch("qid:[0-9]+", word)
        if k >= leading and not ranking and not re.fullmatch(f"[0-9]+:{_NUMBER}", word):
            raise InputError(f"{place}: expected index:value, such as 3:0.5, not {quoted(word)}.")
    raise InputError(f"{place}: expected {leading} numbers, not {len(words)}.")
