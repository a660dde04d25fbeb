"""Changing the colours of an RGB or grey picture. Only uint8 saturates; integers are truncated."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import REQUIRED, parse_float, parse_floats
from mxops._base.dtypes import FLOAT32, FLOAT64, DType
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.arrange import Transpose, np_split
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.elementwise import scalar_array, select
from mxops._ops.image.pictures import draw, require_picture
from mxops._ops.matrix import MatMul
from mxops._ops.random.generators import host_generator_for
from mxops._ops.reduction import mean_over, sum_over
from mxops._ops.streaming import fused
from mxops._ops.vision.operands import constant

Adjustment = Callable[[Array, float], Array]

_PEAKS = np.array([0, 2, 4]).reshape(3, 1, 1)  # the hues of red, green and blue
_LUMA = np.array([0.299, 0.587, 0.114])
# The principal components of ImageNet's colours, as columns, times their deviations.
_LIGHTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]


def _working(dtype: DType) -> DType:
    return FLOAT64 if dtype == FLOAT64 else FLOAT32


def _wide(x: Array) -> Array:
    return as_dtype(x, _working(x._dtype))


def _narrowed(x: Array, dtype: DType) -> Array:
    return as_dtype(maths.minimum(maths.maximum(x, 0), 255) if dtype == np.uint8 else x, dtype)


def _affine(x: Array, gain: Array, shift: Array, dtype: DType) -> Array:
    return _narrowed(maths.add(maths.multiply(_wide(x), gain), shift), dtype)


def _number(value: float, data: Array) -> Array:
    """Make a drawn number an array, since `fused` would compile anew for each value."""
    return scalar_array(value, _working(data._dtype), data._device)


def _as_rows(data: Array) -> Array:
    """See a picture as rows of levels, since an innermost axis of 3 is slow to loop over."""
    return view(data, (data.shape[0], math.prod(data.shape[1:])))


def _brightness(data: Array, factor: float) -> Array:
    return fused(_affine, data, _number(factor, data), _number(0, data), data._dtype)


def _contrast(data: Array, factor: float) -> Array:
    _, width, channels = data.shape
    rows = _wide(_as_rows(data))
    shares = np.tile(_LUMA if channels == 3 else 1.0, width) * (1 - factor) / max(width, 1)
    grey = sum_over(maths.multiply(mean_over(rows, (0,)), constant(shares, rows)), (1,))
    return fused(_affine, data, _number(factor, data), view(grey, ()), data._dtype)


def _saturation(data: Array, factor: float) -> Array:
    if data.shape[2] == 1:
        return copy(data)
    pixels = _wide(view(data, (data.size // 3, 3)))
    mixture = constant(factor * np.eye(3) + (1 - factor) * _LUMA[:, None], pixels)
    return view(fused(_narrowed, MatMul()(pixels, mixture), data._dtype), data.shape)


def _brightest(red: Array, green: Array, blue: Array) -> Array:
    return maths.maximum(maths.maximum(red, green), blue)


def _chroma(red: Array, green: Array, blue: Array, top: Array) -> Array:
    return maths.subtract(top, maths.minimum(maths.minimum(red, green), blue))


def _hue_of(red: Array, green: Array, blue: Array, top: Array, chroma: Array) -> Array:
    """Give the hue in sixths of a turn from red."""
    is_red, is_green = maths.equal(top, red), maths.equal(top, green)

    def choose(if_red: Array, if_green: Array, if_blue: Array) -> Array:
        return select(is_red, if_red, select(is_green, if_green, if_blue))

    lead = maths.subtract(choose(green, blue, red), choose(blue, red, green))
    offset = maths.divide(lead, select(maths.greater(chroma, 0), chroma, 1))
    return choose(offset, maths.add(offset, 2), maths.add(offset, 4))


def _level(hue: Array, top: Array, chroma: Array, peak: Array, dtype: DType) -> Array:
    """Give the channel that is brightest within a sixth of a turn from the hue `peak`."""
    angle = maths.subtract(hue, peak)
    turns = maths.round_half_even(maths.divide(angle, 6))
    distance = maths.absolute(maths.subtract(angle, maths.multiply(turns, 6)))
    drop = maths.minimum(maths.maximum(maths.subtract(distance, 1), 0), 1)
    return _narrowed(maths.subtract(top, maths.multiply(chroma, drop)), dtype)


def _hue(data: Array, turns: float) -> Array:
    if data.shape[2] == 1:
        return copy(data)
    planes = np_split(_wide(Transpose((2, 0, 1))(data)), 3)
    top = fused(_brightest, *planes)
    chroma = fused(_chroma, *planes, top)
    peaks = constant(_PEAKS - 6 * (turns % 1), top)
    levels = fused(_level, fused(_hue_of, *planes, top, chroma), top, chroma, peaks, data._dtype)
    return Transpose((1, 2, 0))(levels)


def _lighting(data: Array, alpha: Sequence[float]) -> Array:
    require_picture(data)
    if data.shape[2] == 1:
        return copy(data)
    shifts = np.tile(_LIGHTS @ alpha, data.shape[1])
    shift = constant(shifts, data, _working(data._dtype))
    return view(fused(_affine, _as_rows(data), _number(1, data), shift, data._dtype), data.shape)


def _parse_amount(name: str, value: Any) -> float:
    number = parse_float(name, value)
    if not 0 <= number < math.inf:
        raise ArgumentError(f"{name} must be finite and at least 0, got {value!r}")
    return number


def _random_adjustment(name: str, adjust: Adjustment, summary: str) -> Operator:
    def body(data: Array, min_factor: float = REQUIRED, max_factor: float = REQUIRED) -> Array:
        require_picture(data)
        low, high = _parse_amount("min_factor", min_factor), _parse_amount("max_factor", max_factor)
        return adjust(data, draw(data, low, high))

    body.__name__, body.__doc__ = name, f"{summary}, drawn from `min_factor` to `max_factor`."
    return operator(f"_image_{name}")(body)


random_brightness = _random_adjustment("random_brightness", _brightness, "Multiply by a factor")
random_contrast = _random_adjustment(
    "random_contrast", _contrast, "Scale the distance from the picture's mean grey by a factor"
)
random_saturation = _random_adjustment(
    "random_saturation", _saturation, "Scale each pixel's distance from its own grey by a factor"
)
random_hue = _random_adjustment("random_hue", _hue, "Rotate the hue by a number of turns")


@operator("_image_random_color_jitter")
def random_color_jitter(
    data: Array,
    brightness: float = REQUIRED,
    contrast: float = REQUIRED,
    saturation: float = REQUIRED,
    hue: float = REQUIRED,
) -> Array:
    """Change each of the four by up to the given amount either way, in random order."""
    require_picture(data)
    steps: list[tuple[Adjustment, int, float]] = [
        (_brightness, 1, _parse_amount("brightness", brightness)),
        (_contrast, 1, _parse_amount("contrast", contrast)),
        (_saturation, 1, _parse_amount("saturation", saturation)),
        (_hue, 0, _parse_amount("hue", hue)),
    ]
    result = data
    for adjust, neutral, amount in sorted(filter(lambda s: s[2], steps), key=lambda _: draw(data)):
        result = adjust(result, neutral + draw(data, -amount, amount))
    return copy(data) if result is data else result


@operator("_image_adjust_lighting")
def adjust_lighting(data: Array, alpha: Sequence[float] = REQUIRED) -> Array:
    """Add `alpha` deviations of each principal component of ImageNet's colours, as AlexNet did."""
    amounts = parse_floats("alpha", alpha)
    if len(amounts) != 3:
        raise ArgumentError(f"alpha must have 3 values, got {alpha!r}")
    return _lighting(data, amounts)


@operator("_image_random_lighting")
def random_lighting(data: Array, alpha_std: float = 0.05) -> Array:
    """Do `adjust_lighting` with a normally distributed `alpha`."""
    deviation = _parse_amount("alpha_std", alpha_std)
    return _lighting(data, host_generator_for(data._device).normal(0, deviation, 3).tolist())
