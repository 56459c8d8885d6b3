"""LIBSVM's model files."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows
from dualgap.core.errors import InputError
from dualgap.files.libsvm.data import (
    MAX_INDEX,
    Lines,
    batched,
    content,
    format_pairs,
    parse,
    parse_numbers,
)
from dualgap.files.text import read_lines
from dualgap.tables.cells import MAX_NUMBER, quoted

ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
KERNEL_FIELDS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
DENSITY_MARKS = 10

_WHOLE = {"degree": 0, "nr_class": 1, "total_sv": 0, "label": -MAX_INDEX - 1, "nr_sv": 0}
"""The fields that hold whole numbers, with the least that each may be."""
_FIELDS = (
    *("degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
"""The numeric fields, in the order in which they are written."""


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """A model in LIBSVM's own terms.

    Attributes
    ----------
    fields : the numbers of each header line, such as `rho` and `label`
    coefficients : (classes − 1) × support vectors
    vectors : support vectors × 2³¹; for a precomputed kernel, column 0 numbers the training row
    """

    svm_type: str
    kernel_type: str
    fields: Mapping[str, np.ndarray]
    coefficients: Floats
    vectors: Rows

    @property
    def classifies(self) -> bool:
        """Whether the model has labels."""
        return self.svm_type.endswith("svc")

    @property
    def regresses(self) -> bool:
        """Whether the model predicts quantities."""
        return self.svm_type.endswith("svr")

    @property
    def has_probabilities(self) -> bool:
        """Whether the model was trained with `-b 1`."""
        return "probA" in self.fields or "prob_density_marks" in self.fields

    def lines(self) -> Iterator[str]:
        """Yield the lines of the model file. Every number keeps all its digits."""
        yield f"svm_type {self.svm_type}\nkernel_type {self.kernel_type}\n"
        for name in _FIELDS:
            if name in self.fields:
                yield " ".join([name, *(f"{value:.17g}" for value in self.fields[name])]) + "\n"
        yield "SV\n"
        pairs = format_pairs(self.vectors, "%.0f" if self.kernel_type == "precomputed" else "%r")
        for coefficients, text in zip((self.coefficients.T + 0.0).tolist(), pairs, strict=True):
            head = "".join(f"{value:.17g} " for value in coefficients)
            yield head + text.replace(".0 ", " ") + "\n"


def read_model(path: Path) -> LibsvmModel:
    """Return the model in a file that `svm-train` wrote, after checking all its counts."""
    lines = content(read_lines(path))
    try:
        first = next(lines)
    except (StopIteration, InputError):
        first = 1, ""
    if not first[1].startswith("svm_type"):
        raise InputError(f"{path} is not a model file.")
    svm_type, kernel_type, fields = _read_header(path, chain([first], lines))
    classes, total = fields["nr_class"][0], fields["total_sv"][0]
    heads, blocks = [], [sp.csr_matrix((0, MAX_INDEX + 1))]
    for batch in batched(lines):
        words, block = parse(str(path), batch, (classes - 1,))
        heads += words
        blocks.append(block)
    if len(heads) != total:
        raise InputError(f"{path} has {len(heads):,} support vectors, but total_sv is {total:,}.")
    coefficients = np.array(heads, float).reshape(total, classes - 1).T.copy()
    if (abs(coefficients) > MAX_NUMBER).any():
        raise InputError(f"{path} has a coefficient beyond the limit, ±{MAX_NUMBER:g}.")
    vectors = sp.vstack(blocks, "csr")
    if kernel_type == "precomputed":
        serials = vectors.data
        one_each = (np.diff(vectors.indptr) == 1).all() and not vectors.indices.any()
        if not (one_each and _are_whole(serials, 1)):
            raise InputError(f"{path}: each support vector must be 0:N, where N numbers a row.")
    return LibsvmModel(svm_type, kernel_type, fields, coefficients, vectors)


def _read_header(path: Path, lines: Lines) -> tuple[str, str, dict[str, np.ndarray]]:
    found: dict[str, tuple[str, list[str]]] = {}
    for number, text in lines:
        name, *words = text.split()
        if text == "SV":
            break
        if name in found or name not in ("svm_type", "kernel_type", *_FIELDS):
            what = "appears twice" if name in found else "is not a field of a LIBSVM model"
            raise InputError(f"{path}, line {number}: {quoted(name)} {what}.")
        found[name] = f"{path}, line {number} ({name})", words
    else:
        raise InputError(f"{path} is not a whole LIBSVM model: it has no line 'SV'.")

    def line(name: str) -> tuple[str, list[str]]:
        if name not in found:
            raise InputError(f"{path} is not a whole LIBSVM model: it has no line '{name}'.")
        return found[name]

    def choice(name: str, options: Collection[str]) -> str:
        place, words = line(name)
        if " ".join(words) not in options:
            raise InputError(f"{place}: expected one of {', '.join(options)}.")
        return words[0]

    def numbers(name: str, count: int) -> np.ndarray:
        values = parse_numbers(*line(name), count)
        if name in _WHOLE and not _are_whole(values, _WHOLE[name]):
            span = f"{_WHOLE[name]:,} to {MAX_INDEX:,}"
            raise InputError(f"{line(name)[0]}: expected whole numbers from {span}.")
        return values.astype(np.int64) if name in _WHOLE else values

    svm_type, kernel_type = choice("svm_type", ESTIMATORS), choice("kernel_type", KERNEL_FIELDS)
    classes = int(numbers("nr_class", 1)[0])
    pairs = classes * (classes - 1) // 2
    counts = dict.fromkeys(("nr_class", "total_sv", *KERNEL_FIELDS[kernel_type]), 1) | {
        "rho": pairs
    }
    if svm_type.endswith("svc"):
        counts |= {"label": classes, "nr_sv": classes}
        optional = {"probA": pairs, "probB": pairs}
    elif classes != 2:
        raise InputError(f"{line('nr_class')[0]}: expected 2 for {svm_type}.")
    else:
        optional = (
            {"probA": 1} if svm_type.endswith("svr") else {"prob_density_marks": DENSITY_MARKS}
        )
    if optional.keys() & found:
        counts |= optional
    fields = {name: numbers(name, count) for name, count in counts.items()}
    if fields.get("gamma", [0])[0] < 0:
        raise InputError(f"{line('gamma')[0]}: gamma must not be negative.")
    if "label" in fields and len(set(fields["label"])) < classes:
        raise InputError(f"{line('label')[0]}: a label appears twice.")
    if "nr_sv" in fields and fields["nr_sv"].sum() != fields["total_sv"][0]:
        raise InputError(f"{line('nr_sv')[0]}: these counts do not add up to total_sv.")
    return svm_type, kernel_type, fields


def _are_whole(values: Floats, least: int) -> bool:
    return bool(((values % 1 == 0) & (values >= least) & (values <= MAX_INDEX)).all())
