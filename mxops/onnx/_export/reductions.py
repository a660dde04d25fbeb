"""Reductions, and choosing elements by value."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_axes
from mxops._base.dtypes import INT64
from mxops.onnx._export.graph import Call, Value, exports, without

_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "max": "Max", "min": "Min", "prod": "Prod"}


def _reduced(node: Call, x: Value, kind: str) -> Any:
    is_numpy, keep = node.op.startswith("_npi"), int(bool(node["keepdims"]))
    axes = list(parse_axes("axis", node["axis"], x.ndim))
    if node["axis"] is None or not (axes or is_numpy):
        axes = list(range(x.ndim))
    elif node.get("exclude"):
        axes = [axis for axis in range(x.ndim) if axis not in axes]
    y = x.astype(node.dtypes[0])
    if not axes:
        return y.Abs() if kind in ("L1", "L2") else y
    if kind == "Sum":
        y = y.ReduceSum(axes, keepdims=keep)
    else:
        y = node.graph.add(f"Reduce{kind}", y, axes=axes, keepdims=keep)
    return y.Reshape([1]) if node.shapes[0] == (1,) and len(axes) == x.ndim else y


@exports(" ".join(f"{name} _npi_{name}" for name in _REDUCTIONS), without("initial", "where"))
def _reduction(node: Call, x: Value) -> Any:
    return _reduced(node, x, _REDUCTIONS[node.op.removeprefix("_npi_")])


@exports("norm")
def _norm(node: Call, x: Value) -> Any:
    return _reduced(node, x, f"L{node['ord']}")


@exports("argmax argmin argmax_channel _npi_argmax _npi_argmin")
def _position_of_extreme(node: Call, x: Value) -> Any:
    axis, keep = node.get("axis", 1), int(bool(node.get("keepdims")))
    op = "ArgMin" if "min" in node.op else "ArgMax"
    if axis is None or x.ndim == 1:
        return node.graph.add(op, x.Reshape([-1]), axis=0).Reshape(list(node.shapes[0]))
    return node.graph.add(op, x, axis=axis, keepdims=keep)


def _unsorted(node: Call) -> str | None:
    if node.get("ret_typ") == "mask":
        return "ret_typ 'mask' cannot be exported"
    return "axis=None cannot be exported" if node["axis"] is None else None


@exports("topk sort argsort", _unsorted)
def _top(node: Call, x: Value) -> Any:
    axis, count = node["axis"], node.get("k", 0)
    count = count if count > 0 else x.size(axis)
    values, indices = x.TopK([count], axis=axis, largest=int(not node["is_ascend"]), outputs=2)
    indices.dtype = INT64
    kind = node.get("ret_typ", "value" if node.op == "sort" else "indices")
    return {"value": values, "indices": indices, "both": [values, indices]}[kind]


@exports("_np_cumsum")
def _cumsum(node: Call, x: Value) -> Any:
    y = x.Reshape([-1]) if node["axis"] is None else x
    return y.astype(node.dtypes[0]).CumSum(node.graph.constant(node["axis"] or 0, INT64))
