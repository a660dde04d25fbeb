"""Reading an ONNX file, and the tensors and attributes in it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mxops._base.errors import FormatError
from mxops.onnx._import.tensors import Size, Tensor
from mxops.onnx._library import library


def read_model(path: Path) -> Any:
    model, content = library().ModelProto(), path.read_bytes()
    try:
        model.ParseFromString(content)
    except (library("google.protobuf.message").DecodeError, UnicodeError) as error:
        raise FormatError(f"this is not an ONNX model: {error}") from None
    if not (model.graph.output and model.opset_import):
        raise FormatError("this is not an ONNX model: it has no outputs or no opset")
    graph = model.graph
    names = [x.domain for x in model.opset_import]
    names += [x.name for x in (*graph.input, *graph.output, *graph.initializer)]
    for node in graph.node:
        names += [node.name, node.domain, node.op_type, *node.input, *node.output]
        names += [x.name for x in node.attribute]
    for name in names:
        if isinstance(name, bytes):  # which is how protobuf gives invalid UTF-8
            raise FormatError(f"the name {name!r:.80} is damaged")
    return model


def array_of(tensor: Any, folder: Path) -> Any:
    """Give a tensor's values. Those in another file must be in the model's own folder."""
    onnx = library()
    for entry in tensor.external_data:
        if entry.key != "location":
            continue
        if "\0" in entry.value or not (folder / entry.value).resolve().is_relative_to(folder):
            raise FormatError(f"{tensor.name!r} is in {entry.value!r}, outside the model's folder")
    try:
        return onnx.numpy_helper.to_array(tensor, str(folder))
    except (ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
        raise FormatError(f"the tensor {tensor.name!r} cannot be read: {error}") from None


def attribute_of(attribute: Any, folder: Path) -> Any:
    onnx = library()
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return array_of(value, folder)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def described(name: str, kind: Any) -> Tensor:
    """Make a tensor of an ONNX type. A size without a name gets one of its own."""
    tensor, result = kind.tensor_type, Tensor(name)
    if tensor.elem_type:
        try:
            result.dtype = library().helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        except KeyError:
            raise FormatError(f"{name!r} has the unknown type {tensor.elem_type}") from None
    if tensor.HasField("shape"):
        result.dims = tuple(
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else Size(str(dim.dim_param) or f"{name}[{axis}]")
            for axis, dim in enumerate(tensor.shape.dim)
        )
    return result


def type_of(tensor: Tensor) -> Any:
    helper = library().helper
    dims = tensor.dims and [x.name if isinstance(x, Size) else x for x in tensor.dims]
    kind = 0 if tensor.dtype is None else helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_type_proto(kind, dims)
