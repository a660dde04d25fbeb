"""Softmax, its logarithm, and cross entropy."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from mxops._backend.interface import Backend, Buffer
from mxops._base.attributes import cached_plan, parse_axis, parse_bool, parse_choice, parse_float
from mxops._base.dtypes import (
    BOOL,
    INT64,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
    require_float,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Kernel, vjp
from mxops._core.registry import Operator, operator
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.broadcast import broadcast_shapes, with_ones
from mxops._ops.channels import around, spread
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import positions
from mxops._ops.elementwise import scalar_array, select
from mxops._ops.indexing import pick
from mxops._ops.promotion import common_dtype
from mxops._ops.reduction import any_over, sum_over
from mxops._ops.streaming import fused


@dataclass
class Softmax(Kernel):
    axis: int
    collapsed: Shape
    scale: float
    log: bool

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        shape = self.collapsed
        backend.softmax(x.reshape(shape), self.scale, self.log, out.reshape(shape))

    @vjp("x")
    def grad(self, g: Array, result: Array) -> Array:
        if not state.recording:
            return SoftmaxGrad(self)(result, g)
        # The same from differentiable steps.
        wide, axes = accumulator(g._dtype), (self.axis,) if g.ndim else ()
        y, head = as_dtype(result, wide), as_dtype(g, wide)
        shares, weighted = (maths.exp(y), head) if self.log else (y, maths.multiply(head, y))
        dx = maths.subtract(weighted, maths.multiply(shares, sum_over(weighted, axes)))
        return as_dtype(maths.multiply(dx, self.scale), g._dtype)


@dataclass
class SoftmaxGrad(Kernel):
    of: Softmax

    def infer(self, y: Array, dy: Array) -> Spec:
        return spec_of(y)

    def forward(self, backend: Backend, out: Buffer, y: Buffer, dy: Buffer) -> None:
        y, dy, out = (buffer.reshape(self.of.collapsed) for buffer in (y, dy, out))
        backend.softmax_grad(y, dy, self.of.scale, self.of.log, out)


@cached_plan
def _plan_softmax(
    data: Spec, log: bool, axis: Any, temperature: Any, dtype: Any
) -> tuple[Softmax, DType, DType]:
    """Give the primitive, the dtype that it runs in, and the result's."""
    shape, source = data
    require_float("data", source)
    result = parse_dtype(dtype, source)
    require_float("dtype", result)
    shape = shape or (1,)
    position = parse_axis("axis", axis, len(shape))
    divisor = 1.0 if temperature is None else parse_float("temperature", temperature)
    if not 0 < divisor < math.inf:
        raise ArgumentError(f"temperature must be positive, got {temperature!r}")
    primitive = Softmax(position, around(shape, position), 1 / divisor, log)
    return primitive, common_dtype((source, result)), result


def _within_lengths(primitive: Softmax, x: Array, length: Array) -> Array:
    """Normalise only the first `length` entries of each row, and zero the others."""
    axis = parse_axis("axis", primitive.axis, x.ndim)
    expected = x.shape[:axis] + x.shape[axis + 1 :]
    if length.shape not in (expected, expected or (1,)):
        raise ArgumentError(f"length must have shape {expected}, got {length.shape}")
    ends = view(as_dtype(length, INT64), with_ones(x.shape, (axis,)))
    places = spread(Array(positions(x.shape[axis], x._device), x._device), x.ndim, axis)
    inside = maths.less(places, ends)
    return fused(select, inside, primitive(_hidden(x, inside, maths.greater(ends, 0))), 0.0)


def _softmax(
    data: Array, length: Array | None, use_length: Any, log: bool, *attributes: Any
) -> Array:
    primitive, wide, dtype = _plan_softmax(spec_of(data), log, *attributes)
    if use_length is not None and parse_bool("use_length", use_length) != (length is not None):
        given = "no" if length is None else "a"
        raise ArgumentError(f"use_length is {use_length}, but there is {given} length")
    x = as_dtype(data, wide)
    return as_dtype(
        primitive(x) if length is None else _within_lengths(primitive, x, length), dtype
    )


@operator("softmax")
def softmax(
    data: Array,
    length: Array | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
) -> Array:
    """Normalise exp(data / temperature) along `axis`, over the first `length` entries if given."""
    return _softmax(data, length, use_length, False, axis, temperature, dtype)


@operator("log_softmax")
def log_softmax(
    data: Array,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
    length: Array | None = None,
) -> Array:
    """Give the logarithm of `softmax`, without overflow or underflow on the way."""
    return _softmax(data, length, use_length, True, axis, temperature, dtype)


@operator("softmin")
def softmin(
    data: Array,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool | None = None,
) -> Array:
    """Give the softmax of `-data`."""
    require_float("data", data._dtype)
    return softmax(maths.negative(data), None, axis, temperature, dtype, use_length)


@operator("SoftmaxActivation")
def softmax_activation(data: Array, mode: Literal["instance", "channel"] = "instance") -> Array:
    """Take the softmax along the last axis, or along axis 1 with the mode 'channel'."""
    if parse_choice("mode", mode, ("instance", "channel")) == "instance":
        return softmax(data)
    if data.ndim < 3:
        raise ArgumentError(f"mode 'channel' needs at least 3 dimensions, got shape {data.shape}")
    return softmax(data, axis=1)


def _hidden(x: Array, inside: Array, nonempty: Array) -> Array:
    """Put -inf outside a mask, except in an empty row, where that would give 0 / 0."""
    filler = select(nonempty, scalar_array(-math.inf, x._dtype, x._device), 0)
    return fused(select, inside, x, filler)


def _masked_softmax(name: str, log: bool) -> Operator:
    def body(
        data: Array, mask: Array, axis: int = -1, temperature: float = 1.0, normalize: bool = True
    ) -> Array:
        """Normalise the entries where `mask` holds, and give the others a probability of 0.

        The maximum is always subtracted first, so `normalize` changes nothing.
        """
        primitive, _, _ = _plan_softmax(spec_of(data), log, axis, temperature, None)
        parse_bool("normalize", normalize)
        if mask.ndim != data.ndim or broadcast_shapes(mask.shape, data.shape) != data.shape:
            raise ArgumentError(
                f"mask must broadcast to {data.shape} and have its rank, got shape {mask.shape}"
            )
        inside = as_dtype(mask, BOOL)
        nonempty = any_over(inside, (primitive.axis,) if data.ndim else ())
        shares = primitive(_hidden(data, inside, nonempty))
        return fused(select, inside, shares, -math.inf if log else 0.0)

    body.__name__ = name
    return operator(name)(body)


masked_softmax = _masked_softmax("masked_softmax", log=False)
masked_log_softmax = _masked_softmax("masked_log_softmax", log=True)


@operator("softmax_cross_entropy")
def softmax_cross_entropy(data: Array, label: Array) -> Array:
    """Sum, over the rows of `data`, the negative log-probability of each row's label."""
    if data.ndim != 2 or label.shape != data.shape[:1]:
        raise ArgumentError(
            f"data must be a matrix with one label per row, got shapes {data.shape} "
            f"and {label.shape}"
        )
    return maths.negative(sum_over(pick(log_softmax(data), label), (0,)))
