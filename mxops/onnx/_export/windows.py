"""Convolution, pooling and resizing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_ints
from mxops._base.dtypes import FLOAT32, INT64
from mxops._base.geometry import Shape
from mxops._ops.windows import Window, parse_window
from mxops.onnx._export.graph import END, Call, Value, exports


def _channels_first(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Let a converter take any layout, since ONNX has only one."""

    def moved(x: Value) -> Any:
        order = [0, x.ndim - 1, *range(1, x.ndim - 1)]
        if x.array is not None:
            return x.graph.constant(x.array.transpose(order))
        result = x.Transpose(perm=order)
        result.shape = tuple(x.shape[axis] for axis in order)
        return result

    def converter(node: Call, *inputs: Value) -> Any:
        if not str(node["layout"]).endswith("C"):
            return convert(node, *inputs)
        result = convert(node, *map(moved, inputs[:2]), *inputs[2:])
        return result.Transpose(perm=[0, *range(2, inputs[0].ndim), 1])

    return converter


def _window(node: Call, x: Value) -> Window:
    return parse_window(x.ndim - 2, node["kernel"], node["stride"], node.get("dilate"), node["pad"])


def _cropped(x: Value, window: Window) -> tuple[Value, Window]:
    """Apply negative padding, which ONNX's windows do not take."""
    shape = list(x.shape)
    for axis, pad in enumerate(window.pad, 2):
        if pad < 0:
            size = shape[axis]
            x, shape[axis] = x.part(axis, -pad, pad), size and size + 2 * pad
            x.shape = tuple(shape)
    return x, window._replace(pad=tuple(max(pad, 0) for pad in window.pad))


def _padded(x: Any, before: Sequence[int], after: Sequence[int], value: float = 0) -> Any:
    return x.Pad([0, 0, *before, 0, 0, *after], value) if any([*before, *after]) else x


def _steps(window: Window) -> dict[str, Shape]:
    return {"kernel_shape": window.kernel, "strides": window.stride}


@exports("Convolution")
@_channels_first
def _convolution(node: Call, x: Value, *weights: Value) -> Any:
    x, window = _cropped(x, _window(node, x))
    options = {"dilations": window.dilate, "group": node["num_group"], **_steps(window)}
    return x.Conv(*weights, pads=window.pad * 2, **options)


