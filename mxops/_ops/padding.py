"""Padding with a constant, or with copies of the array's own elements."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mxops import _backend
from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_choice,
    parse_float,
    parse_ints,
    parse_shape,
    require_default,
)
from mxops._base.blocks import Block
from mxops._base.dtypes import accumulator
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import allocate
from mxops._ops import reduction
from mxops._ops.arrange import concat, with_size
from mxops._ops.broadcast import Broadcast
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.elementwise import scalar_buffer
from mxops._ops.indexing import Index

Widths = Sequence[tuple[int, int]]  # before and after each axis
PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]

_STATISTICS = {"maximum": reduction.np_max, "minimum": reduction.np_min, "mean": reduction.np_mean}
_NP_MODES = ("constant", "edge", "reflect", "symmetric", "wrap", *_STATISTICS)


class _Border(NamedTuple):
    """A part of the padded array, and the part that it repeats if it is not a constant."""

    axis: int
    target: Block
    origin: Block | None


class _Layout(NamedTuple):
    source: Shape
    shape: Shape
    inside: tuple[Any, ...]
    borders: tuple[_Border, ...]  # each may repeat earlier ones


def _runs_after(size: int, width: int, mode: PadMode) -> Iterator[tuple[range, range]]:
    """Pair runs of the `width` positions that follow `size` with the positions that they repeat."""
    done, end = size, size + width
    if mode in ("constant", "edge") or size == 1:
        yield range(size, end), range(size - 1, size)
        return
    period = size
    if mode != "wrap":
        mirrored = range(size - 1 - (mode == "reflect"), -1, -1)[:width]
        done, period = size + len(mirrored), 2 * (size - (mode == "reflect"))
        yield range(size, done), mirrored
    while done < end:
        shift = done // period * period
        stop = min(done + shift, end)
        yield range(done, stop), range(done - shift, stop - shift)
        done = stop


def _slice_of(positions: range, run: range) -> slice:
    first, last = positions[run[0]], positions[run[-1]]
    step = 1 if first <= last else -1
    return slice(first, None if last + step < 0 else last + step, step)


@cached_plan
def _layout(source: Shape, widths: Widths, mode: PadMode) -> _Layout:
    shape = tuple(size + sum(pair) for size, pair in zip(source, widths, strict=True))
    inside = [slice(low, low + size) for size, (low, _) in zip(source, widths, strict=True)]
    borders = []
    for axis in reversed(range(len(source))):
        size, (before, after), outer = source[axis], widths[axis], inside[:axis]
        if not size and shape[axis] and mode != "constant":
            raise ArgumentError(f"mode {mode!r} cannot extend the empty axis {axis}")
        # The low side is the high side of the axis read backwards.
        sides = (after, range(before, shape[axis])), (before, range(before + size - 1, -1, -1))
        for width, positions in sides:
            for target, origin in _runs_after(size, width, mode) if width else ():
                repeated = None if mode == "constant" else (*outer, _slice_of(positions, origin))
                borders.append(_Border(axis, (*outer, _slice_of(positions, target)), repeated))
    return _Layout(source, shape, (*inside, ...), tuple(borders))


@dataclass
class Pad(Primitive):
    layout: _Layout
    value: float = 0

    def infer(self, x: Array) -> Spec:
        return self.layout.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        constant = scalar_buffer(self.value, out.dtype)
        strided.assign(out[self.layout.inside], x)
        for _, target, origin in self.layout.borders:
            strided.assign(out[target], constant if origin is None else out[origin], apart=True)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return Unpad(self.layout)(g)


@dataclass
class Unpad(Primitive):
    """The adjoint of `Pad`: each border is added to the elements that it repeats."""

    layout: _Layout

    def infer(self, y: Array) -> Spec:
        return self.layout.source, y._dtype

    def forward(self, out: Buffer, y: Buffer) -> None:
        folds = [border for border in reversed(self.layout.borders) if border.origin]
        if folds:
            total = allocate(y.shape, accumulator(y.dtype), _backend.device_of(y))
            strided.assign(total, y)
            y = total
        for axis, target, origin in folds:
            into, border = y[origin], y[target]
            into += border if border.shape == into.shape else border.sum(axis, keepdims=True)
        strided.assign(out, y[self.layout.inside])

    @vjp("y")
    def grad(self, g: Array) -> Array:
        return Pad(self.layout)(g)


def padded(x: Array, widths: Widths, mode: PadMode = "constant", value: float = 0) -> Array:
    """Copy `x` with so many more elements before and after each axis. A negative width crops."""
    if all(before >= 0 and after >= 0 for before, after in widths):
        return Pad(_layout(x.shape, widths, mode), value)(x)
    x = padded(x, tuple((max(before, 0), max(after, 0)) for before, after in widths), mode, value)
    kept = [
        slice(max(-before, 0), size + min(after, 0))
        for size, (before, after) in zip(x.shape, widths, strict=True)
    ]
    if any(span.start > span.stop for span in kept):
        raise ArgumentError(f"pad_width {widths} crops more than there is")
    return Index(x.shape, (*kept, ...))(x)


@cached_plan
def _paired_widths(pad_width: ShapeLike, ndim: int) -> Widths:
    widths = parse_ints("pad_width", pad_width)
    if len(widths) != 2 * ndim:
        raise ArgumentError(f"pad_width must have 2 values for each of {ndim} axes, got {widths}")
    return tuple(zip(widths[::2], widths[1::2], strict=True))


@operator("Pad")
def pad(data: Array, mode: PadMode, pad_width: ShapeLike, constant_value: float = 0) -> Array:
    """Pad each axis by two values of `pad_width`, with a constant, the edge or a reflection."""
    mode = parse_choice("mode", mode, ("constant", "edge", "reflect"))
    value = parse_float("constant_value", constant_value)
    return padded(data, _paired_widths(pad_width, data.ndim), mode, value)


@cached_plan
def _broadcast_widths(pad_width: Any, ndim: int) -> Widths:
    try:
        table = np.broadcast_to(np.array(pad_width, object), (ndim, 2))
    except ValueError:
        raise ArgumentError(f"pad_width {pad_width!r} does not fit {ndim} axes") from None
    return _paired_widths(parse_shape("pad_width", table.ravel()), ndim)


def _padded_with_statistic(x: Array, widths: Widths, mode: str) -> Array:
    for axis, pair in enumerate(widths):
        if any(pair):
            value = as_dtype(_STATISTICS[mode](x, axis, keepdims=True), x._dtype)
            before, after = (Broadcast(with_size(x.shape, axis, width))(value) for width in pair)
            x = concat(before, x, after, dim=axis)
    return x


@operator("_npi_pad")
def np_pad(
    x: Array,
    pad_width: Any,
    mode: str = "constant",
    constant_values: float = 0,
    reflect_type: str = "even",
    stat_length: None = None,
) -> Array:
    """Pad by a width, a pair of them, or a pair for each axis, in one of NumPy's modes."""
    chosen: Any = parse_choice("mode", mode, _NP_MODES)
    require_default("reflect_type", reflect_type, "even")
    require_default("stat_length", stat_length, None)
    value = parse_float("constant_values", constant_values)
    if value and mode != "constant":
        raise ArgumentError(f"mode {mode!r} takes no constant_values, got {constant_values!r}")
    widths = _broadcast_widths(pad_width, x.ndim)
    if mode not in _STATISTICS:
        return padded(x, widths, chosen, value)
    result = _padded_with_statistic(x, widths, mode)
    return copy(x) if result is x else result


@operator("_np_resize")
def resize(a: Array, new_shape: ShapeLike) -> Array:
    """Fill a new shape with as many copies of the flattened array as it takes."""
    shape = parse_shape("new_shape", new_shape)
    widths = ((0, math.prod(shape) - a.size),)
    return view(padded(view(a, (a.size,)), widths, "wrap" if a.size else "constant"), shape)
