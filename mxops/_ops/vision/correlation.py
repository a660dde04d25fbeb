"""FlowNet's comparison of patches between two feature maps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_int
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import select
from mxops._ops.indexing import Index, Scatter, slice_axis
from mxops._ops.indexing.selection import Key
from mxops._ops.pooling import pooling
from mxops._ops.vision.operands import require_images, require_shape, widened


def _window(size: Shape, top: int, left: int, step: int = 1) -> Key:
    return ..., slice(top, top + size[0], step), slice(left, left + size[1], step)


@dataclass
class _Compare(Primitive):
    """For each of `windows` in `second`, the sum over channels of its products with `first`.

    Unless it `multiplies`, it sums absolute differences.
    """

    windows: list[Key]
    multiplies: bool

    def infer(self, first: Array, second: Array) -> Spec:
        return (first.shape[0], len(self.windows), *first.shape[2:]), first._dtype

    def forward(self, out: Buffer, first: Buffer, second: Buffer) -> None:
        for channel, window in enumerate(self.windows):
            if self.multiplies:
                out[:, channel] = np.einsum("ncyx,ncyx->nyx", first, second[window])
            else:
                out[:, channel] = np.abs(first - second[window]).sum(1)

    @vjp("first", "second")
    def grad(self, g: Array, first: Array, second: Array) -> list[Array]:
        totals: list[Array] = []
        for channel, window in enumerate(self.windows):
            head, shifted = (
                slice_axis(g, 1, channel, channel + 1),
                Index(second.shape, window)(second),
            )
            if self.multiplies:
                terms = [maths.multiply(head, shifted), maths.multiply(head, first)]
            else:
                signed = select(maths.greater_equal(first, shifted), head, maths.negative(head))
                terms = [signed, maths.negative(signed)]
            terms[1] = Scatter(second.shape, window)(terms[1])
            totals = list(map(maths.add, totals, terms)) if totals else terms
        return totals


@operator("Correlation")
def correlation(
    data1: Array,
    data2: Array,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Array:
    """Compare each patch of `data1` with displaced ones of `data2`, one output channel each."""
    require_images("data1", data1)
    require_shape("data2", data2, data1.shape)
    kernel, pad = parse_int("kernel_size", kernel_size, 1), parse_int("pad_size", pad_size, 0)
    reach = parse_int("max_displacement", max_displacement, 0)
    stride, spacing = parse_int("stride1", stride1, 1), parse_int("stride2", stride2, 1)
    if kernel % 2 == 0:
        raise ArgumentError(f"kernel_size must be odd, got {kernel_size!r}")
    batch, channels, *image = data1.shape
    padded = tuple(n + 2 * pad for n in image)
    size = tuple(n - 2 * reach for n in padded)
    if min(size) < kernel:
        raise ArgumentError(
            f"kernel_size {kernel} and max_displacement {reach} do not fit in {padded} pixels"
        )
    surround = Scatter((batch, channels, *padded), _window(data1.shape[2:], pad, pad))
    first, second = (surround(x) if pad else x for x in widened(data1=data1, data2=data2))
    step = stride if kernel == 1 else 1
    first = Index(first.shape, _window(size, reach, reach, step))(first)
    starts = range(reach % spacing, 2 * reach + 1, spacing)
    windows = [_window(size, top, left, step) for top in starts for left in starts]
    sums = _Compare(windows, parse_bool("is_multiply", is_multiply))(first, second)
    if kernel > 1:
        sums = pooling(sums, kernel, "avg", stride=stride)
    return as_dtype(maths.divide(sums, channels), data1._dtype)
