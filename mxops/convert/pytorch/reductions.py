"""Reductions, softmax and products of matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops.convert.pytorch.elementwise import combined
from mxops.convert.pytorch.shapes import expanded, reshaped
from mxops.convert.pytorch.tensors import Call, Tensor, imports, sym


def _over(node: Call, x: Tensor) -> dict[str, Any]:
    """Give MXNet's options for a reduction's axes."""
    given = [] if node["dim"] is None else np.ravel(node["dim"]).tolist()
    axes = tuple(map(x.axis, given or range(max(x.ndim, 1))))
    return {"axis": axes, "keepdims": bool(node["keepdim"])}


def centred(x: Any, axes: tuple[int, ...]) -> Any:
    return sym.broadcast_sub(x, sym.mean(x, axis=axes, keepdims=True))


@imports("sum mean prod amax amin")
def _reduction(node: Call, x: Tensor) -> Any:
    reduce = getattr(sym, node.op.removeprefix("a"))
    return reduce(x.astype(node.result.dtype), **_over(node, x))


@imports("argmax argmin")
def _place_of_extreme(node: Call, x: Tensor) -> Any:
    find = getattr(sym, "argmax" if "max" in node.op else "argmin")
    if node["dim"] is not None:
        place = find(x.symbol, axis=x.axis(node["dim"]), keepdims=node["keepdim"])
    else:
        place = reshaped(node, find(x.symbol.reshape((-1,)), axis=0), (), node.result.dims)
    return place.astype(np.int64)


@imports("max min")
def _extreme(node: Call, x: Tensor, other: Tensor | None = None) -> Any:
    if other:
        return combined(f"{node.op}imum", x, other, node.result.dtype)
    if node["dim"] is None:
        return _reduction(node, x)
    place = _place_of_extreme(node, x)  # to which alone the gradient goes, even in a tie
    return [sym.pick(x.symbol, place, axis=x.axis(node["dim"]), keepdims=node["keepdim"]), place]


@imports("var std")
def _spread(node: Call, x: Tensor) -> Any:
    over = _over(node, x)
    variance = sym.mean(sym.square(centred(x.symbol, over["axis"])), **over)
    given = (node["unbiased"], node["correction"], 1)
    if correction := next(value for value in given if value is not None):
        count = math.prod(map(x.size, over["axis"])) if x.ndim else 1
        variance = variance * count / max(count - correction, 0)
    return sym.sqrt(variance) if node.op == "std" else variance


def _unusual_norm(node: Call) -> str | None:
    return "the order must be 1, 2 or inf" if node[1] not in (None, 1, 2, math.inf) else None


@imports("linalg_vector_norm norm", _unusual_norm)
def _norm(node: Call, x: Tensor) -> Any:
    data = x.astype(node.result.dtype)
    if node[1] in (None, 2):
        return sym.norm(data, **_over(node, x))
    return (sym.sum if node[1] == 1 else sym.max)(sym.abs(data), **_over(node, x))


@imports("cumsum")
def _cumsum(node: Call, x: Tensor) -> Any:
    return sym.cumsum(x.astype(node.result.dtype), axis=x.axis(node["dim"]))


@imports("softmax _softmax log_softmax _log_softmax")
def _softmax(node: Call, x: Tensor) -> Any:
    return getattr(sym, node.op.lstrip("_"))(x.astype(node.result.dtype), axis=x.axis(node["dim"]))


@imports("matmul mm bmm mv dot")
def _matmul(node: Call, a: Tensor, b: Tensor) -> Any:
    if b.ndim <= 2:
        return sym.dot(a.symbol, b.symbol)
    if a.ndim == 1:
        return sym.dot(sym.swapaxes(b.symbol, b.ndim - 2, b.ndim - 1), a.symbol)
    stacks = (expanded(node, x.symbol, x.dims, node.result.dims[:-2] + x.dims[-2:]) for x in (a, b))
    return sym.linalg.gemm2(*stacks)


@imports("addmm baddbmm")
def _add_matmul(node: Call, x: Tensor, a: Tensor, b: Tensor) -> Any:
    product = _matmul(node, a, b) * node["alpha"]
    return sym.broadcast_add(product, x.symbol * node["beta"]) if node["beta"] else product
