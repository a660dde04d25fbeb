"""Medians, quantiles and percentiles."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import modes
from mxops._base.attributes import ShapeLike, parse_choice
from mxops._base.dtypes import FLOAT64, INT64, DType, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.arrange import transpose
from mxops._ops.copies import as_dtype, view
from mxops._ops.indexing import Scatter
from mxops._ops.reduced_axes import count_over, np_axes
from mxops._ops.reduction import beside, mean_over

# From a count and a fraction, the place in the sorted data. It may lie between two elements.
Placing = Callable[[Buffer, Buffer], Buffer]


def _plotting_positions(alpha: float, beta: float) -> Placing:
    return lambda n, q: n * q + alpha + q * (1 - alpha - beta) - 1


# NumPy's methods, most of which are Hyndman and Fan's.
_METHODS: dict[str, Placing] = {
    "linear": lambda n, q: (n - 1) * q,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "inverted_cdf": lambda n, q: np.ceil(n * q) - 1,
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q) - 1 + np.floor(n * q)) / 2,
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "interpolated_inverted_cdf": _plotting_positions(0, 1),
    "hazen": _plotting_positions(0.5, 0.5),
    "weibull": _plotting_positions(0, 0),
    "median_unbiased": _plotting_positions(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_positions(3 / 8, 3 / 8),
}
# Where MXNet does not call NumPy, it settles a tie upwards.
_NATIVE_METHODS: dict[str, Placing] = _METHODS | {
    "nearest": lambda n, q: np.floor((n - 1) * q + 0.5)
}


@dataclass
class Quantiles(Primitive):
    """For each of the fractions `q / whole`, a value from each row."""

    placing: Placing
    whole: int
    skips_nan: bool
    constant_in = ("q",)

    def infer(self, rows: Array, q: Array) -> Spec:
        return (q.size, rows.shape[0]), rows._dtype

    def _places(self, ordered: Buffer, q: Buffer) -> tuple[Any, Any, Any]:
        """Give the columns below and above each result, and the weight of the latter."""
        count = np.full_like(q, ordered.shape[1], shape=len(ordered))
        if self.skips_nan:
            count -= np.isnan(ordered).sum(1)
        places = self.placing(count, q.reshape(-1, 1) / self.whole)
        places = np.maximum(np.minimum(places, count - 1), 0)
        if not self.skips_nan:  # NaN sorts last
            places = np.where(np.isnan(ordered[:, -1]), count - 1, places)
        below = places.astype(INT64)
        return below, np.ceil(places).astype(INT64), places - below

    def forward(self, out: Buffer, rows: Buffer, q: Buffer) -> None:
        if not ((q >= 0) & (q <= self.whole)).all():
            raise ArgumentError(f"q must be between 0 and {self.whole}, got {q}")
        ordered = np.sort(rows, 1)
        *columns, weight = self._places(ordered, q)
        row = np.arange(len(rows), like=rows)
        low, high = (ordered[row, column] for column in columns)
        out[...] = np.where(low == high, low, low * (1 - weight) + high * weight)

    @vjp("rows")
    def grad(self, g: Array, rows: Array, q: Array) -> Array:
        data = rows._data
        order, row = np.argsort(data, 1), np.arange(len(data), like=data)
        below, above, weight = self._places(np.take_along_axis(data, order, 1), q._data)
        low, high = (
            Scatter(rows.shape, (row, order[row, column], ...))(
                maths.multiply(g, Array(share.astype(g._dtype), g._device))
            )
            for column, share in ((below, 1 - weight), (above, weight))
        )
        return maths.add(low, high)


def _result_dtype(dtype: DType, skips_nan: bool) -> DType:
    """Follow NumPy where MXNet calls it, and otherwise MXNet."""
    require_real("a", dtype)
    if skips_nan:
        return FLOAT64 if dtype.kind in "biu" else dtype
    return FLOAT64 if dtype == FLOAT64 else modes.default_float()


def _quantiles(a: Array, q: Any, axis: ShapeLike, keepdims: Any, primitive: Quantiles) -> Array:
    axes, shape = np_axes(a.shape, axis, keepdims)
    dtype, fractions = _result_dtype(a._dtype, primitive.skips_nan), beside(a, q, FLOAT64)
    order = (*(other for other in range(a.ndim) if other not in axes), *axes)
    x = as_dtype(a, dtype if dtype.itemsize > 2 else modes.default_float())
    x = x if order == tuple(range(a.ndim)) else transpose(x, order)
    rows = view(x, (math.prod(shape), count_over(a.shape, axes)))
    found = primitive(rows if rows.shape[1] else mean_over(rows, (1,)), fractions)  # NaN, if empty
    return view(as_dtype(found, dtype), fractions.shape + shape)


def _native(name: str, whole: int) -> Operator:
    def body(
        a: Array,
        q: Any,
        axis: ShapeLike = None,
        overwrite_input: bool | None = None,
        interpolation: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        """Give the value below which each share `q` of the data lies. `a` is never overwritten."""
        method = parse_choice("interpolation", interpolation, tuple(_METHODS))
        return _quantiles(a, q, axis, keepdims, Quantiles(_NATIVE_METHODS[method], whole, False))

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _skipping_nan(name: str, whole: int) -> Operator:
    def body(
        a: Array,
        q: Any,
        axis: ShapeLike = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        """Give the value below which each share `q` of the data lies, leaving out NaN."""
        placing = _METHODS[parse_choice("method", method, tuple(_METHODS))]
        return _quantiles(a, q, axis, keepdims, Quantiles(placing, whole, True))

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


def _median(name: str, skips_nan: bool) -> Operator:
    def body(
        a: Array,
        axis: ShapeLike = None,
        overwrite_input: bool | None = None,
        keepdims: bool = False,
    ) -> Array:
        """Give the middle value over `axis`, or over all axes by default."""
        return _quantiles(a, 0.5, axis, keepdims, Quantiles(_METHODS["linear"], 1, skips_nan))

    body.__name__ = name
    return operator(f"_npi_{name}")(body)


quantile = _native("quantile", 1)
percentile = _native("percentile", 100)
nanquantile = _skipping_nan("nanquantile", 1)
nanpercentile = _skipping_nan("nanpercentile", 100)
median = _median("median", skips_nan=False)
nanmedian = _median("nanmedian", skips_nan=True)