@exports("Deconvolution")
@_channels_first
def _deconvolution(node: Call, x: Value, *weights: Value) -> Any:
    window = _window(node, x)
    rank = len(window.kernel)
    pads, extra = window.pad * 2, parse_ints("adj", node["adj"], rank) or (0,) * rank
    if any(target := parse_ints("target_shape", node["target_shape"], rank)):
        axes = enumerate(zip(window.stride, window.extent, target, strict=True), 2)
        excess = [s * (x.fixed(axis) - 1) + k - t for axis, (s, k, t) in axes]
        cuts, extra = [max(e, 0) for e in excess], tuple(max(-e, 0) for e in excess)
        pads = (*(cut - cut // 2 for cut in cuts), *(cut // 2 for cut in cuts))
    options = {"dilations": window.dilate, "group": node["num_group"], **_steps(window)}
    return x.ConvTranspose(*weights, pads=pads, output_padding=extra, **options)


def _overhang(x: Value, window: Window, convention: str) -> list[int]:
    """Give how far beyond the padding the last window may reach along each axis."""
    if convention == "valid":
        return [0] * len(window.kernel)
    axes = zip(x.shape[2:], window.kernel, window.stride, window.pad, strict=True)
    if convention == "same":
        return [k - 1 for k in window.kernel]
    return [s - 1 if n is None else -(n + 2 * p - k) % s for n, k, s, p in axes]


def _clipped(window: Window, overhang: list[int], convention: str) -> dict[str, Any] | None:
    """Give the attributes of windows that are clipped to the image, unless one may miss it.

    Such a window is one that `full` keeps and `ceil_mode` drops.
    """
    ends = [p + extra for p, extra in zip(window.pad, overhang, strict=True)]
    if any(end >= k for end, k in zip(ends, window.kernel, strict=True)):
        return None
    if convention == "full":
        return {"pads": window.pad * 2, "ceil_mode": 1, **_steps(window)}
    return {"pads": (*window.pad, *ends), **_steps(window)}


def _explicit(x: Any, window: Window, overhang: list[int], value: float = 0) -> Any:
    ends = [p + extra for p, extra in zip(window.pad, overhang, strict=True)]
    return _padded(x, window.pad, ends, value)


def _average(node: Call, x: Value, window: Window, overhang: list[int]) -> Any:
    convention, with_pad = node["pooling_convention"], node["count_include_pad"] in (None, True)
    counted = node.filled([1, 1, *x.sizes[2:]], 1, x.dtype)
    if with_pad and any(window.pad):
        # Runtimes disagree on whether count_include_pad counts an overhang.
        if not any(overhang) and (attributes := _clipped(window, overhang, "valid")):
            return x.AveragePool(count_include_pad=1, **attributes)
        x, counted = _padded(x, window.pad, window.pad), _padded(counted, window.pad, window.pad, 1)
        window = window._replace(pad=(0,) * len(window.pad))
    if attributes := _clipped(window, overhang, convention):
        return x.AveragePool(count_include_pad=0, **attributes)
    total, share = (
        _explicit(y, window, overhang).AveragePool(**_steps(window)) for y in (x, counted)
    )
    return total / share.Max(0.5 / math.prod(window.kernel))  # an empty window gives 0


def _norm(node: Call, x: Value, total: Callable[[Any], Any]) -> Any:
    power = node["p_value"] if node["pool_type"] == "lp" else 1
    if power == 1:
        return total(x)
    sums = total(x.Pow(power))
    return sums.Sign() * sums.Abs().Pow(1 / power)


def _crops_overhang(node: Call) -> str | None:
    crops = min(parse_ints("pad", node["pad"]), default=0) < 0 and not node["global_pool"]
    overhangs = node["pooling_convention"] != "valid"
    return "a negative pad needs pooling_convention 'valid'" if crops and overhangs else None


@exports("Pooling", _crops_overhang)
@_channels_first
def _pooling(node: Call, x: Value) -> Any:
    kind, convention = node["pool_type"], node["pooling_convention"]
    if node["global_pool"]:
        if kind in ("max", "avg"):
            return x.GlobalMaxPool() if kind == "max" else x.GlobalAveragePool()
        return _norm(node, x, lambda y: y.ReduceSum(list(range(2, x.ndim))))
    x, window = _cropped(x, _window(node, x))
    overhang = _overhang(x, window, convention)
    if kind == "avg":
        return _average(node, x, window, overhang)
    if kind != "max":
        count, steps = math.prod(window.kernel), _steps(window)
        return _norm(node, x, lambda y: _explicit(y, window, overhang).AveragePool(**steps) * count)
    if attributes := _clipped(window, overhang, convention):
        return x.MaxPool(**attributes)
    lowest = np.nextafter(x.dtype.type(-np.inf), x.dtype.type(0))
    return _explicit(x, window, overhang, lowest).MaxPool(**_steps(window))


def _cell_means(node: Call, size: Any, count: int, dtype: Any) -> Any:
    """Give the (count, size) matrix that averages each cell of an axis."""
    cells = np.arange(count, dtype=INT64)[:, None]
    if isinstance(size, int):
        pixels = np.arange(size)
        inside = (cells * size < (pixels + 1) * count) & (pixels * count < (cells + 1) * size)
        return node.graph.constant(inside / inside.sum(1, keepdims=True), dtype)
    edges = node.positions(size) * count
    mask = (size * cells).Less(edges + count).And(edges.Less(size * (cells + 1))).astype(dtype)
    return mask / mask.ReduceSum([1])


@exports("_contrib_AdaptiveAvgPooling2D")
def _adaptive_pooling(node: Call, x: Value) -> Any:
    counts = (parse_ints("output_size", node["output_size"]) or (1,)) * 2
    if counts[:2] == (1, 1):
        return x.GlobalAveragePool()
    axes = list(zip(x.shape[2:], counts, strict=False))
    if all(size and size % count == 0 for size, count in axes):
        kernel = [(size or 0) // count for size, count in axes]
        return x.AveragePool(kernel_shape=kernel, strides=kernel)
    rows, columns = (_cell_means(node, x.size(2 + i), counts[i], x.dtype) for i in (0, 1))
    return rows.MatMul(x).MatMul(columns.Transpose(perm=[1, 0]))


def _resize(x: Value, sizes: Sequence[Any], **attributes: str) -> Any:
    return x.Resize(None, None, [*x.sizes[:2], *sizes], **attributes)


@exports("UpSampling")
def _upsampling(node: Call, x: Value, *others: Value) -> Any:
    scale = node["scale"]
    if node["sample_type"] == "bilinear":
        shape = {"kernel_shape": [2 * scale - scale % 2] * 2, "pads": [scale // 2] * 4}
        return x.ConvTranspose(*others, strides=[scale] * 2, group=others[0].fixed(0), **shape)
    repeat = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    first = x.Resize(None, np.array([1, 1, scale, scale], FLOAT32), mode="nearest", **repeat)
    sizes = [size * scale for size in x.sizes[2:]]
    rest = [_resize(other, sizes, mode="nearest", **repeat) for other in others]
    if rest and node["multi_input_mode"] == "concat":
        return first.Concat(*rest, axis=1)
    return functools.reduce(lambda total, part: total + part, rest, first)


def _resized(node: Call, size: Any, axis: str) -> Any:
    mode, scale = node["mode"], node[f"scale_{axis}"]
    odd = size - size // 2 * 2
    if mode.startswith("to_"):
        change = odd if "even" in mode else 1 - odd
        return size + change if mode.endswith("up") else size - change
    if scale is None:
        return node[axis]
    if mode == "odd_scale":
        return ((size - odd).astype(FLOAT32) * scale).astype(INT64) + odd
    return (size.astype(FLOAT32) * scale).astype(INT64)


@exports("_contrib_BilinearResize2D")
def _bilinear_resize(node: Call, x: Value, like: Value | None = None) -> Any:
    sizes = list[Any](node.shapes[0][2:])
    for i, axis in enumerate(("height", "width")):
        if sizes[i] is None:
            source = node.graph.vector([x.size(2 + i)])
            sizes[i] = like.size(2 + i) if like else _resized(node, source, axis)
    rule = "align_corners" if node["align_corners"] else "pytorch_half_pixel"
    return _resize(x, sizes, mode="linear", coordinate_transformation_mode=rule)


@exports("BilinearSampler")
def _sampler(node: Call, x: Value, grid: Value) -> Any:
    return x.GridSample(grid.Transpose(perm=[0, 2, 3, 1]), align_corners=1)


@exports("Crop")
def _crop(node: Call, x: Value, like: Value | None = None) -> Any:
    sizes = like.sizes[2:] if like else node["h_w"]
    starts = node["offset"]
    if node["center_crop"]:
        starts = [(whole - size) // 2 for whole, size in zip(x.sizes[2:], sizes, strict=True)]
    return x.Slice(starts, [END, END], [2, 3]).Slice([0, 0], sizes, [2, 3])
