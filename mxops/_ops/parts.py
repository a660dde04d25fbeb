"""Complex arrays as real ones, which lets real kernels serve them.

Along one axis, entry `k` becomes entries `2 * k` and `2 * k + 1`: its real and imaginary parts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import complex_dtype, real_dtype
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Primitive, vjp
from mxops._ops import maths
from mxops._ops.arrange import stack, with_size
from mxops._ops.channels import around
from mxops._ops.copies import view


@dataclass
class _Reinterpreting(Primitive):
    axis: int

    def evaluate(self, x: Array) -> Array:
        # Along the last axis nothing moves. A GPU would need the pairs to be aligned.
        if self.axis == x.ndim - 1 and x.size and blocks.on_host(x._data):
            return alias(x, x._data.view(self.infer(x)[1]))
        return super().evaluate(x)

    def _matching(self, numbers: Buffer, parts: Buffer) -> tuple[Buffer, Buffer]:
        """See both as real, with the axes (outer, size, part, inner)."""
        outer, size, inner = around(numbers.shape, self.axis)
        pairs = numbers.view(parts.dtype).reshape(outer, size, inner, 2)
        return np.swapaxes(pairs, 2, 3), parts.reshape(outer, size, 2, inner)


class ToParts(_Reinterpreting):
    def infer(self, x: Array) -> Spec:
        return with_size(x.shape, self.axis, 2 * x.shape[self.axis]), real_dtype(x._dtype)

    def forward(self, out: Buffer, x: Buffer) -> None:
        source, target = self._matching(x, out)
        strided.assign(target, source)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return FromParts(self.axis)(g)


class FromParts(_Reinterpreting):
    def infer(self, x: Array) -> Spec:
        return with_size(x.shape, self.axis, x.shape[self.axis] // 2), complex_dtype(x._dtype)

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(*self._matching(out, x))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return ToParts(self.axis)(g)


def on_parts(linear: Callable[[Array], Array], axis: int) -> Callable[[Array], Array]:
    """Extend a real linear map to complex arrays. It must be planned for `axis` twice as long."""
    return lambda x: FromParts(axis)(linear(ToParts(axis)(x)))


def filter_on_parts(
    filtering: Callable[..., Array], axis: int, transposed: bool
) -> Callable[..., Array]:
    """Extend a real convolution, planned for twice the channels in and out, to complex arrays.

    Each weight becomes the 2 x 2 real matrix that multiplies by it, so one pass does all the work.
    The weight's first axis counts outputs, or inputs if `transposed`; `axis` counts the others.
    """

    def apply(data: Array, weight: Array, *bias: Array) -> Array:
        first = weight if transposed else maths.conjugate(weight)
        rows = stack(first, maths.multiply(first, 1j), axis=1)
        matrices = view(rows, with_size(weight.shape, 0, 2 * weight.shape[0]))
        split = ToParts(axis)
        return FromParts(axis)(filtering(split(data), split(matrices), *map(ToParts(0), bias)))

    return apply
