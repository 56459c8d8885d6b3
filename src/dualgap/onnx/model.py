"""`to_onnx`: a whole ONNX model, with its inputs and outputs."""

from typing import Any

import numpy as np

from dualgap import __version__
from dualgap.core.errors import InputError, import_extra
from dualgap.estimators.pipelines import unwrap
from dualgap.onnx.estimators import Outputs, labels_of, outputs_of
from dualgap.onnx.graph import Graph, Port, Value, element_type
from dualgap.onnx.scalers import scaled
from dualgap.onnx.tables import encoded, read_columns, read_matrix
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.indexed import Indexed
from dualgap.tables.transformer import TableEncoder

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8  # ONNX 1.12, so that older runtimes will do
_OUTPUTS = "label", "probabilities", "scores", "prediction"


def to_onnx(model: Any, *, dtype: Any = np.float64) -> Any:
    """Return an ONNX model with the labels, decision values and probabilities of `model`.

    Its input `"X"` is rows × features. A regressor has the output `"prediction"`. Any other model
    has `"label"`, then `"probabilities"` if it has those, and `"scores"`, its decision values.

    Parameters
    ----------
    model : estimator
        A fitted dualgap estimator whose kernel is not a callable, alone or after scikit-learn's
        scalers in a Pipeline; a fitted search, whose best model is taken; or a model of a table of
        numbers and categories, which has an input for each column in place of `"X"`.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of `"X"`. The arithmetic and the outputs are float64 either way.

    Returns
    -------
    onnx.ModelProto

    See Also
    --------
    register_onnx_converters : for pipelines with other steps.
    """
    if dtype not in (np.float32, np.float64):
        raise InputError(f"dtype must be numpy.float32 or numpy.float64. Got {dtype!r}.")
    graph = Graph("dualgap/")
    if isinstance(model, BaseTableModel):
        return _of_table_model(graph, model, dtype)
    steps, estimator = unwrap(model)
    if steps and isinstance(steps[0], TableEncoder):
        table = steps.pop(0)
        inputs, X = read_columns(graph, table.columns_, _OUTPUTS)
        X = encoded(table.encoder_, X)
    else:
        inputs = [Port(Value(graph, "X"), dtype, int(estimator.n_features_in_))]
        X = inputs[0].value.astype(float)
    for scaler in steps:
        X = scaled(scaler, X)
    return _assemble(graph, inputs, _ports(outputs_of(estimator, X), labels_of(estimator)))


def _of_table_model(graph: Graph, model: BaseTableModel, dtype: Any) -> Any:
    if isinstance(model.features, Indexed):
        inputs, X = read_matrix(graph, model.features, dtype)
    else:
        inputs, X = read_columns(graph, model.features, _OUTPUTS)
    X = encoded(model.encoder, X)
    ports: dict[str, Port] = {}
    for part in model.parts:
        estimator = part.estimator if part.target.categories else part.in_the_targets_units()
        outputs, labels = outputs_of(estimator, X), np.array(part.target.categories, object)
        prefix = f"{part.target.name}/" if len(model.parts) > 1 else ""
        ports |= {prefix + name: port for name, port in _ports(outputs, labels).items()}
    return _assemble(graph, inputs, ports)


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
    domains = sorted({node.domain for node in nodes})
    return helper.make_model(
        body,
        opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
        ir_version=_IR_VERSION,
        producer_name="dualgap",
        producer_version=__version__,
    )
