"""Elementwise operators that have attributes, or several results."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_bool, parse_float, parse_int
from mxops._base.dtypes import (
    BOOL,
    COMPLEXES,
    FLOAT64,
    INEXACT,
    INT32,
    require_float,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arithmetic import apply, np_where
from mxops._ops.copies import as_dtype, copy
from mxops._ops.creation import np_array
from mxops._ops.elementwise import Elementwise, Operand, as_arrays, select
from mxops._ops.promotion import np_promote
from mxops._ops.streaming import fused


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Array:
    # The constant comes first, so that it takes the gradient at either corner.
    return maths.minimum(1, maths.maximum(0, maths.add(maths.multiply(x, alpha), beta)))


@operator("hard_sigmoid")
def hard_sigmoid(data: Array, alpha: float = 0.2, beta: float = 0.5) -> Array:
    """Limit `alpha * data + beta` to [0, 1]."""
    require_float("data", data._dtype)
    return fused(_hard_sigmoid, data, parse_float("alpha", alpha), parse_float("beta", beta))


def _smooth_l1(x: Array, curvature: float) -> Array:
    size = maths.absolute(x)
    line = maths.subtract(size, 0.5 / curvature)
    bowl = maths.multiply(maths.square(x), 0.5 * curvature)
    return select(maths.greater(size, 1 / curvature), line, bowl)


@operator("smooth_l1")
def smooth_l1(data: Array, scalar: float = 1.0) -> Array:
    """Give `(scalar * x)**2 / 2` within `1 / scalar**2` of zero, and lines of slope 1 beyond."""
    require_float("data", data._dtype)
    curvature = parse_float("scalar", scalar) ** 2
    if not curvature:
        raise ArgumentError(f"scalar must not be 0, got {scalar!r}")
    return fused(_smooth_l1, data, curvature)


def _quadratic(x: Array, a: float, b: float, c: float) -> Array:
    return maths.add(maths.multiply(maths.add(maths.multiply(x, a), b), x), c)


@operator("_contrib_quadratic")
def quadratic(data: Array, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Array:
    """Compute `a * data**2 + b * data + c`."""
    return fused(_quadratic, data, *map(parse_float, "abc", (a, b, c)))


_scale_gradient = Elementwise(
    "gradientmultiplier",
    lambda x, y, out: np.positive(x, out=out),
    lambda g, y: maths.multiply(g, y),
    None,
)


@operator("_contrib_gradientmultiplier")
def gradientmultiplier(data: Array, scalar: float = 1.0, is_int: bool = True) -> Array:
    """Copy an array, and multiply its gradient by `scalar`."""
    parse_bool("is_int", is_int)  # MXNet's note of how the scalar was written
    return _scale_gradient(data, parse_float("scalar", scalar))


def _around(x: Array, decimals: int) -> Array:
    scale, wide = 10.0 ** abs(decimals), as_dtype(x, x._dtype if x._dtype in INEXACT else FLOAT64)
    there, back = (maths.multiply, maths.divide) if decimals > 0 else (maths.divide, maths.multiply)
    return as_dtype(back(maths.round_half_even(there(wide, scale)), scale), x._dtype)


@operator("_npi_around")
def around(x: Operand, decimals: int = 0) -> Any:
    """Round to so many decimal places, halves to even."""
    places = parse_int("decimals", decimals)
    if abs(places) > sys.float_info.max_10_exp:
        raise ArgumentError(f"decimals is beyond the range of float64: {decimals}")
    if not isinstance(x, Array):
        return np.around(x, places)
    if not places or (places > 0 and x._dtype not in INEXACT):
        return maths.round_half_even(x)
    return fused(_around, x, places)


@operator("_npi_angle")
def angle(z: Operand, deg: bool = False) -> Any:
    """Give each number's angle from the positive real axis, in radians or in degrees."""
    radians = apply(maths.angle, np_promote, z)
    return apply(maths.degrees, np_promote, radians) if parse_bool("deg", deg) else radians


def _finite(x: Array, nan: float, posinf: float, neginf: float) -> Array:
    bounded = select(maths.isposinf(x), posinf, select(maths.isneginf(x), neginf, x))
    return select(maths.isnan(x), nan, bounded)


