"""Between a model and a tree of JSON that refers to arrays by name.

Plain values stand for themselves. Anything else is an object with one key, which says what it is.
Only the classes that `contents` describes can be named, so a file cannot choose what code runs.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from dualgap.core.errors import InputError
from dualgap.files.models.container import Arrays
from dualgap.files.models.contents import SCALERS, fitted_attributes, known_class, record_fields

MAX_DEPTH = 16
MAX_LABEL_CHARACTERS = 2**26

_PLAIN = {type(None), bool, int, str}


def encode(value: Any, arrays: Arrays) -> Any:
    """Return the tree for `value`, and put its arrays in `arrays`."""
    if type(value) in _PLAIN:
        return value

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(items, each(items.values()), strict=True))

    name = type(value).__name__
    is_known = known_class(name) is type(value)
    match value:
        case np.generic() if value.dtype.kind in "biufU":
            return encode(float(value) if value.dtype.kind == "f" else value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case int() | float() | str():
            return value
        case tuple() | list():
            return each(value)
        case dict():
            return {"dict": each(value.items())}
        case np.ndarray() if value.dtype.kind in "UO" and value.ndim == 1:
            return {"strings" if value.dtype.kind == "U" else "objects": each(value)}
        case np.ndarray() if value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
            # The order in memory decides how BLAS rounds, so it is kept.
            by_columns, key = np.isfortran(value), str(len(arrays))
            arrays[key] = np.asarray(value.T if by_columns else value, order="C")
            return {"transposed" if by_columns else "array": key}
        case sp.csr_matrix() | sp.csr_array():
            return {name: each([*value.shape, value.data, value.indices, value.indptr])}
        case np.random.RandomState():
            return {"random_state": each([*value.get_state()][1:])}
        case Pipeline() if type(value) is Pipeline:
            return {"pipeline": each(value.steps)}
        case BaseEstimator() if hasattr(value, "as_rfe"):
            return encode(value.as_rfe(), arrays)
        case BaseEstimator() if is_known:
            parameters, fitted = value.get_params(deep=False), fitted_attributes(value)
            return {"estimator": [name, named(parameters), named(fitted)]}
        case _ if is_known:
            return {"record": [name, named(record_fields(value))]}
    if callable(value):
        raise InputError("a model file holds no code, such as a callable kernel")
    kind = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"a {name}"
    raise InputError(
        f"a model file cannot hold {kind} of {type(value).__module__.partition('.')[0]}; it takes "
        "dualgap's estimators, alone or in a Pipeline after TableEncoder and scikit-learn's "
        "scalers. For anything else use skops.io.dump, which needs no pickle either"
    )


def decode(tree: Any, arrays: Arrays, depth: int = 0) -> Any:
    """Return the value that `tree` describes, taking each array out of `arrays`."""
    if depth > MAX_DEPTH:
        raise InputError(f"it is nested more than {MAX_DEPTH} deep")
    if type(tree) in _PLAIN or type(tree) is float:
        return tree

    def one(branch: Any) -> Any:
        return decode(branch, arrays, depth + 1)

    def build(name: str, arguments: dict[str, Any], is_estimator: bool) -> Any:
        cls = known_class(name)
        if cls is None or issubclass(cls, BaseEstimator) != is_estimator:
            raise InputError(f"it names an unknown class, {name[:40]!r}")
        values = {key: one(branch) for key, branch in arguments.items()}
        if name in SCALERS:  # an older scikit-learn may lack an option, which matters only if set
            unknown = values.keys() - cls().get_params()
            values = {k: v for k, v in values.items() if not (k in unknown and v is False)}
        try:
            return cls(**values)
        except TypeError as error:
            owner = "scikit-learn" if name in SCALERS else "release"
            raise InputError(f"the fields of {name} are not those of this {owner}") from error

    match tree:
        case list():
            return tuple(map(one, tree))
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"dict": [*pairs]} if all(map(_is_entry, pairs)):
            return dict(one(pairs))
        case {"strings": [*items]} if all(isinstance(item, str) for item in items):
            if len(items) * max(map(len, items), default=0) > MAX_LABEL_CHARACTERS:
                raise InputError(f"its labels take more than {MAX_LABEL_CHARACTERS:,} characters")
            return np.array(items, str)
        case {"objects": [*items]} if len({type(item) for item in items}) == 1:
            if isinstance(items[0], str | int | float):
                return np.array(items, object)
        case {"array": str(key)} if key in arrays:
            return arrays.pop(key)
        case {"transposed": str(key)} if key in arrays:
            return arrays.pop(key).T
        case {"csr_matrix": [_, _, _, _, _] as parts} | {"csr_array": [_, _, _, _, _] as parts}:
            return _sparse(sp.csr_matrix if "csr_matrix" in tree else sp.csr_array, *one(parts))
        case {"random_state": [_, int(position), 0 | 1, float()] as parts} if 0 <= position <= 624:
            state, random = one(parts), np.random.RandomState()
            if getattr(state[0], "shape", ()) == (624,) and state[0].dtype == np.uint32:
                random.set_state(("MT19937", state[0], position, state[2], state[3]))
                return random
        case {"pipeline": [*steps]} if steps and all(map(_is_entry, steps)):
            return Pipeline(list(one(steps)))
        case {"record": [str(name), dict(fields)]}:
            return build(name, fields, False)
        case {"estimator": [str(name), dict(parameters), dict(fitted)]}:
            estimator = build(name, parameters, True)
            vars(estimator).update((key, one(branch)) for key, branch in fitted.items())
            if fitted_attributes(estimator).keys() == fitted.keys():
                return estimator
    raise InputError("a part of its description makes no sense")


def _is_entry(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str | int | float)


def _sparse(cls: type, rows: Any, columns: Any, data: Any, indices: Any, starts: Any) -> Any:
    """Return a CSR matrix, after checking all that SciPy's compiled loops take on trust."""
    sound = (
        all(type(size) is int and 0 <= size < 2**62 for size in (rows, columns))
        and all(isinstance(part, np.ndarray) and part.ndim == 1 for part in (data, indices, starts))
        and data.dtype in (np.float32, np.float64)
        and {indices.dtype.name, starts.dtype.name} <= {"int32", "int64"}
        and len(starts) == rows + 1
        and starts[0] == 0
        and starts[-1] == len(data) == len(indices)
        and (starts[:-1] <= starts[1:]).all()
        and ((indices >= 0) & (indices < columns)).all()
    )
    if not (
        sound and (matrix := cls((data, indices, starts), (rows, columns))).has_canonical_format
    ):
        raise InputError("a sparse matrix has indices that are out of order or out of range")
    return matrix
