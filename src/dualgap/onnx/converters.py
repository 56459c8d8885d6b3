"""Our estimators as the last step of a pipeline that skl2onnx converts."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier, is_regressor

import dualgap
from dualgap.core.errors import InputError, import_extra
from dualgap.estimators.base import Estimator
from dualgap.onnx.estimators import labels_of, outputs_of
from dualgap.onnx.graph import Graph, Value, element_type, join_columns

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False],
    "raw_scores": [False, True],
}
_LEAST_OPSET = 13


def register_onnx_converters() -> None:
    """Teach skl2onnx every dualgap estimator, so that any pipeline it knows can end in one.

    The outputs follow skl2onnx's conventions. A classifier has its label and its probabilities, or
    its decision values if it has none or the option `raw_scores` is set.
    """
    skl2onnx = import_extra("skl2onnx", "onnx")
    for kind in (getattr(dualgap, name) for name in dualgap.__all__):
        if isinstance(kind, type) and issubclass(kind, Estimator):
            options = _CLASSIFIER_OPTIONS if issubclass(kind, ClassifierMixin) else None
            alias = f"Dualgap{kind.__name__}"
            skl2onnx.update_registered_converter(kind, alias, _shapes, _convert, options=options)


def _labels(estimator: Any) -> np.ndarray:
    labels = labels_of(estimator)
    return labels if labels.dtype == object else labels.astype(np.int64)


def _shapes(operator: Any) -> None:
    from skl2onnx.common import data_types as types

    estimator, given = operator.raw_operator, operator.inputs[0].type
    rows = operator.inputs[0].get_first_dimension()
    real = type(given) if isinstance(given, types.DoubleTensorType) else types.FloatTensorType
    # A classifier's width depends on options, which skl2onnx gives only to the converter.
    operator.outputs[-1].type = real([rows, None if is_classifier(estimator) else 1])
    if not is_regressor(estimator):
        is_text = _labels(estimator).dtype == object
        label = types.StringTensorType if is_text else types.Int64TensorType
        operator.outputs[0].type = label([rows] if is_classifier(estimator) else [rows, 1])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.common.data_types import guess_numpy_type

    if container.target_opset < _LEAST_OPSET:
        raise InputError(f"dualgap's converters need a target_opset of {_LEAST_OPSET} or more.")
    estimator, graph = operator.raw_operator, Graph(scope.get_unique_variable_name("dualgap") + "_")
    X = join_columns([Value(graph, each.onnx_name).astype(float) for each in operator.inputs])
    scores, width, winners, probabilities = outputs_of(estimator, X)
    results = []
    if winners is not None:
        label = graph.apply("Gather", _labels(estimator), winners)
        results.append(label if is_classifier(estimator) else label.apply("Unsqueeze", [1]))
    if is_classifier(estimator):
        is_raw = container.get_options(estimator, {"raw_scores": False})["raw_scores"]
        if probabilities is not None and not is_raw:
            scores = probabilities
        elif width == 1:
            scores = join_columns([scores * -1.0, scores])
    results.append(scores.astype(guess_numpy_type(operator.outputs[-1].type)))

    for name, array in graph.constants.items():
        container.add_initializer(name, element_type(array.dtype), array.shape, array.ravel())
    for node in graph.nodes:
        container.add_node(
            node.operator, node.inputs, node.output, name=node.output, **node.attributes
        )
    for result, output in zip(results, operator.outputs, strict=True):
        container.add_node("Identity", result.name, output.onnx_name, name=f"{result.name}_out")
