"""Reshaping, slicing, joining and padding."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from mxops._base.errors import UnsupportedError
from mxops.onnx._import.tensors import FIX_SIZES, Call, Size, Tensor, imports, sym

_FAR = 2**31 - 1  # exporters write this, or more, for the end of an axis


def _inferred_size(name: str, source: Sequence[Any], others: Sequence[Any]) -> Any:
    """Give the size that -1 stands for, which is fixed if the dynamic ones cancel."""
    left, divisor = list(source), 1
    for size in others:
        if isinstance(size, int):
            divisor *= size
        elif size in left:
            left.remove(size)
        else:
            return Size(name)
    fixed = all(isinstance(size, int) for size in left)
    return math.prod(left) // max(divisor, 1) if fixed else Size(name)


@imports("Reshape")
def _reshape(node: Call, x: Tensor, shape: Tensor) -> Any:
    sizes = shape.sizes()
    if node["allowzero"] and 0 in sizes:
        raise UnsupportedError("its result must not be empty")
    sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    others = [size for size in sizes if size != -1]
    node.shape = [_inferred_size(node.name, x.shape, others) if n == -1 else n for n in sizes]
    for step in 1, -1:  # the code 0 copies a size, counting from either end
        pairs = zip(node.shape[::step], [*x.shape[::step], *[None] * len(sizes)], strict=False)
        spec = [0 if new == old else -1 if isinstance(new, Size) else new for new, old in pairs]
        if step == 1 and -1 in sizes and -1 not in spec:
            spec[sizes.index(-1)] = -1  # so that other sizes than the declared ones work too
        if spec.count(-1) <= 1:
            return x.symbol.reshape(tuple(spec[::step]) or (1,), reverse=step < 0)
    return sym.reshape_like(x.symbol, _filled(node.shape, 0, bool))


@imports("Flatten")
def _flatten(node: Call, x: Tensor) -> Any:
    axis = node["axis"] + x.ndim * (node["axis"] < 0)
    y = x.symbol
    for _ in range(axis - 1):
        y = y.reshape((-3, -2))
    return sym.flatten(y) if axis else y.reshape((1, -1))


@imports("Squeeze")
def _squeeze(node: Call, x: Tensor, axes: Tensor | None = None) -> Any:
    listed = node.listed("axes", axes) or [i for i in range(x.ndim) if x.fixed(i) == 1]
    return sym.squeeze(x.symbol, axis=tuple(listed)) if listed else x.symbol


@imports("Unsqueeze")
def _unsqueeze(node: Call, x: Tensor, axes: Tensor | None = None) -> Any:
    listed, y = node.listed("axes", axes) or [], x.symbol
    if not x.ndim:  # a symbol holds a scalar as a vector of one element
        return y.reshape((1,) * len(listed))
    for axis in sorted(axis % (x.ndim + len(listed)) for axis in listed):
        y = sym.expand_dims(y, axis=axis)
    return y


@imports("Transpose")
def _transpose(node: Call, x: Tensor) -> Any:
    return sym.transpose(x.symbol, axes=tuple(node["perm"] or ()))


@imports("Concat")
def _concat(node: Call, *inputs: Tensor) -> Any:
    return sym.concat(*(x.symbol for x in inputs), dim=node["axis"])


@imports("Split")
def _split(node: Call, x: Tensor, split: Tensor | None = None) -> Any:
    axis, count, lengths = node["axis"], len(node.outputs), node.listed("split", split)
    if not lengths and node["num_outputs"]:  # the last part may be shorter
        lengths = [-(-x.fixed(axis) // count)] * count
    if not lengths:
        return sym.split(x.symbol, num_outputs=count, axis=axis)
    return sym.split_v2(x.symbol, list(itertools.accumulate(lengths[:-1])), axis=axis)


def _spanned(x: Any, axis: int, start: int | None, stop: int | None, step: int = 1) -> Any:
    lead = (None,) * axis
    return sym.slice(x, (*lead, start), (*lead, stop), (*lead, step))


@imports("Slice")
def _slice(node: Call, x: Tensor, *bounds: Tensor | None) -> Any:
    starts, ends, axes, steps = [*bounds, None, None, None, None][:4]
    first, last = node.listed("starts", starts) or [], ends.sizes() if ends else node["ends"]
    y, shape = x.symbol, list(x.shape)
    for i, axis in enumerate(node.listed("axes", axes) or range(len(first))):
        axis, step = axis % x.ndim, steps.numbers()[i] if steps else 1
        start, stop, size = first[i], last[i], shape[axis]
        shape[axis] = Size(f"{node.name}[{axis}]")
        if isinstance(stop, Size):
            like, source = stop.origin()
            if (start, step, source) != (0, 1, axis):
                raise UnsupportedError(f"it slices at a dynamic size; {FIX_SIZES}")
            y = sym.slice_like(y, like, axes=(axis,))
            continue
        if isinstance(size, int):
            span = range(size)[max(start, -size) : stop : step]
            shape[axis] = len(span)
            if not span:
                raise UnsupportedError("its result must not be empty")
        y = _spanned(
            y, axis, max(min(start, _FAR), -_FAR), stop if abs(stop) < _FAR else None, step
        )
    node.shape = shape
    return y


@imports("Gather")
def _gather(node: Call, x: Tensor, indices: Tensor) -> Any:
    axis = node["axis"] % x.ndim
    if indices.is_constant and not indices.ndim:
        index = indices.numbers()[0]
        y = _spanned(x.symbol, axis, index, index + 1 or None)
    else:
        y = sym.take(x.symbol, indices.symbol, axis=axis, mode="wrap")
    return y if indices.ndim else sym.squeeze(y, axis=axis)


def padded(
    x: Any, before: Sequence[int], after: Sequence[int], mode: str = "constant", value: float = 0
) -> Any:
    """Pad each axis, or where the width is negative, crop it."""
    widths = tuple(max(width, 0) for pair in zip(before, after, strict=True) for width in pair)
    if any(widths):
        x = sym.pad(x, mode=mode, pad_width=widths, constant_value=float(value))
    if min([*before, *after]) < 0:
        x = sym.slice(x, [max(-n, 0) for n in before], [n if n < 0 else None for n in after])
    return x


@imports("Pad", lambda node: "mode 'wrap' cannot be imported" if node["mode"] == "wrap" else None)
def _pad(node: Call, x: Tensor, *rest: Tensor | None) -> Any:
    pads, value, axes = [*rest, None, None, None][:3]
    widths = node.listed("pads", pads) or []
    if min(widths, default=0) < 0 and node["mode"] != "constant":
        raise UnsupportedError("negative pads need mode 'constant'")
    before, after = [0] * x.ndim, [0] * x.ndim
    for i, axis in enumerate(axes.numbers() if axes else range(x.ndim)):
        before[axis], after[axis] = widths[i], widths[i + len(widths) // 2]
    filler = value.numbers()[0] if value else node["value"] or 0
    return padded(x.symbol, before, after, node["mode"], filler)


@imports("Tile")
def _tile(node: Call, x: Tensor, repeats: Tensor) -> Any:
    return sym.tile(x.symbol, reps=tuple(repeats.numbers()))


def _filled(sizes: Sequence[Any], value: float, dtype: Any) -> Any:
    y = sym.full(
        tuple(1 if isinstance(size, Size) else size for size in sizes) or (1,), value, dtype
    )
    for axis, size in enumerate(sizes):
        if isinstance(size, Size):
            like, source = size.origin()
            y = sym.broadcast_like(y, like, lhs_axes=(axis,), rhs_axes=(source,))
    return y


@imports("ConstantOfShape")
def _constant_of_shape(node: Call, shape: Tensor) -> Any:
    value, node.shape = node["value"], shape.sizes()
    return _filled(node.shape, *((0, "float32") if value is None else (value.item(), value.dtype)))


@imports("Expand")
def _expand(node: Call, x: Tensor, shape: Tensor) -> Any:
    pairs = itertools.zip_longest(x.shape[::-1], shape.sizes()[::-1], fillvalue=1)
    node.shape = [old if new == 1 else new for old, new in pairs][::-1]
    return sym.broadcast_mul(x.symbol, _filled(shape.sizes(), 1, x.dtype))


@imports("DepthToSpace SpaceToDepth")
def _shuffle_pixels(node: Call, x: Tensor) -> Any:
    block, y = node["blocksize"], x.symbol
    if node.op == "SpaceToDepth":
        y = sym.space_to_depth(y, block_size=block)
        return _regrouped(y, block * block, -1) if node["mode"] == "CRD" else y
    y = _regrouped(y, -1, block * block) if node["mode"] == "CRD" else y
    return sym.depth_to_space(y, block_size=block)


def _regrouped(x: Any, rows: int, columns: int) -> Any:
    """Transpose the channels, seen as a matrix."""
    return sym.swapaxes(x.reshape((0, -4, rows, columns, -2)), 1, 2).reshape((0, -3, -2))
