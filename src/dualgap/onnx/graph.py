"""A graph of ONNX's standard operators, written with Python's arithmetic."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Rows, as_dense
from dualgap.core.errors import InputError, import_extra

_MOST_BYTES = 2**31 - 2**24  # protobuf's limit on a message, less room for the nodes


class Node(NamedTuple):
    """One operator, with the names of its inputs and of its one output."""

    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Nodes in the order in which they can run, and constants. Their names begin with `prefix`."""

    prefix: str
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    size: int = 0  # bytes of constants

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> "Value":
        """Add a node. An input that is not a `Value` becomes a constant."""
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in inputs]
        self.nodes.append(Node(operator, names, f"{self.prefix}{len(self.nodes)}", attributes))
        return Value(self, self.nodes[-1].output)

    def dense(self, rows: Rows) -> np.ndarray:
        """Return `rows` as a float64 array, unless the graph would have no room for it."""
        self._check_room(8 * rows.shape[0] * rows.shape[1])
        return as_dense(rows).astype(np.float64, copy=False)

    def _constant(self, values: Any) -> str:
        name, array = f"{self.prefix}constant{len(self.constants)}", np.asarray(values)
        self._check_room(array.nbytes)
        self.constants[name] = array.astype(np.int64) if array.dtype.kind in "iu" else array
        self.size += array.nbytes
        return name

    def _check_room(self, size: int) -> None:
        if self.size + size > _MOST_BYTES:
            raise InputError(
                f"As dense arrays this model takes {(self.size + size) / 2**30:,.1f} GB or more, "
                "and an ONNX model holds 2 GB. Use fewer features, or compress it."
            )


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Numbers that meet it in arithmetic must be floats."""

    graph: Graph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        """Return `operator` of this value and `others`."""
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.graph.apply("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.apply("MatMul", other)

    def __gt__(self, other: Any) -> "Value":
        return self.apply("Greater", other)

    def __ge__(self, other: Any) -> "Value":
        return self.apply("GreaterOrEqual", other)

    def astype(self, dtype: Any) -> "Value":
        """Return this value in a NumPy `dtype`."""
        return self.apply("Cast", to=element_type(dtype))

    def where(self, chosen: Any, otherwise: Any) -> "Value":
        """Return `chosen` where this mask is true, and elsewhere `otherwise`."""
        return self.apply("Where", chosen, otherwise)

    def take(self, indices: Any, axis: int = 1) -> "Value":
        """Return the entries at `indices` along `axis`, as NumPy's `take` does."""
        return self.apply("Gather", indices, axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Value":
        """Return the sums along `axis`."""
        return self.apply("ReduceSum", [axis], keepdims=int(keepdims))

    def argmax(self) -> "Value":
        """Return the first place of each row's largest entry."""
        return self.apply("ArgMax", axis=1, keepdims=0)


class Port(NamedTuple):
    """An input or output, of shape (rows,) or, with a `width`, (rows, width)."""

    value: Value
    dtype: Any
    width: int | None = None


def join_columns(values: list[Value]) -> Value:
    """Return matrices side by side."""
    return values[0].apply("Concat", *values[1:], axis=1)


def element_type(dtype: Any) -> int:
    """Return ONNX's number for a NumPy `dtype`."""
    return import_extra("onnx", "onnx").helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
