"""Special functions and their gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from mxops._backend import arithmetic
from mxops._backend.interface import Buffer
from mxops._base.dtypes import FLOAT64
from mxops._core.array import Array
from mxops._ops.elementwise import Elementwise
from mxops._ops.maths import exp, multiply, negative, square

_ERF_SLOPE = 2 / math.sqrt(math.pi)  # at zero
_BERNOULLI = [
    Fraction(text) for text in ["1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6"]
]
_RECURRENCES = 12  # bring a positive argument to where the asymptotic series is exact

_erf, _erfc = arithmetic.special("erf"), arithmetic.special("erfc")


def _value(function: Callable[[Buffer, Buffer], None], x: Buffer) -> Buffer:
    out = np.empty_like(x)
    function(x, out)
    return out


def _polynomial(coefficients: list[float], x: Buffer) -> Buffer:
    """Evaluate by Horner's rule. The constant term comes first."""
    total = np.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _erfinv(y: Buffer, out: Buffer) -> None:
    """Refine Winitzki's estimate, good to three digits, by Halley's method, which triples them."""
    size = np.absolute(y.astype(FLOAT64))
    logarithm = np.log1p(size) + np.log1p(-size)
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    x = np.sqrt(np.sqrt(middle * middle - logarithm / 0.147) - middle)
    x = np.where(size < 0.01, size / _ERF_SLOPE, x)
    for _ in range(2 if out.dtype == FLOAT64 else 1):
        error = _value(_erf, x) - size
        if out.dtype == FLOAT64:
            error = np.where(size < 0.5, error, (1 - size) - _value(_erfc, x))
        x = x - error / (_ERF_SLOPE * np.exp(-x * x) + x * error)
    out[...] = np.copysign(np.where(size == 1, np.inf, x), y)


def _cotangent_derivative(order: int) -> list[float]:
    """Give the coefficients of that derivative of cot, as a polynomial in cot."""
    terms = np.polynomial.Polynomial([0, 1])
    for _ in range(order):
        terms = terms.deriv() * np.polynomial.Polynomial([-1, 0, -1])
    return [float(coefficient) for coefficient in terms.coef]


def _polygamma(order: int, x: Buffer, out: Buffer) -> None:
    """Reflect to positive arguments, step up by the recurrence, and sum the asymptotic series."""
    x = x.astype(FLOAT64)
    z = np.where(x <= 0, 1 - x, x)
    total = np.zeros_like(z)
    for _ in range(_RECURRENCES):
        total = total + functools.reduce(np.multiply, [1 / z] * (order + 1))
        z = z + 1
    series = [
        float(number * math.factorial(2 * k + order - 1) / math.factorial(2 * k))
        for k, number in enumerate(_BERNOULLI, start=1)
    ]
    inverse, factorial = 1 / z, math.factorial(order)
    tail = inverse * (factorial / 2 + inverse * _polynomial(series, inverse * inverse))
    tail = (tail + factorial / order) * inverse**order if order else tail - np.log(z)
    positive = (total * factorial + tail) * (-1) ** (order + 1)
    cotangent = 1 / np.tan((x - np.rint(x)) * math.pi)
    poles = _polynomial(_cotangent_derivative(order), cotangent) * math.pi ** (order + 1)
    reflected = np.where(x == np.rint(x), np.inf, positive * (-1) ** order - poles)
    out[...] = np.where(x <= 0, reflected, positive)


@functools.cache
def polygamma(order: int) -> Elementwise:
    """Give a derivative of the digamma function."""
    name = f"polygamma_{order}" if order else "digamma"
    return Elementwise(
        name,
        functools.partial(_polygamma, order),
        lambda g, x: multiply(g, polygamma(order + 1)(x)),
    )


def _bell(x: Array) -> Array:
    return multiply(exp(negative(square(x))), _ERF_SLOPE)


def _bessel(x: Buffer, out: Buffer) -> None:
    out[...] = np.i0(x.astype(FLOAT64))


erf = Elementwise("erf", _erf, lambda g, x: multiply(g, _bell(x)))
erfinv = Elementwise(
    "erfinv", _erfinv, lambda g, result: multiply(g, multiply(exp(square(result)), 1 / _ERF_SLOPE))
)
digamma = polygamma(0)
gamma = Elementwise(
    "gamma",
    arithmetic.special("gamma"),
    lambda g, x, result: multiply(g, multiply(result, digamma(x))),
)
gammaln = Elementwise(
    "gammaln", arithmetic.special("gammaln"), lambda g, x: multiply(g, digamma(x))
)
i0 = Elementwise("i0", _bessel)
