"""Turning pictures into a network's input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops import _backend
from mxops._backend import resizing
from mxops._backend.interface import Backend, Buffer
from mxops._base.attributes import cached_plan, parse_floats
from mxops._base.dtypes import FLOAT32, FLOAT64, FLOATS, DType, accumulator, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Kernel, Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._ops import maths
from mxops._ops.arrange import moveaxis
from mxops._ops.channels import around
from mxops._ops.copies import as_dtype
from mxops._ops.image.pictures import height_axis


@dataclass
class _Unpack(Primitive):
    source: DType

    def infer(self, x: Array) -> Spec:
        *batch, height, width, channels = x.shape
        return (*batch, channels, height, width), FLOAT32

    def forward(self, out: Buffer, x: Buffer) -> None:
        pixels, channels = math.prod(x.shape[-3:-1]), x.shape[-1]
        resizing.unpack(x.reshape(-1, pixels, channels), out.reshape(-1, channels, pixels))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return maths.divide(as_dtype(moveaxis(g, -3, -1), self.source), 255)


@dataclass
class _Standardize(Kernel):
    """`(x - mean) * scale` for each channel."""

    constants: Buffer  # the means, the scales, and zeros

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        mean, scale, shift = moved(self.constants, _backend.device_of(out))
        shape = around(x.shape, x.ndim - 3)
        backend.normalize(x.reshape(shape), mean, scale, shift, out.reshape(shape))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return _Standardize(self.constants[[2, 1, 2]])(g)


@operator("_image_to_tensor")
def to_tensor(data: Array) -> Array:
    """Turn (H, W, C) levels from 0 to 255 into (C, H, W) float32 from 0 to 1, or a batch."""
    height_axis(data)
    return _Unpack(data._dtype)(data)


@cached_plan
def _plan_normalize(channels: int, dtype: DType, mean: Any, std: Any) -> _Standardize:
    constants = np.zeros((3, channels))
    for row, (name, value) in enumerate([("mean", mean), ("std", std)]):
        numbers = parse_floats(name, value)
        if len(numbers) not in (1, channels):
            raise ArgumentError(f"{name} must have 1 or {channels} values, got {value!r}")
        constants[row] = numbers
    with np.errstate(all="ignore"):
        constants[1] = 1 / constants[1]
        return _Standardize(constants.astype(accumulator(dtype)))


@operator("_image_normalize")
def normalize(
    data: Array, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0
) -> Array:
    """Compute `(data - mean) / std` for each channel of (C, H, W) data, or of a batch."""
    require_real("data", data._dtype)
    if data.ndim not in (3, 4) or data.shape[-3] not in (1, 3):
        raise ArgumentError(
            f"data must have shape (1 or 3, height, width), or a batch of that, got {data.shape}"
        )
    if data._dtype in FLOATS:
        return _plan_normalize(data.shape[-3], data._dtype, mean, std)(data)
    # In float32 first, so that a whole quotient is not truncated from just below.
    exact = _plan_normalize(data.shape[-3], FLOAT64, mean, std)(as_dtype(data, FLOAT64))
    return as_dtype(as_dtype(exact, FLOAT32), data._dtype)
