"""The functions of MXNet's that read ONNX files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mxops import gluon, ndarray
from mxops._base.devices import HOST
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops.convert.report import Report
from mxops.onnx._import.reader import described, read_model
from mxops.onnx._import.tensors import Size
from mxops.onnx._import.walk import Walk
from mxops.symbol import Group, Symbol

Shapes = Mapping[str, Any] | None
Parameters = dict[str, Any]


def _imported(
    function: str, model_file: PathLike, input_shapes: Shapes
) -> tuple[Symbol, Parameters, list[Symbol]]:
    with blaming(function, model_file):
        walk = Walk(parse_path(model_file), input_shapes)
        walk.report.require()
        symbol = Group(walk.outputs)
        used = set(symbol.list_inputs())
        arrays = {
            name: ndarray.array(np.atleast_1d(x.array), HOST, x.dtype)
            for name, x in walk.tensors.items()
            if x.is_constant and name in used
        }
        return symbol, arrays, [x.symbol for x in walk.inputs if x.name in used]


def import_model(
    model_file: PathLike, input_shapes: Shapes = None
) -> tuple[Symbol, Parameters, Parameters]:
    """Read an ONNX file as a symbol, its parameters and its auxiliary states.

    `input_shapes`, by name, fixes dynamic sizes, which some nodes need.
    """
    symbol, arrays, _ = _imported("import_model", model_file, input_shapes)
    states = {name: arrays.pop(name) for name in symbol.list_auxiliary_states() if name in arrays}
    return symbol, arrays, states


def import_to_gluon(model_file: PathLike, ctx: Any = None, input_shapes: Shapes = None) -> Any:
    """Read an ONNX file as a `SymbolBlock` with its parameters on `ctx`."""
    symbol, arrays, inputs = _imported("import_to_gluon", model_file, input_shapes)
    block = gluon.SymbolBlock(symbol, inputs)
    for name, parameter in block.collect_params().items():
        if np.dtype(arrays[name].dtype).kind in "biu":
            parameter.grad_req = "null"
        parameter._load_init(arrays[name], ctx, cast_dtype=True, dtype_source="saved")
    return block


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """Give the names and shapes of a model's inputs and outputs. A dynamic size is 0."""

    def listed(values: Any) -> list[tuple[str, tuple[int, ...]]]:
        tensors = (described(x.name, x.type) for x in values)
        return [
            (x.name, tuple(0 if isinstance(size, Size) else size for size in x.dims or ()))
            for x in tensors
        ]

    with blaming("get_model_metadata", model_file):
        graph = read_model(parse_path(model_file)).graph
        stored = {x.name for x in graph.initializer}
        inputs = [x for x in graph.input if x.name not in stored]
        return {"input_tensor_data": listed(inputs), "output_tensor_data": listed(graph.output)}


def check_model(model_file: PathLike, input_shapes: Shapes = None) -> Report:
    """Report every node of an ONNX file that cannot be imported."""
    with blaming("check_model", model_file):
        return Walk(parse_path(model_file), input_shapes).report
