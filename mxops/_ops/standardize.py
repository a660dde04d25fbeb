"""Standardising in differentiable steps: the twin of the normalisations' kernels."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_float
from mxops._base.dtypes import DType, accumulator
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._ops import maths
from mxops._ops.reduction import mean_over, moments_over


def parse_eps(eps: Any) -> float:
    number = parse_float("eps", eps)
    if not number >= 0:
        raise ArgumentError(f"eps must not be negative, got {eps!r}")
    return number


def require_parameter(name: str, parameter: Spec, channels: int, dtype: DType) -> None:
    """Check a per-channel vector for data of `dtype`."""
    shape, element = parameter
    if shape != (channels,):
        raise ArgumentError(f"{name} must have shape {(channels,)}, got {shape}")
    if element not in (dtype, accumulator(dtype)):
        raise ArgumentTypeError(
            f"{name} must be {accumulator(dtype)} for {dtype} data, got {element}"
        )


def require_least_rank(shape: Shape, least: int) -> None:
    if len(shape) < least:
        raise ArgumentError(f"data must have at least {least} dimensions, got shape {shape}")


def standardized(x: Array, axes: Shape, eps: float) -> tuple[Array, Array]:
    """Give `x` with mean 0 and variance 1 over `axes`, and the factor that scaled it."""
    mean, variance = moments_over(x, axes, x._dtype)
    inverse_std = maths.rsqrt(maths.add(variance, eps))
    return maths.multiply(maths.subtract(x, mean), inverse_std), inverse_std


def through_moments(g: Array, standard: Array, axes: Shape) -> Array:
    """Take from the gradient of standardised data what its own mean and variance absorb."""
    along = maths.multiply(standard, mean_over(maths.multiply(g, standard), axes))
    return maths.subtract(maths.subtract(g, mean_over(g, axes)), along)