@operator("_npi_nan_to_num")
def nan_to_num(
    x: Operand, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Any:
    """Replace NaN, and the infinities, by default with the largest finite values."""
    if not isinstance(x, Array):
        return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    if x._dtype in COMPLEXES:
        parts = (nan_to_num(part(x), nan, posinf, neginf) for part in (maths.real, maths.imag))
        return maths.from_parts(*parts)
    if x._dtype not in INEXACT:
        return copy(x)
    most = float(np.nextafter(np.array(np.inf, x._dtype), np.zeros((), x._dtype)))
    high = most if posinf is None else parse_float("posinf", posinf)
    low = -most if neginf is None else parse_float("neginf", neginf)
    return fused(_finite, x, parse_float("nan", nan), high, low)


def _close(a: Array, b: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    bound = maths.add(maths.multiply(maths.absolute(b), rtol), atol)
    near = maths.less_equal(maths.absolute(maths.subtract(a, b)), bound)
    close = maths.logical_or(maths.logical_and(near, maths.isfinite(b)), maths.equal(a, b))
    if equal_nan:
        return maths.logical_or(close, maths.logical_and(maths.isnan(a), maths.isnan(b)))
    return close


def _as_arrays(*values: Any) -> list[Array]:
    """Read arguments that may be lists or numbers too. Beside an array, a number stays one."""
    first = next((x for x in values if isinstance(x, Array)), None)
    device = None if first is None else first._device
    return [
        x if isinstance(x, Array) or (device and np.isscalar(x)) else np_array(x, ctx=device)  # type: ignore[misc]
        for x in values
    ]


@operator("_npi_isclose")
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    """Tell where `|a - b| <= atol + rtol * |b|`."""
    pair = as_arrays(*np_promote(maths.divide, _as_arrays(a, b)))
    options = parse_float("rtol", rtol), parse_float("atol", atol)
    return fused(_close, *pair, *options, parse_bool("equal_nan", equal_nan))


@operator("_npi_float_power")
def float_power(x1: Any, x2: Any) -> Any:
    """Raise to a power in double precision."""
    wide = [
        as_dtype(x, np.result_type(x._dtype, FLOAT64)) if isinstance(x, Array) else x
        for x in _as_arrays(x1, x2)
    ]
    return apply(maths.power, np_promote, *wide)


@operator("_npi_divmod")
def divmod_(x1: Any, x2: Any) -> tuple[Array, Array]:
    """Give the quotient, rounded down, and the remainder."""
    pair = _as_arrays(x1, x2)
    return apply(maths.floor_divide, np_promote, *pair), apply(maths.mod, np_promote, *pair)


def _fractional(x: Any) -> Array:
    array, *_ = np_promote(maths.sqrt, _as_arrays(x))
    assert isinstance(array, Array)
    require_real("x", array._dtype)
    return array


@operator("_npi_modf")
def modf(x: Any) -> tuple[Array, Array]:
    """Give the fractional and the whole part, each with the sign of `x`."""
    values = _fractional(x)
    whole = maths.trunc(values)
    fraction = select(maths.isinf(values), 0, maths.subtract(values, whole))
    return fraction, whole


def _binary_exponent(x: Any, out: Any) -> None:
    out[...] = np.frexp(x.astype(FLOAT64))[1]


_exponent = Elementwise("frexp", _binary_exponent, None)


@operator("_npi_frexp")
def frexp(x: Any) -> tuple[Array, Array]:
    """Give a mantissa of magnitude in [0.5, 1), and the power of two that scales it to `x`."""
    values = _fractional(x)
    exponent = _exponent(as_dtype(values, FLOAT64))
    mantissa = maths.ldexp(as_dtype(values, FLOAT64), maths.negative(exponent))
    return as_dtype(mantissa, values._dtype), as_dtype(exponent, INT32)


def select_first(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """Take each element from the first choice whose condition holds, or else from `default`."""
    if not len(condlist) or len(condlist) != len(choicelist):
        raise ArgumentError(f"there are {len(condlist)} conditions for {len(choicelist)} choices")
    result = default
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        result = np_where(*_as_arrays(*_as_arrays(condition), choice, result))
    return result  # type: ignore[no-any-return]


def piecewise(
    x: Array, condlist: Any, funclist: Sequence[Callable[..., Any] | float], *args: Any, **kw: Any
) -> Array:
    """Take each function or constant where its condition holds. One more serves the rest."""
    conditions = list(condlist) if isinstance(condlist, (list, tuple)) else [condlist]
    if len(funclist) - len(conditions) not in (0, 1):
        raise ArgumentError(f"there are {len(conditions)} conditions for {len(funclist)} functions")
    values = [function(x, *args, **kw) if callable(function) else function for function in funclist]
    rest = values.pop() if len(values) > len(conditions) else 0
    masks = [as_dtype(np_array(condition, ctx=x._device), BOOL) for condition in conditions]
    return as_dtype(select_first(masks[::-1], values[::-1], np_where(x, rest, rest)), x._dtype)
