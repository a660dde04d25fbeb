"""Linear interpolation between sample points."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import parse_float
from mxops._base.dtypes import COMPLEX128, COMPLEXES, FLOAT64, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import concat
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Operand, select
from mxops._ops.indexing import Index, Scatter, np_argsort, take
from mxops._ops.reduction import beside


class Interpolate(Primitive):
    """The line through the points (xp, fp) at `x`, level beyond its ends."""

    def infer(self, x: Array, xp: Array, fp: Array) -> Spec:
        return x.shape, fp._dtype

    def forward(self, out: Buffer, x: Buffer, xp: Buffer, fp: Buffer) -> None:
        def fill(part: Buffer, places: Buffer) -> None:
            part[...] = np.interp(places, xp, fp)

        blocks.apply(fill, out, x)

    @vjp("x", "xp", "fp")
    def grad(self, g: Array, x: Array, xp: Array, fp: Array) -> list[Array]:
        cells = np.searchsorted(xp._data, x._data.reshape(-1), "right").reshape(x.shape)
        low, high = (np.maximum(cells - 1, 0), ...), (np.minimum(cells, xp.size - 1), ...)
        start, end = Index(xp.shape, low), Index(xp.shape, high)

        def shared(values: Array, weight: Array) -> Array:
            later = maths.multiply(values, as_dtype(weight, values._dtype))
            earlier = Scatter(xp.shape, low)(maths.subtract(values, later))
            return maths.add(earlier, Scatter(xp.shape, high)(later))

        width = maths.subtract(end(xp), start(xp))
        level = maths.equal(width, 0)
        width = select(level, 1, width)
        weight = select(level, 0, maths.divide(maths.subtract(x, start(xp)), width))
        rise = as_dtype(maths.multiply(g, maths.subtract(end(fp), start(fp))), FLOAT64)
        dx = maths.divide(rise, width)
        return [dx, shared(maths.negative(dx), weight), shared(g, weight)]


def _ends(vector: Array) -> tuple[Array, Array]:
    first, last = (Index(vector.shape, (span, ...)) for span in (slice(1), slice(-1, None)))
    return first(vector), last(vector)


def _one_period(xp: Array, fp: Array, period: float) -> tuple[Array, Array]:
    """Bring the points into [0, period), in order, and add the nearest one beyond each end."""
    xp = maths.mod(xp, period)
    order = np_argsort(xp)
    xp, fp = take(xp, order), take(fp, order)
    (x_first, x_last), (f_first, f_last) = _ends(xp), _ends(fp)
    return (
        concat(maths.subtract(x_last, period), xp, maths.add(x_first, period), dim=0),
        concat(f_last, fp, f_first, dim=0),
    )


@operator("_npi_interp")
def interp(
    x: Any,
    xp: Any,
    fp: Any,
    left: Operand | None = None,
    right: Operand | None = None,
    period: float | None = None,
) -> Array:
    """Interpolate linearly, in float64, between points whose `xp` increase or have a `period`."""
    given = [value for value in (x, xp, fp) if isinstance(value, Array)]
    like = given[0] if given else None
    for name, value in ("x", x), ("xp", xp):
        require_real(name, beside(like, value)._dtype)
    is_complex = beside(like, fp)._dtype in COMPLEXES
    x, xp = beside(like, x, FLOAT64), beside(like, xp, FLOAT64)
    fp = beside(like, fp, COMPLEX128 if is_complex else FLOAT64)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ArgumentError(
            f"xp and fp must be non-empty vectors of one length, got shapes {xp.shape}, {fp.shape}"
        )
    if period is not None:
        length = abs(parse_float("period", period))
        if not length:
            raise ArgumentError("period must not be 0")
        return Interpolate()(maths.mod(x, length), *_one_period(xp, fp, length))
    result = Interpolate()(x, xp, fp)
    for value, beyond, end in (left, maths.less, 0), (right, maths.greater, -1):
        if value is not None:
            outside = beyond(x, Index(xp.shape, (end, ...))(xp))
            result = select(outside, beside(fp, value, fp._dtype), result)
    return result
