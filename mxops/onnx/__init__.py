"""Models to and from ONNX. The `onnx` package is imported when a function needs it."""

from mxops.onnx._export.model import export_model as export_model
from mxops.onnx._export.model import get_operator_support as get_operator_support
from mxops.onnx._import.model import check_model as check_model
from mxops.onnx._import.model import get_model_metadata as get_model_metadata
from mxops.onnx._import.model import import_model as import_model
from mxops.onnx._import.model import import_to_gluon as import_to_gluon
