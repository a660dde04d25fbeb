"""Convolution and pooling. What MXNet's attributes cannot say is done by padding and slicing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops._ops.windows import Window, parse_window
from mxops.onnx._import.shapes import padded
from mxops.onnx._import.tensors import Call, Tensor, imports, sym

Sides = tuple[list[int], list[int]]  # before and after each spatial axis


def _window(node: Call, kernel: Sequence[int]) -> Window:
    if not 1 <= len(kernel) <= 3:
        raise UnsupportedError(f"it must have 1 to 3 spatial axes, not {len(kernel)}")
    return parse_window(len(kernel), kernel, node["strides"], node["dilations"], ())


def _shared_out(totals: Sequence[int], more_after: bool) -> Sides:
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (less, more) if more_after else (more, less)


def _given_pads(node: Call, rank: int) -> Sides:
    pads = node["pads"] or [0] * 2 * rank
    return pads[:rank], pads[rank:]


def _is_same(node: Call) -> bool:
    return node["auto_pad"] in ("SAME_UPPER", "SAME_LOWER")


def _pads(node: Call, x: Tensor, window: Window) -> Sides:
    if not _is_same(node):
        return _given_pads(node, len(window.kernel))
    axes = enumerate(zip(window.extent, window.stride, strict=True), 2)
    totals = [max(k - ((x.fixed(i) - 1) % s if s > 1 < k else 0) - 1, 0) for i, (k, s) in axes]
    return _shared_out(totals, node["auto_pad"] == "SAME_UPPER")


def _padded(x: Any, before: Sequence[int], after: Sequence[int], value: float = 0) -> Any:
    return padded(x, [0, 0, *before], [0, 0, *after], value=value)


def _filter_options(node: Call, weight: Tensor) -> tuple[Window, dict[str, Any]]:
    window = _window(node, list(map(weight.fixed, range(2, weight.ndim))))
    steps = {"kernel": window.kernel, "stride": window.stride, "dilate": window.dilate}
    return window, {**steps, "num_group": node["group"]}


@imports("Conv")
def _convolution(node: Call, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    window, options = _filter_options(node, weight)
    before, after = _pads(node, x, window)
    shared = np.minimum(before, after)
    data = _padded(x.symbol, (before - shared).tolist(), (after - shared).tolist())
    arrays = [y.symbol for y in (weight, bias) if y]
    options |= {"pad": tuple(shared), "num_filter": weight.fixed(0), "no_bias": not bias}
    return sym.Convolution(data, *arrays, **options)


def _trimmed_by(node: Call, x: Tensor, window: Window, extra: Sequence[int]) -> Sides:
    """Give what a transposed convolution cuts from its full result."""
    rank = len(extra)
    totals = [k + e - s for k, e, s in zip(window.extent, extra, window.stride, strict=True)]
    if target := node["output_shape"]:
        axes = enumerate(zip(totals, window.stride, target[-rank:], strict=True), 2)
        totals = [total + s * x.fixed(axis) - size for axis, (total, s, size) in axes]
    elif not _is_same(node):
        return _given_pads(node, rank)
    elif min(totals) < 0:
        raise UnsupportedError("runtimes disagree on auto_pad with a stride above the kernel")
    before, after = _shared_out([max(x, 0) for x in totals], node["auto_pad"] == "SAME_UPPER")
    return before, [end + min(total, 0) for end, total in zip(after, totals, strict=True)]


@imports("ConvTranspose")
def _deconvolution(node: Call, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    window, options = _filter_options(node, weight)
    extra = node["output_padding"] or [0] * len(window.kernel)
    before, after = _trimmed_by(node, x, window, extra)
    options["num_filter"] = weight.fixed(1) * node["group"]
    growth = np.subtract(extra, after)  # at the end of the full result
    adj = growth + before
    if (adj >= 0).all() and (adj < window.stride).all():
        arrays = [y.symbol for y in (x, weight, bias) if y]
        options |= {"pad": tuple(before), "adj": tuple(adj), "no_bias": not bias}
        return sym.Deconvolution(*arrays, **options)
    y = sym.Deconvolution(x.symbol, weight.symbol, **options)
    y = _padded(y, [-cut for cut in before], growth.tolist())
    return sym.broadcast_add(y, bias.symbol.reshape((-1,) + (1,) * len(extra))) if bias else y


def _pooled(x: Any, window: Window, kind: str) -> Any:
    """Take the max or sum of each whole window. Both can be done an axis at a time."""
    if max(window.dilate) == 1:
        return sym.Pooling(x, kernel=window.kernel, stride=window.stride, pool_type=kind)
    join: Callable[[Any, Any], Any] = sym.maximum if kind == "max" else sym.elemwise_add
    axes = zip(window.extent, window.stride, window.dilate, strict=True)
    for axis, (extent, stride, dilate) in enumerate(axes, 2):
        lead = (None,) * axis
        taps = [
            sym.slice(x, (*lead, tap), (*lead, tap + 1 - extent or None), (*lead, stride))
            for tap in range(0, extent, dilate)
        ]
        x = functools.reduce(join, taps)
    return x


def _unpoolable(node: Call) -> str | None:
    if any(node.outputs[1:]):
        return "the indices of the maxima cannot be imported"
    if node["ceil_mode"] and node["auto_pad"] == "VALID":
        return "runtimes disagree on ceil_mode with auto_pad VALID"
    dilated = max(node["dilations"] or [1]) > 1
    if dilated and _is_same(node):
        return "runtimes disagree on auto_pad with dilations"
    if dilated and node["ceil_mode"] and node["count_include_pad"]:
        return "runtimes disagree on ceil_mode with count_include_pad and dilations"
    return None


@imports("MaxPool AveragePool LpPool", _unpoolable)
def _pooling(node: Call, x: Tensor) -> Any:
    if np.dtype(x.dtype).kind in "iu":
        wide = Tensor(x.name, np.dtype(np.float32), x.dims, made=x.symbol.astype(np.float32))
        return _pooling(node, wide).astype(x.dtype)
    window = _window(node, node["kernel_shape"])
    before, after = _pads(node, x, window)
    full = [end + s - 1 for end, s in zip(after, window.stride, strict=True)]
    reach = after
    if node["ceil_mode"] and not _is_same(node):  # which drops a window that starts after the image
        if any(end >= k for end, k in zip(after, window.extent, strict=True)):
            raise UnsupportedError("with ceil_mode, pads must be smaller than the kernel")
        reach = [min(end, k - 1) for end, k in zip(full, window.extent, strict=True)]
    if node.op == "LpPool":
        powers = _padded(sym.abs(x.symbol) ** node["p"], before, reach)
        return _pooled(powers, window, "sum") ** (1 / node["p"])
    kind, with_pad = "max" if node.op == "MaxPool" else "avg", bool(node["count_include_pad"])
    sizes = zip(x.shape[2:], before, window.kernel, strict=True)
    fits = all(not isinstance(n, int) or n + 2 * p >= k for n, p, k in sizes)
    if max(window.dilate) == 1 and before == after and reach in (after, full) and fits:
        options = {"kernel": window.kernel, "stride": window.stride, "pad": tuple(before)}
        options |= {"count_include_pad": with_pad} if kind == "avg" else {}  # type: ignore[dict-item]
        convention = "valid" if reach == after else "full"
        return sym.Pooling(x.symbol, pool_type=kind, pooling_convention=convention, **options)
    if kind == "max":
        return _pooled(_padded(x.symbol, before, reach, -math.inf), window, "max")
    ones = _padded(sym.ones_like(sym.slice(x.symbol, (0, 0), (1, 1))), before, after, with_pad)
    counted = _padded(ones, [0] * len(after), np.subtract(reach, after).tolist())
    total = _pooled(_padded(x.symbol, before, reach), window, "sum")
    return sym.broadcast_div(total, sym.maximum(_pooled(counted, window, "sum"), 1))


@imports("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def _global_pooling(node: Call, x: Tensor) -> Any:
    if node.op == "GlobalLpPool":
        powers = sym.abs(x.symbol) ** node["p"]
        return sym.sum(powers, axis=tuple(range(2, x.ndim)), keepdims=True) ** (1 / node["p"])
    kernel, kind = _window(node, (1,) * (x.ndim - 2)).kernel, "max" if "Max" in node.op else "avg"
    return sym.Pooling(x.symbol, kernel=kernel, pool_type=kind, global_pool=True)


@imports("Col2Im")
def _col2im(node: Call, x: Tensor, image: Tensor, block: Tensor) -> Any:
    window = _window(node, block.numbers())
    before, after = _given_pads(node, len(window.kernel))
    canvas = tuple(map(sum, zip(image.numbers(), before, after, strict=True)))
    y = sym.col2im(x.symbol, canvas, window.kernel, window.stride, window.dilate)
    return _padded(y, [-pad for pad in before], [-pad for pad in after])
