"""The closed set of signatures that a loop's annotations allow."""

import inspect
import itertools
import typing
from collections.abc import Callable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dualgap.core.arrays import Array


class Record(NamedTuple):
    """A tuple or a NamedTuple, with the kind of each field."""

    cls: type
    fields: tuple["Kind", ...]


Kind: TypeAlias = Array | Record | type  # a type is one of `_SCALARS`

_SCALARS: dict[Any, Any] = {  # each with the classes that may be passed for it
    NoneType: NoneType,
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
}


class Signature(NamedTuple):
    """One choice of a kind for each argument."""

    arguments: Record
    result: Kind

    @property
    def classes(self) -> list[Any]:
        """The classes that machine code needs, in the order in which it is handed them."""
        kinds = [*_walk(self.arguments), *_walk(self.result)]
        return list(dict.fromkeys([RuntimeError, *map(class_of, kinds)]))


def class_of(kind: Kind) -> Any:
    """Return what a value of `kind` must be an instance of."""
    if isinstance(kind, Record):
        return kind.cls
    return np.ndarray if isinstance(kind, Array) else _SCALARS[kind]


def signatures_of(function: Callable[..., Any]) -> list[Signature]:
    """Return a signature for each alternative of each union and each dtype of each `TypeVar`."""
    hints = typing.get_type_hints(function, include_extras=True)
    (result,) = _alternatives(hints["return"])
    signatures = []
    for arguments in _records(
        tuple, [hints[name] for name in inspect.signature(function).parameters]
    ):
        dtypes = dict.fromkeys(kind.dtype for kind in _walk(arguments) if isinstance(kind, Array))
        variables = [dtype for dtype in dtypes if isinstance(dtype, TypeVar)]
        for choice in itertools.product(*(variable.__constraints__ for variable in variables)):
            bound = _bind(arguments, dict(zip(variables, choice, strict=True)))
            signatures.append(Signature(bound, result))
    return signatures


def _alternatives(hint: Any) -> list[Any]:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return [parts[1]]
    if origin in (typing.Union, UnionType):
        return [kind for part in parts for kind in _alternatives(part)]
    if origin is tuple:
        return _records(tuple, parts)
    if hasattr(hint, "_fields"):
        return _records(hint, typing.get_type_hints(hint, include_extras=True).values())
    if hint in _SCALARS:
        return [hint]
    raise TypeError(f"A compiled loop cannot be annotated with {hint}.")


def _records(cls: type, hints: Any) -> list[Record]:
    return [Record(cls, fields) for fields in itertools.product(*map(_alternatives, hints))]


def _walk(kind: Kind) -> Iterator[Kind]:
    yield kind
    if isinstance(kind, Record):
        for field in kind.fields:
            yield from _walk(field)


def _bind(kind: Kind, dtypes: dict[Any, Any]) -> Any:
    if isinstance(kind, Record):
        return Record(kind.cls, tuple(_bind(field, dtypes) for field in kind.fields))
    if isinstance(kind, Array):
        return Array(np.dtype(dtypes.get(kind.dtype, kind.dtype)).name, kind.ndim)
    return kind


def mismatches(kind: Kind, value: Any, name: str, names: Any = ()) -> list[str]:
    """Say where `value`, called `name`, is not of `kind`. A plain tuple's items have `names`."""
    if not isinstance(value, class_of(kind)):
        return [f"{name} cannot be of type {type(value).__name__}"]
    if isinstance(kind, Array):
        if value.dtype != kind.dtype or value.ndim != kind.ndim:
            return [f"{name} is {value.ndim}-d {value.dtype}, not {kind.ndim}-d {kind.dtype}"]
        if not value.flags.c_contiguous:
            return [f"{name} is not C-contiguous"]
    if isinstance(kind, Record):
        if len(value) != len(kind.fields):
            return [f"{name} takes {len(kind.fields)} values, not {len(value)}"]
        names = names or getattr(value, "_fields", range(len(value)))
        fields = zip(kind.fields, value, (f"{name}.{field}" for field in names), strict=True)
        return [mismatch for field in fields for mismatch in mismatches(*field)]
    return []
