"""`to_onnx`: a whole ONNX model, with its inputs and outputs."""

from typing import Any, NamedTuple

import numpy as np

from dualgap import __version__
from dualgap.core.errors import InputError, import_extra
from dualgap.estimators.pipelines import unwrap
from dualgap.onnx.estimators import Outputs, labels_of, outputs_of
from dualgap.onnx.graph import Graph, Value, element_type
from dualgap.onnx.scalers import scaled

_OPSET, _IR_VERSION = 17, 8  # those of ONNX 1.12, so that older runtimes will do


class Port(NamedTuple):
    """An input or output, of shape (rows,) or, with a `width`, (rows, width)."""

    value: Value
    dtype: Any
    width: int | None = None


def to_onnx(model: Any, *, dtype: Any = np.float64) -> Any:
    """Return an ONNX model with the labels, decision values and probabilities of `model`.

    Its input `"X"` is rows × features. A regressor has the output `"prediction"`. Any other model
    has `"label"`, then `"probabilities"` if it has those, and `"scores"`, its decision values.

    Parameters
    ----------
    model : estimator
        A fitted dualgap estimator whose kernel is not a callable, alone or after scikit-learn's
        scalers in a Pipeline; or a fitted search, whose best model is taken.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the input. The arithmetic and the outputs are float64 either way.

    Returns
    -------
    onnx.ModelProto

    See Also
    --------
    register_onnx_converters : for pipelines with other steps.
    """
    if dtype not in (np.float32, np.float64):
        raise InputError(f"dtype must be numpy.float32 or numpy.float64. Got {dtype!r}.")
    graph, (scalers, estimator) = Graph("dualgap_"), unwrap(model)
    inputs = [Port(Value(graph, "X"), dtype, int(estimator.n_features_in_))]
    X = inputs[0].value.astype(float)
    for scaler in scalers:
        X = scaled(scaler, X)
    return _assemble(graph, inputs, _ports(outputs_of(estimator, X), labels_of(estimator)))


def _ports(outputs: Outputs, labels: np.ndarray) -> dict[str, Port]:
    scores, width, winners, probabilities = outputs
    decisions = Port(scores.take(0), float) if width == 1 else Port(scores, float, width)
    if winners is None:
        return {"prediction": decisions}
    ports = {"label": Port(scores.graph.apply("Gather", labels, winners), labels.dtype)}
    if probabilities is not None:
        ports["probabilities"] = Port(probabilities, float, len(labels))
    return ports | {"scores": decisions}


def _assemble(graph: Graph, inputs: list[Port], outputs: dict[str, Port]) -> Any:
    onnx = import_extra("onnx", "onnx")
    helper = onnx.helper

    def declare(name: str, port: Port) -> Any:
        shape = ["rows"] if port.width is None else ["rows", port.width]
        return helper.make_tensor_value_info(name, element_type(port.dtype), shape)

    nodes = [
        helper.make_node(n.operator, n.inputs, [n.output], **n.attributes) for n in graph.nodes
    ]
    nodes += [helper.make_node("Identity", [p.value.name], [name]) for name, p in outputs.items()]
    body = helper.make_graph(
        nodes,
        "dualgap",
        [declare(port.value.name, port) for port in inputs],
        [declare(name, port) for name, port in outputs.items()],
        [onnx.numpy_helper.from_array(array, name) for name, array in graph.constants.items()],
    )
    return helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="dualgap",
        producer_version=__version__,
    )
