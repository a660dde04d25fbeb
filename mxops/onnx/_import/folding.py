"""Doing at import the arithmetic on constants and shapes that exporters leave in a graph."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops.onnx._import.tensors import Call, Size, Tensor
from mxops.onnx._library import library

# What is folded besides the operators that have converters. None is random, and none loops.
ONLY_FOLDED = ("Constant", "Range", "Mod", "CumSum", "NonZero", "ScatterND", "DequantizeLinear")


def evaluated(proto: Any, opset: int, inputs: Sequence[Tensor | None]) -> list[Any]:
    """Run a node on constants."""
    feeds = {key: x.array for key, x in zip(proto.input, inputs, strict=True) if x}
    helper = library().helper
    sources, results = (
        [helper.make_empty_tensor_value_info(name) for name in names if name]
        for names in (feeds, proto.output)
    )
    graph = helper.make_graph([proto], "folded", sources, results)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluator = library("onnx.reference").ReferenceEvaluator(graph, opsets={"": opset})
            return list(evaluator.run(None, feeds))
    except Exception as error:  # which may be of any class
        raise UnsupportedError(f"its constants cannot be computed: {error}") from None


def shape_of(node: Call, x: Tensor) -> Any:
    sizes = [
        dataclasses.replace(size, source=(x.symbol, axis)) if isinstance(size, Size) else size
        for axis, size in enumerate(x.shape)
    ]
    return np.array(sizes[node["start"] : node["end"]], object)


def _combined(node: Call, left: Any, right: Any) -> Any:
    if not (isinstance(left, Size) or isinstance(right, Size)):
        return _ARITHMETIC[node.op](left, right)
    size, other = (left, right) if isinstance(left, Size) else (right, left)
    if node.op == "Mul" and not isinstance(other, Size) and other == int(other) > 0:
        return dataclasses.replace(size, factor=size.factor * int(other))
    return Size(f"{node.op}({left}, {right})"[:80] + f"#{hash((left, right))}")


def _arithmetic(node: Call, x: Tensor, y: Tensor) -> Any:
    def combine(left: Any, right: Any) -> Any:
        result = _combined(node, left, right)
        return result if isinstance(result, Size) else np.array(result).astype(x.dtype).item()

    return np.frompyfunc(combine, 2, 1)(x.array, y.array)


def _rounded(node: Call, x: Tensor) -> Any:
    def round_one(size: Any) -> Any:
        if isinstance(size, Size):
            return size if size.source else Size(f"{node.op}({size})")
        if node.op == "Cast":
            return (
                np.array(size).astype(library().helper.tensor_dtype_to_np_dtype(node["to"])).item()
            )
        return float(np.floor(size) if node.op == "Floor" else np.ceil(size))

    return np.frompyfunc(round_one, 1, 1)(x.array)


def _slice(node: Call, x: Tensor, *bounds: Tensor | None) -> Any:
    starts, ends, axes, steps = [*bounds, None, None, None, None][:4]
    index = [slice(None)] * x.ndim
    first, last = node.listed("starts", starts) or [], node.listed("ends", ends) or []
    for i, axis in enumerate(node.listed("axes", axes) or range(len(first))):
        index[axis] = slice(first[i], last[i], steps.numbers()[i] if steps else 1)
    return x.array[tuple(index)]


def _axes(node: Call, axes: Tensor | None) -> tuple[int, ...] | None:
    return tuple(node.listed("axes", axes) or ()) or None


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
}
# The operators that may take arrays with `Size`s in them.
ON_SIZES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(("Cast", "Floor", "Ceil"), _rounded),
    "Identity": lambda node, x: x.array,
    "Slice": _slice,
    "Gather": lambda node, x, places: x.array.take(places.constant(), node["axis"]),
    "Concat": lambda node, *parts: np.concatenate([x.array for x in parts], node["axis"]),
    "Reshape": lambda node, x, shape: x.array.reshape(shape.numbers()),
    "Squeeze": lambda node, x, axes=None: x.array.squeeze(_axes(node, axes)),
    "Unsqueeze": lambda node, x, axes=None: np.expand_dims(x.array, _axes(node, axes) or ()),
}
