"""Data seen as (outer, channels, inner), the form that the per-channel kernels take."""

from __future__ import annotations

import math
from dataclasses import dataclass

from mxops._backend.interface import Backend, Buffer
from mxops._base import blocks
from mxops._base.dtypes import accumulator
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Kernel, vjp
from mxops._ops.broadcast import Broadcast
from mxops._ops.copies import as_dtype, view


def around(shape: Shape, axis: int) -> Shape:
    """Collapse the axes before `axis`, and those after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def spread(vector: Array, ndim: int, axis: int) -> Array:
    """Shape a per-channel vector so that it broadcasts along `axis`."""
    return view(vector, (vector.size, *[1] * (ndim - axis - 1)))


@dataclass
class ChannelSum(Kernel):
    """The sum of each channel, in float32 at least."""

    source: Spec
    axis: int

    def infer(self, x: Array) -> Spec:
        return (x.shape[self.axis],), accumulator(x._dtype)

    def forward(self, backend: Backend, out: Buffer, x: Buffer) -> None:
        if x.flags.c_contiguous:
            backend.channel_sum(x.reshape(around(x.shape, self.axis)), out)
        else:  # a uniform head gradient
            blocks.assign(out, float(x.flat[0]) * (x.size // out.size))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        shape, dtype = self.source
        return Broadcast(shape)(spread(as_dtype(g, dtype), len(shape), self.axis))


def channel_sum(x: Array, axis: int) -> Array:
    return ChannelSum((x.shape, x._dtype), axis)(x)
