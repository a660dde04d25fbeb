"""Models to and from ONNX. The `onnx` package is imported when a function needs it."""

from mxops.onnx._export.model import export_model as export_model
from mxops.onnx._export.model import get_operator_support as get_operator_support
