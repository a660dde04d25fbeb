"""MXNet's conversions between numbers and integers that travel with a `min` and a `max`.

As in its oneDNN builds, 0 is always the integer 0, and only the larger magnitude of a range counts.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mxops._base.attributes import parse_choice, parse_float
from mxops._base.dtypes import FLOAT32, FLOAT64, INT32, DType, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.copies import as_dtype, copy, copy_as, stop_gradient, view
from mxops._ops.creation import filled
from mxops._ops.elementwise import select
from mxops._ops.quantized.layers import INT8, UINT8, require_dtype
from mxops._ops.reduction import max_over, min_over
from mxops._ops.streaming import fused

Range = tuple[Array, Array]

# The integer at the end of a range. MXNet's operators differ in whether it is a whole one.
LEVELS = {INT8: 127.5, UINT8: 255.5, INT32: 2**31 - 0.5}


def parse_range(low: Array, high: Array, names: str = "min_data max_data") -> Range:
    """Copy two bounds as float32 of shape (1,)."""
    for name, bound in zip(names.split(), (low, high), strict=True):
        require_float(name, bound._dtype)
        if bound.size != 1:
            raise ArgumentError(f"{name} must hold one number, got shape {bound.shape}")
    low, high = (copy_as(as_dtype(stop_gradient(x), FLOAT32), (1,)) for x in (low, high))
    return low, high


def calibrated_range(low: Any, high: Any, like: Array) -> Range | None:
    if low is None or high is None:
        return None
    bounds = parse_float("min_calib_range", low), parse_float("max_calib_range", high)
    if not bounds[0] <= bounds[1]:
        raise ArgumentError(f"min_calib_range {low} must not be above max_calib_range {high}")
    return filled((1,), bounds[0], FLOAT32, like._device), filled(
        (1,), bounds[1], FLOAT32, like._device
    )


def measured_range(data: Array) -> Range:
    flat = view(data, (data.size,)) if data.size else filled((1,), 0, FLOAT32, data._device)
    return parse_range(min_over(flat, (0,)), max_over(flat, (0,)))


def reach(bounds: Range) -> Array:
    """Give the larger magnitude, without axes."""
    return view(maths.maximum(*map(maths.absolute, bounds)), ())


def symmetric(magnitude: Array) -> Range:
    return maths.negative(view(magnitude, (1,))), copy_as(magnitude, (1,))


def unit(bounds: Range, dtype: DType, whole: bool = False) -> Array:
    """Give the number that the integer 1 stands for."""
    return maths.divide(reach(bounds), LEVELS[dtype] - whole / 2)


def inverse(x: Array, numerator: float = 1) -> Array:
    """Give `numerator / x`, but 0 for the empty range."""
    return select(maths.equal(x, 0), 0, maths.divide(numerator, x))


def _scaled(x: Array, factor: Array) -> Array:
    return maths.multiply(as_dtype(x, FLOAT32), factor)


def scaled(x: Array, factor: Array) -> Array:
    return fused(_scaled, x, factor)


def _rounded(x: Array, factor: Array, dtype: DType) -> Array:
    wide, limits = FLOAT64 if dtype == INT32 else FLOAT32, np.iinfo(dtype)
    whole = maths.round_half_even(maths.multiply(as_dtype(x, wide), as_dtype(factor, wide)))
    whole = select(maths.isnan(whole), 0, whole)
    return as_dtype(maths.minimum(maths.maximum(whole, limits.min), limits.max), dtype)


def rounded(x: Array, factor: Array, dtype: DType) -> Array:
    """Give the integers nearest to `x * factor` that `dtype` holds."""
    result = fused(_rounded, x, factor, dtype)
    result._edge = None
    return result


def encoded(x: Array, bounds: Range, dtype: DType, whole: bool = False) -> Array:
    return rounded(x, inverse(reach(bounds), LEVELS[dtype] - whole / 2), dtype)


def chosen_dtype(out_type: Any, low: Any, high: Any) -> DType:
    """Read `out_type`, whose 'auto' is uint8 for a calibrated range without negative numbers."""
    if parse_choice("out_type", out_type, ("auto", "int8", "uint8")) != "auto":
        return INT8 if out_type == "int8" else UINT8
    lowest = -math.inf if None in (low, high) else parse_float("min_calib_range", low)
    return UINT8 if lowest >= 0 else INT8


def _with_range(codes: Array, bounds: Range) -> list[Array]:
    return [codes, *(symmetric(reach(bounds)) if codes._dtype == INT8 else bounds)]


@operator("_contrib_quantize")
def quantize(
    data: Array, min_range: Array, max_range: Array, out_type: str = "uint8"
) -> list[Array]:
    """Round numbers in a range to uint8 or int8. Gives the integers, their min and their max."""
    require_float("data", data._dtype)
    dtype = np.dtype(parse_choice("out_type", out_type, ("int8", "uint8")))
    bounds = parse_range(min_range, max_range, "min_range max_range")
    return _with_range(encoded(data, bounds, dtype, whole=True), bounds)


@operator("_contrib_quantize_v2")
def quantize_v2(
    data: Array,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """Round numbers by a calibrated range, or else by their own. 8-bit data stays as it is."""
    dtype = chosen_dtype(out_type, min_calib_range, max_calib_range)
    bounds = calibrated_range(min_calib_range, max_calib_range, data)
    if data._dtype in (INT8, UINT8):
        top = LEVELS[data._dtype]
        natural: Any = calibrated_range(-top if data._dtype == INT8 else 0, top, data)
        return [copy(data), *(bounds or natural)]
    require_float("data", data._dtype)
    bounds = bounds or measured_range(data)
    return _with_range(encoded(data, bounds, dtype), bounds)


@operator("_contrib_dequantize")
def dequantize(data: Array, min_range: Array, max_range: Array, out_type: str = "float32") -> Array:
    """Give the float32 numbers that integers stand for."""
    parse_choice("out_type", out_type, ("float32",))
    require_dtype("data", data._dtype, *LEVELS)
    return scaled(data, unit(parse_range(min_range, max_range, "min_range max_range"), data._dtype))


@operator("_contrib_requantize")
def requantize(
    data: Array,
    min_range: Array,
    max_range: Array,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """Narrow int32 to 8 bits, by a calibrated range or else by that of the values."""
    require_dtype("data", data._dtype, INT32)
    dtype = chosen_dtype(out_type, min_calib_range, max_calib_range)
    numbers = dequantize(data, min_range, max_range)
    bounds = calibrated_range(min_calib_range, max_calib_range, data) or measured_range(numbers)
    low, high = symmetric(reach(bounds))
    low = low if dtype == INT8 else filled((1,), 0, FLOAT32, data._device)
    return [encoded(numbers, bounds, dtype, whole=True), low, high]
