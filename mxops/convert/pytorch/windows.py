"""Convolution and pooling. ONNX has PyTorch's rules for windows, so its converters do the work."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from mxops.convert.pytorch.shapes import part
from mxops.convert.pytorch.tensors import Call, Tensor, imports, sym, without_indices
from mxops.onnx._import import tensors as onnx
from mxops.onnx._import import windows


def _ranks(*names: str) -> str:
    return " ".join(name.format(rank) for name in names for rank in (1, 2, 3))


def _rank(node: Call) -> int:
    """Count the spatial axes."""
    if "weight" in node.arguments:
        return int(node["weight"].ndim - 2)
    return next((int(letter) for letter in node.op if letter in "123"), 2)


def _batched(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Let a converter take a single sample too. It is told the number of spatial axes."""

    @functools.wraps(convert)
    def converted(node: Call, x: Tensor, *others: Any) -> Any:
        rank = _rank(node)
        if x.ndim == (3 if node.op == "col2im" else rank + 2):
            y = convert(node, rank, x, *others)
        else:
            batch = Tensor(x.dtype, (1, *x.dims), sym.expand_dims(x.symbol, axis=0))
            y = sym.squeeze(convert(node, rank, batch, *others), axis=0)
        return [y] if len(node.results) > 1 else y

    return converted


def _as_onnx(convert: Callable[..., Any], op: str, *inputs: Any, **attributes: Any) -> Any:
    tensors = (x and onnx.Tensor(op, x.dtype, x.present_shape, made=x.symbol) for x in inputs)
    return convert(onnx.Call(op, op, 0, attributes, ["result"]), *tensors)


@imports(_ranks("conv{}d", "conv_transpose{}d") + " convolution")
@_batched
def _convolution(node: Call, rank: int, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    options = {
        "strides": node.per_axis("stride", rank, 1),
        "dilations": node.per_axis("dilation", rank, 1),
        "group": node["groups"],
    }
    if node["padding"] == "same":
        options["auto_pad"] = "SAME_UPPER"
    elif node["padding"] != "valid":
        options["pads"] = node.per_axis("padding", rank, 0) * 2
    if "transpose" not in node.op and not node["transposed"]:
        return _as_onnx(windows._convolution, "Conv", x, weight, bias, **options)
    options["output_padding"] = node.per_axis("output_padding", rank, 0)
    return _as_onnx(windows._deconvolution, "ConvTranspose", x, weight, bias, **options)


@imports(_ranks("avg_pool{}d", "max_pool{}d", "max_pool{}d_with_indices"), without_indices)
@_batched
def _pooling(node: Call, rank: int, x: Tensor) -> Any:
    kernel, pads = node.per_axis("kernel_size", rank), node.per_axis("padding", rank, 0)
    options = {
        "kernel_shape": kernel,
        "strides": node.per_axis("stride", rank, kernel),
        "dilations": node.per_axis("dilation", rank, 1),
        "pads": pads * 2,
        "ceil_mode": node["ceil_mode"],
        "count_include_pad": node["count_include_pad"],
    }
    pool = functools.partial(_as_onnx, windows._pooling)
    if not node["divisor_override"]:
        return pool("MaxPool" if "max" in node.op else "AveragePool", x, **options)
    axes = zip(pads, kernel, options["strides"], strict=True)
    reach = [min(pad + s - 1, k - 1) if node["ceil_mode"] else pad for pad, k, s in axes]
    y = windows._padded(x.symbol, pads, reach)
    total = sym.Pooling(y, kernel=tuple(kernel), stride=tuple(options["strides"]), pool_type="sum")
    return total / node["divisor_override"]


def _adapted(x: Any, kind: str, rank: int, axis: int, old: int, new: int) -> Any:
    """Pool one axis to a size. Bins of a size that does not divide the old one overlap."""

    def pooled(y: Any, length: int) -> Any:
        kernel = tuple(length if axis == other else 1 for other in range(2, rank + 2))
        return sym.Pooling(y, kernel=kernel, stride=kernel, pool_type=kind)

    if old % new == 0:
        return x if old == new else pooled(x, old // new)
    bins = [(at * old // new, math.ceil((at + 1) * old / new)) for at in range(new)]
    return sym.concat(*(pooled(part(x, axis, a, b), b - a) for a, b in bins), dim=axis)


@imports(_ranks("adaptive_avg_pool{}d", "_adaptive_avg_pool{}d"))
@imports(_ranks("adaptive_max_pool{}d"), without_indices)
@_batched
def _adaptive_pooling(node: Call, rank: int, x: Tensor) -> Any:
    kind, sizes, y = (
        "max" if "max" in node.op else "avg",
        node.per_axis("output_size", rank),
        x.symbol,
    )
    if set(sizes) == {1}:
        return sym.Pooling(y, kernel=tuple(sizes), pool_type=kind, global_pool=True)
    if kind == "avg" and rank == 2:
        return sym.contrib.AdaptiveAvgPooling2D(y, output_size=tuple(sizes))
    for axis in reversed(range(2, rank + 2)):  # so that in a tie the first maximum wins
        y = _adapted(y, kind, rank, axis, x.size(axis), sizes[axis - 2])
    return y


@imports("im2col col2im")
@_batched
def _columns(node: Call, rank: int, x: Tensor) -> Any:
    names = {"kernel": "kernel_size", "stride": "stride", "dilate": "dilation", "pad": "padding"}
    names |= {"output_size": "output_size"} if node.op == "col2im" else {}
    options = {ours: tuple(node.per_axis(theirs, rank)) for ours, theirs in names.items()}
    return getattr(sym, node.op)(x.symbol, **options)


@imports("unfold", lambda node: None if node[0].ndim else "its input must have an axis")
def _unfold(node: Call, x: Tensor) -> Any:
    axis, size = x.axis(node["dimension"]), node["size"]
    taps = (part(x.symbol, axis, at, at + 1 - size or None, node["step"]) for at in range(size))
    return sym.stack(*taps, axis=x.ndim)
