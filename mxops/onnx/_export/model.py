"""`export_model`, with MXNet's arguments."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from mxops import ndarray
from mxops._base.attributes import parse_shape
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops._frontend.files import PathLike, blaming, parse_path
from mxops._graph.nodes import ordered
from mxops._graph.schema import is_known
from mxops._io.atomic import replacing
from mxops.convert.registry import registered
from mxops.convert.symbols import check_symbol
from mxops.onnx._export import walk, writer
from mxops.onnx._export.graph import OPSET, Sizes
from mxops.onnx._library import library
from mxops.symbol import Symbol, load_json


def _symbol(sym: Any) -> Symbol:
    if isinstance(sym, Symbol):
        return sym
    if not isinstance(sym, (str, os.PathLike)):
        raise ArgumentTypeError(f"sym must be a Symbol or a path, got {type(sym).__name__}")
    with blaming("export_model", sym):
        text = parse_path(sym).read_bytes()
        check_symbol(text, walk.converter_for).require()
    return load_json(text.decode("utf-8-sig"))


def _parameters(params: Any) -> dict[str, Any]:
    if isinstance(params, (str, os.PathLike)):
        params = ndarray.load(params)
    groups = params if isinstance(params, (list, tuple)) else [params]
    if not all(isinstance(group, Mapping) for group in groups):
        raise ArgumentTypeError("params must be a dict of arrays, a list of such dicts, or a path")
    return {
        key[4:] if key[:4] in ("arg:", "aux:") else key: x.asnumpy()
        if hasattr(x, "asnumpy")
        else np.asarray(x)
        for group in groups
        for key, x in group.items()
    }


def _per_input(role: str, given: Any, names: list[str]) -> dict[str, Any]:
    if isinstance(given, Mapping) and given.keys() == set(names):
        return {name: given[name] for name in names}
    if isinstance(given, (list, tuple)) and len(given) == len(names):
        return dict(zip(names, given, strict=True))
    listed = f"({', '.join(names):.300})"
    raise ArgumentError(f"{role} needs one entry for each of the inputs {listed}, got {given!r}")


def _dynamic_sizes(name: str, sizes: Any, example: tuple[int, ...]) -> Sizes:
    if isinstance(sizes, (list, tuple)) and len(sizes) == len(example):
        pairs = list(zip(sizes, example, strict=True))
        if all(size in (None, -1, known) for size, known in pairs):
            return tuple(known if size == known else None for size, known in pairs)
    raise ArgumentError(f"the dynamic shape of {name}, {sizes!r}, does not fit its shape {example}")


def export_model(
    sym: Symbol | PathLike,
    params: Any,
    in_shapes: Any = None,
    in_types: Any = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Any = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Any = None,
) -> PathLike:
    """Write a symbol and its parameters, or their files, as an ONNX model. Give its path.

    `in_shapes` has a shape for each input, in a list or by name. With `dynamic`, a None in
    `dynamic_input_shapes` leaves that size open; without those, all sizes are open.
    `input_type` and `input_shape` are older spellings.
    """
    with blaming("export_model"):
        onnx, path = library(), parse_path(onnx_file_path)
        heads, parameters = walk.without_labels(_symbol(sym)._heads), _parameters(params)
        variables = dict.fromkeys(node.name for node in ordered(heads) if node.op is None)
        names = [name for name in variables if name not in parameters]
        shapes = _per_input("in_shapes", in_shapes if input_shape is None else input_shape, names)
        types = in_types if input_type is None else input_type
        types = types if isinstance(types, (list, tuple, Mapping)) else [types] * len(names)
        inputs = {
            name: (parse_shape(f"the shape of {name}", shapes[name]), parse_dtype(dtype))
            for name, dtype in _per_input("in_types", types, names).items()
        }
        if dynamic_input_shapes is None:
            dynamic_input_shapes = [(None,) * len(shape) for shape, _ in inputs.values()]
        opened = _per_input("dynamic_input_shapes", dynamic_input_shapes, names) if dynamic else {}
        varying = {name: _dynamic_sizes(name, x, inputs[name][0]) for name, x in opened.items()}
        model = writer.model_of(*walk.convert(heads, parameters, inputs, varying), path.stem or "_")
        try:
            inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except onnx.shape_inference.InferenceError as error:
            raise UnsupportedError(f"ONNX cannot express this graph: {error}") from None
    if verbose:
        logging.info("Exported %d nodes to %s", len(model.graph.node), path)
    with blaming("export_model", path), replacing(path) as file:
        file.write((inferred if run_shape_inference else model).SerializeToString())
    return onnx_file_path


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """Name the operators that can be exported."""
    if opset_version not in (None, OPSET):
        raise UnsupportedError(f"models are written in opset {OPSET}, not {opset_version!r}")
    return list(filter(is_known, registered("mxnet")))
