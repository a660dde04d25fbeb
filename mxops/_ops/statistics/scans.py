"""Running sums and products, and the differences that undo them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend import reductions
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import parse_axis, parse_float, parse_int
from mxops._base.dtypes import (
    BOOL,
    FLOAT64,
    INEXACT,
    DTypeLike,
    accumulator,
    parse_dtype,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import concat, np_concatenate
from mxops._ops.broadcast import np_broadcast_to, with_ones
from mxops._ops.channels import around
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.elementwise import select
from mxops._ops.indexing import along
from mxops._ops.indexing.taking import flattened
from mxops._ops.padding import padded
from mxops._ops.reduction import beside, countable, sum_over, widest_of_kind
from mxops._ops.streaming import fused


def pad_axis(x: Array, axis: int, before: int, after: int, value: float = 0) -> Array:
    """Lengthen one axis at each end, or with a negative width crop it."""
    widths = tuple((before, after) if other == axis else (0, 0) for other in range(x.ndim))
    return padded(x, widths, value=value)


@dataclass
class _Scan(Primitive):
    axis: int

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def _scan(self, combine: np.ufunc, out: Buffer, x: Buffer) -> None:
        """Accumulate with NumPy, a block at a time."""
        wide, carried = accumulator(x.dtype), None
        last = (*[slice(None)] * self.axis, slice(-1, None))
        scan = np.cumsum if combine is np.add else np.cumprod
        if not blocks.is_large(x):
            out[...] = scan(x, self.axis, wide)
            return
        for _, sources in blocks.reduction_groups(x.shape, (self.axis,)):
            for number, block in enumerate(sources):
                totals = scan(x[block], self.axis, wide)
                out[block] = totals = combine(totals, carried) if number else totals
                carried = totals[last]


@dataclass
class RunningSum(_Scan):
    backwards: bool = False

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not reductions.running_sum(x, around(x.shape, self.axis), self.backwards, out):
            order = (*[slice(None)] * self.axis, slice(None, None, -1 if self.backwards else 1))
            self._scan(np.add, out[order], x[order])

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return RunningSum(self.axis, not self.backwards)(g)


class RunningProduct(_Scan):
    def forward(self, out: Buffer, x: Buffer) -> None:
        self._scan(np.multiply, out, x)

    @vjp("x")
    def grad(self, g: Array, x: Array, result: Array) -> Array:
        # Solve s[i] = g[i] + x[i + 1] * s[i + 1] in doubling steps, which divide by no zero.
        def ahead(values: Array, steps: int) -> Array:
            return pad_axis(values, self.axis, -steps, steps)

        if not x.size:
            return g
        wide = accumulator(x._dtype)
        total, links, reach = as_dtype(g, wide), ahead(as_dtype(x, wide), 1), 1
        while reach < x.shape[self.axis]:
            total = maths.add(total, maths.multiply(links, ahead(total, reach)))
            links, reach = maths.multiply(links, ahead(links, reach)), 2 * reach
        before = pad_axis(as_dtype(result, wide), self.axis, 1, -1, value=1)
        return as_dtype(maths.multiply(total, before), x._dtype)


def _on_axis(a: Array, axis: Any) -> tuple[Array, int]:
    x = flattened(a) if axis is None or not a.ndim else a
    return x, 0 if axis is None else parse_axis("axis", axis, x.ndim)


@operator("_np_cumsum")
def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """Give the running sum along `axis`, or of the flattened array by default."""
    x, position = _on_axis(a, axis)
    return RunningSum(position)(as_dtype(x, parse_dtype(dtype, countable(a._dtype))))


@operator("_npi_cumprod")
def cumprod(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """Give the running product along `axis`, or of the flattened array by default."""
    x, position = _on_axis(a, axis)
    return RunningProduct(position)(as_dtype(x, parse_dtype(dtype, widest_of_kind(a._dtype))))


@dataclass
class Neighbours(Primitive):
    """Each element along an axis, plus or minus the one before it."""

    axis: int
    combine: np.ufunc

    def infer(self, x: Array) -> Spec:
        shape, axis = x.shape, self.axis
        return (*shape[:axis], max(shape[axis] - 1, 0), *shape[axis + 1 :]), x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        later, earlier = x[along(self.axis, slice(1, None))], x[along(self.axis, slice(-1))]
        blocks.apply(lambda part, *pair: self.combine(*pair, out=part), out, later, earlier)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        paired = self(pad_axis(g, self.axis, 1, 1))
        return paired if self.combine is np.add else maths.negative(paired)

    def fit(self, gradient: Array, shape: Shape) -> Array:
        return gradient if shape[self.axis] else pad_axis(gradient, self.axis, -1, 0)


def _differences(x: Array, axis: int) -> Array:
    return Neighbours(axis, np.not_equal if x._dtype == BOOL else np.subtract)(x)


def _as_border(value: Any, a: Array, shape: Shape) -> Array:
    border = beside(a, value)
    return border if border.ndim else np_broadcast_to(border, shape)


@operator("_npi_diff")
def diff(a: Array, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    """Subtract from each element the one before it along `axis`, `n` times over."""
    order, position = parse_int("n", n, minimum=0), parse_axis("axis", axis, a.ndim)
    if not order:
        return copy(a)
    if prepend is not None or append is not None:
        thin = with_ones(a.shape, (position,))
        parts = [_as_border(part, a, thin) for part in (prepend, a, append) if part is not None]
        a = np_concatenate(parts, position)
    for _ in range(min(order, max(a.shape[position], 1))):
        a = _differences(a, position)
    return a


@operator("_npi_ediff1d")
def ediff1d(ary: Array, to_end: Any = None, to_begin: Any = None) -> Array:
    """Give the differences of the flattened array, between `to_begin` and `to_end`."""
    parts = [to_begin, _differences(flattened(ary), 0), to_end]
    given = [flattened(beside(ary, part, ary._dtype)) for part in parts if part is not None]
    return concat(*given, dim=0) if len(given) > 1 else given[0]


def _inexact(x: Array) -> Array:
    return as_dtype(x, accumulator(x._dtype) if x._dtype in INEXACT else FLOAT64)


@operator("_npi_trapz")
def trapz(y: Array, x: Array | None = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """Integrate along `axis` by the trapezoidal rule, at the points `x` or at steps of `dx`."""
    position = parse_axis("axis", axis, y.ndim)
    heights = Neighbours(position, np.add)(_inexact(y))
    if x is None:
        widths = beside(y, dx) if isinstance(dx, Array) else beside(y, dx, heights._dtype)
    elif x.ndim == 1:
        widths = _differences(_inexact(x), 0)
        widths = view(widths, (widths.size, *[1] * (y.ndim - position - 1)))
    else:
        widths = _differences(_inexact(x), parse_axis("axis", axis, x.ndim))
    wide = np.result_type(heights._dtype, accumulator(widths._dtype))
    areas = maths.multiply(as_dtype(heights, wide), as_dtype(widths, wide))
    summed = parse_axis("axis", axis, areas.ndim)
    total = maths.multiply(sum_over(areas, (summed,)), 0.5)
    narrow = y._dtype if wide == accumulator(y._dtype) else wide
    return view(as_dtype(total, narrow), areas.shape[:summed] + areas.shape[summed + 1 :])


def _whole_turns(step: Array, period: float, discont: float) -> Array:
    """Count the periods in a step. Exactly half of one counts as none."""
    size = maths.absolute(step)
    turns = maths.ceil(maths.subtract(maths.divide(size, period), 0.5))
    return select(maths.less(size, discont), 0, maths.multiply(turns, maths.sign(step)))


@operator("_npi_unwrap")
def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Array:
    """Remove jumps of `discont` or more along `axis`, by adding multiples of `period`."""
    require_real("p", p._dtype)
    position, length = parse_axis("axis", axis, p.ndim), parse_float("period", period)
    if not length > 0:
        raise ArgumentError(f"period must be positive, got {period!r}")
    least = length / 2 if discont is None else parse_float("discont", discont)
    phases = _inexact(p)
    turns = RunningSum(position)(fused(_whole_turns, _differences(phases, position), length, least))
    turns = pad_axis(turns, position, min(p.shape[position], 1), 0)
    result = maths.subtract(phases, maths.multiply(turns, length))
    return as_dtype(result, p._dtype) if p._dtype in INEXACT or isinstance(period, int) else result
