"""Fitted models as ONNX graphs that compute what `predict` does, in float64."""

from dualgap.onnx.converters import register_onnx_converters
from dualgap.onnx.model import to_onnx

__all__ = ["register_onnx_converters", "to_onnx"]
