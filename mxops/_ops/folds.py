"""The primitives that reduce, other than `Sum`. Each leaves the reduced axes with size 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend import reductions
from mxops._backend.interface import Buffer
from mxops._backend.reductions import Fold
from mxops._base import blocks
from mxops._base.dtypes import COMPLEXES, FLOAT64, INT64, DType, accumulator, real_dtype
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, conjugate, vjp
from mxops._ops import maths
from mxops._ops.broadcast import Sum, with_ones
from mxops._ops.channels import around
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import select
from mxops._ops.streaming import fused, sum_of

# CuPy's ufuncs cannot all reduce.
_WHOLE: dict[np.ufunc, Callable[..., Any]] = {
    np.add: lambda x, axes, keepdims: x.sum(axes, x.dtype, keepdims=keepdims),
    np.multiply: lambda x, axes, keepdims: x.prod(axes, x.dtype, keepdims=keepdims),
    np.maximum: lambda x, axes, keepdims: x.max(axes, keepdims=keepdims),
    np.minimum: lambda x, axes, keepdims: x.min(axes, keepdims=keepdims),
}


@dataclass
class _Reduction(Primitive):
    axes: Shape

    def infer(self, x: Array) -> Spec:
        return with_ones(x.shape, self.axes), x._dtype

    def _reduce(
        self, function: np.ufunc, dtype: DType, out: Buffer, x: Buffer, term: Any = lambda x: x
    ) -> None:
        """Reduce `term(x)`, in `dtype`, with NumPy."""
        if not (blocks.is_large(x) or blocks.is_large(out)):
            out[...] = _WHOLE[function](term(x.astype(dtype, copy=False)), self.axes, True)
            return

        def read(block: blocks.Block) -> Any:
            return term(x[block].astype(dtype, copy=False))

        for target, total in blocks.reduce(function, read, x.shape, self.axes, dtype):
            out[target] = total


@dataclass
class Extremum(_Reduction):
    """The maximum or minimum. As in MXNet, every tied element takes the whole gradient."""

    kind: Fold

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not reductions.fold(self.kind, x, self.axes, out):
            self._reduce(np.maximum if self.kind is Fold.MAXIMUM else np.minimum, x.dtype, out, x)

    @vjp("x")
    def grad(self, g: Array, x: Array, result: Array) -> Array:
        return fused(_where_equal, g, x, result)


def _where_equal(g: Array, x: Array, result: Array) -> Array:
    return select(maths.equal(x, result), g, 0)


def _share_of_product(g: Array, x: Array, product: Array) -> Array:
    return maths.multiply(g, maths.divide(product, x))


class Product(_Reduction):
    def forward(self, out: Buffer, x: Buffer) -> None:
        if not reductions.fold(Fold.PRODUCT, x, self.axes, out):
            self._reduce(np.multiply, accumulator(x.dtype), out, x)

    @vjp("x")
    def grad(self, g: Array, x: Array, result: Array) -> Array:
        # On a GPU, looking for zeros would wait for the work in its queue.
        if blocks.on_host(x._data) and x._data.all():
            return fused(_share_of_product, g, x, result)
        # The product of the other elements, found without dividing by a zero.
        total = Sum(x.shape, self.axes)
        is_zero = maths.equal(x, 0)
        nonzero = select(is_zero, 1, x)
        zeros = as_dtype(is_zero, INT64)
        other_zeros = maths.subtract(total(zeros), zeros)
        others = maths.divide(self(nonzero), nonzero)
        # Beside one other zero the gradient vanishes, but still varies with that zero.
        own_zero = select(is_zero, x, 0)
        lone_zero = maths.subtract(total(own_zero), own_zero)
        factor = select(maths.equal(other_zeros, 1), lone_zero, 0)
        return maths.multiply(
            g, maths.multiply(others, select(maths.equal(other_zeros, 0), 1, factor))
        )


class SumOfMagnitudes(_Reduction):
    def forward(self, out: Buffer, x: Buffer) -> None:
        if not reductions.fold(Fold.MAGNITUDES, x, self.axes, out):
            self._reduce(np.add, FLOAT64, out, x, np.abs)

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        return fused(_signed, g, x)


def _signed(g: Array, x: Array) -> Array:
    return maths.multiply(g, maths.sign(x))


class SumOfSquares(_Reduction):
    """For real floats. The result is float32 at least."""

    def infer(self, x: Array) -> Spec:
        return with_ones(x.shape, self.axes), accumulator(x._dtype)

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not reductions.fold(Fold.SQUARES, x, self.axes, out):
            self._reduce(np.add, FLOAT64, out, x, np.square)

    @vjp("x")
    def grad(self, g: Array, x: Array) -> Array:
        return fused(scaled, x, maths.add(g, g))


def scaled(x: Array, factor: Array) -> Array:
    """Multiply in the dtype of `factor`, which may be the wider."""
    return as_dtype(maths.multiply(as_dtype(x, factor._dtype), factor), x._dtype)


class Length(SumOfSquares):
    """The Euclidean norm. Its gradient at the origin is zero."""

    def forward(self, out: Buffer, x: Buffer) -> None:
        super().forward(out, x)
        np.sqrt(out, out=out)
        if blocks.on_host(out) and np.isinf(out).any():  # perhaps only the squares overflowed
            scale = 2.0 ** -(np.finfo(out.dtype).maxexp * 3 // 4)
            squares = np.empty_like(out, FLOAT64)
            self._reduce(np.add, FLOAT64, squares, x, lambda part: np.square(part * scale))
            np.copyto(out, np.sqrt(squares) / scale, "same_kind", where=np.isinf(out))

    @vjp("x")
    def grad(self, g: Array, x: Array, result: Array) -> Array:  # type: ignore[override]
        return fused(scaled, x, fused(_per_length, g, result))


def _per_length(g: Array, length: Array) -> Array:
    return maths.divide(g, select(maths.equal(length, 0), np.inf, length))


def squared_magnitude(x: Array) -> Array:
    if x._dtype in COMPLEXES:
        return as_dtype(maths.multiply(x, conjugate(x)), real_dtype(x._dtype))
    return maths.square(x)


def _squared_deviation(x: Array, mean: Array) -> Array:
    return squared_magnitude(maths.subtract(as_dtype(x, mean._dtype), mean))


def _deviation_times(g: Array, x: Array, mean: Array, factor: float) -> Array:
    deviation = maths.subtract(as_dtype(x, mean._dtype), mean)
    return as_dtype(
        maths.multiply(deviation, as_dtype(maths.multiply(g, factor), mean._dtype)), x._dtype
    )


@dataclass
class Variance(Primitive):
    """The squared deviations of `x` from its own mean, summed and divided by `divisor`."""

    axes: Shape
    divisor: int
    constant_in = ("mean",)  # the deviations sum to zero
    holomorphic = False

    def infer(self, x: Array, mean: Array) -> Spec:
        return mean.shape, real_dtype(mean._dtype)

    def evaluate(self, x: Array, mean: Array) -> Array:
        untracked = [Array(array._data, array._device) for array in (x, mean)]
        return sum_of(_squared_deviation, untracked, self.axes, self.divisor)

    @vjp("x")
    def grad(self, g: Array, x: Array, mean: Array) -> Array:
        return fused(_deviation_times, g, x, mean, 2 / self.divisor if self.divisor else np.inf)


@dataclass
class ArgExtremum(Primitive):
    """The position of the first maximum or minimum along an axis."""

    axis: int
    kind: Fold
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        return with_ones(x.shape, (self.axis,)), INT64

    def forward(self, out: Buffer, x: Buffer) -> None:
        if reductions.search(self.kind, x, around(x.shape, self.axis), out):
            return
        if not blocks.is_large(x):
            self._find(x, out)
            return
        for target, sources in blocks.reduction_groups(x.shape, (self.axis,)):
            best, out[target] = self._search(x, next(sources))
            for block in sources:
                values, places = self._search(x, block)
                # As in NumPy, the first NaN wins.
                beats = values > best if self.kind is Fold.MAXIMUM else values < best
                beats |= (values != values) & (best == best)
                np.copyto(best, values, where=beats)
                np.copyto(out[target], places, where=beats)

    def _find(self, x: Buffer, out: Buffer | None = None) -> Any:
        find = x.argmax if self.kind is Fold.MAXIMUM else x.argmin
        return find(self.axis, out=out, keepdims=True)

    def _search(self, x: Buffer, block: blocks.Block) -> tuple[Buffer, Buffer]:
        """Give the extremes of a block, and their positions in the whole."""
        part, start = x[block], block[self.axis].start
        if part.shape[self.axis] == 1:
            return part.copy(), np.array(start)
        places = self._find(part)
        return np.take_along_axis(part, places, self.axis), places + start
