"""The table of elementwise functions and their gradients."""

from __future__ import annotations

import math

import numpy as np

from mxops._backend import arithmetic
from mxops._backend.interface import Buffer
from mxops._core.array import Array
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import Elementwise, Function, Gradient, Predicate, select


def _exact(name: str, function: Function, *gradients: Gradient) -> Elementwise:
    """Make a function that takes integers as they are."""
    return Elementwise(name, function, *gradients, on_integers=function)


def _rounding(name: str, function: Function) -> Elementwise:
    return Elementwise(name, function, None, on_integers=np.positive)


def _masked(g: Array, mask: Array) -> Array:
    return multiply(g, as_dtype(mask, g._dtype))


def _divide_integers(x: Buffer, y: Buffer, out: Buffer) -> None:
    below = x // y
    np.add(below, (below < 0) & (below * y != x), out=out)  # toward zero


def _power_of_integers(x: Buffer, y: Buffer, out: Buffer) -> None:
    out[...] = np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.abs(y)))


def _round_half_away(x: Buffer, out: Buffer) -> None:
    whole = np.trunc(x)
    np.add(whole, np.where(np.abs(x - whole) >= 0.5, np.sign(x), np.zeros_like(x)), out=out)


def _round_half_down(x: Buffer, out: Buffer) -> None:
    below = np.floor(x)
    out[...] = np.where(x - below <= 0.5, below, np.ceil(x))


def _rsqrt(x: Buffer, out: Buffer) -> None:
    np.reciprocal(np.sqrt(x, out=out), out=out)


def _power_grad_x(g: Array, x: Array, y: Array) -> Array:
    # x**0 is constant, and must not give 0 * infinity at x = 0.
    return multiply(g, multiply(y, power(x, select(equal(y, 0), 1, subtract(y, 1)))))


def _power_grad_y(g: Array, x: Array, result: Array) -> Array:
    return multiply(g, multiply(result, log(select(equal(x, 0), 1, x))))


equal = Predicate(np.equal)
not_equal = Predicate(np.not_equal)
greater = Predicate(np.greater)
greater_equal = Predicate(np.greater_equal)
less = Predicate(np.less)
less_equal = Predicate(np.less_equal)
logical_and = Predicate(np.logical_and)
logical_or = Predicate(np.logical_or)
logical_xor = Predicate(np.logical_xor)
logical_not = Predicate(np.logical_not)
isnan = Predicate(np.isnan)
isinf = Predicate(np.isinf)
isfinite = Predicate(np.isfinite)

add: Elementwise = _exact("add", np.add, lambda g: g, lambda g: g)
subtract: Elementwise = _exact("subtract", np.subtract, lambda g: g, lambda g: negative(g))
multiply: Elementwise = _exact(
    "multiply", np.multiply, lambda g, y: multiply(g, y), lambda g, x: multiply(g, x)
)
divide: Elementwise = Elementwise(
    "divide",
    np.divide,
    lambda g, y: divide(g, y),
    lambda g, x, y: negative(multiply(g, divide(divide(x, y), y))),
    on_integers=_divide_integers,
)
floor_divide = _exact("floor_divide", arithmetic.floor_divide, None, None)
mod = _exact(
    "mod", arithmetic.modulo, lambda g: g, lambda g, x, y: negative(multiply(g, floor_divide(x, y)))
)
power: Elementwise = Elementwise(
    "power", np.power, _power_grad_x, _power_grad_y, on_integers=_power_of_integers
)
# At a tie, the first operand takes the gradient.
maximum = _exact(
    "maximum",
    np.maximum,
    lambda g, x, y: _masked(g, greater_equal(x, y)),
    lambda g, x, y: _masked(g, less(x, y)),
)
minimum = _exact(
    "minimum",
    np.minimum,
    lambda g, x, y: _masked(g, less_equal(x, y)),
    lambda g, x, y: _masked(g, greater(x, y)),
)

negative: Elementwise = _exact("negative", np.negative, lambda g: negative(g))
sign = _exact("sign", np.sign, None)
absolute = _exact("abs", np.absolute, lambda g, x: multiply(g, sign(x)))
square = _exact("square", np.square, lambda g, x: multiply(g, add(x, x)))
floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
trunc = _rounding("trunc", np.trunc)
round_half_even = _rounding("around", np.rint)
round_half_away = _rounding("round", _round_half_away)
round_half_down = _rounding("rint", _round_half_down)

sqrt = Elementwise("sqrt", np.sqrt, lambda g, result: divide(g, add(result, result)))
rsqrt = Elementwise(
    "rsqrt", _rsqrt, lambda g, x, result: multiply(g, divide(result, multiply(x, -2)))
)
cbrt = Elementwise("cbrt", np.cbrt, lambda g, result: divide(g, multiply(square(result), 3)))
reciprocal = Elementwise("reciprocal", np.reciprocal, lambda g, x: negative(divide(g, square(x))))
exp: Elementwise = Elementwise("exp", np.exp, lambda g, result: multiply(g, result))
expm1 = Elementwise("expm1", np.expm1, lambda g, x: multiply(g, exp(x)))
log: Elementwise = Elementwise("log", np.log, lambda g, x: divide(g, x))
log2 = Elementwise("log2", np.log2, lambda g, x: divide(g, multiply(x, math.log(2))))
log10 = Elementwise("log10", np.log10, lambda g, x: divide(g, multiply(x, math.log(10))))
log1p = Elementwise("log1p", np.log1p, lambda g, x: divide(g, add(x, 1)))
sin: Elementwise = Elementwise("sin", np.sin, lambda g, x: multiply(g, cos(x)))
cos: Elementwise = Elementwise("cos", np.cos, lambda g, x: negative(multiply(g, sin(x))))
tan = Elementwise("tan", np.tan, lambda g, result: multiply(g, add(square(result), 1)))
arcsin = Elementwise("arcsin", np.arcsin, lambda g, x: divide(g, sqrt(_one_less_square(x))))
arccos = Elementwise(
    "arccos", np.arccos, lambda g, x: negative(divide(g, sqrt(_one_less_square(x))))
)
arctan = Elementwise("arctan", np.arctan, lambda g, x: divide(g, add(square(x), 1)))
sinh: Elementwise = Elementwise("sinh", np.sinh, lambda g, x: multiply(g, cosh(x)))
cosh: Elementwise = Elementwise("cosh", np.cosh, lambda g, x: multiply(g, sinh(x)))
tanh = Elementwise("tanh", np.tanh, lambda g, result: multiply(g, _one_less_square(result)))
arcsinh = Elementwise("arcsinh", np.arcsinh, lambda g, x: divide(g, sqrt(add(square(x), 1))))
arccosh = Elementwise("arccosh", np.arccosh, lambda g, x: divide(g, sqrt(subtract(square(x), 1))))
arctanh = Elementwise("arctanh", np.arctanh, lambda g, x: divide(g, _one_less_square(x)))
erf = Elementwise(
    "erf",
    arithmetic.special("erf"),
    lambda g, x: multiply(g, multiply(exp(negative(square(x))), 2 / math.sqrt(math.pi))),
)


def _one_less_square(x: Array) -> Array:
    return subtract(1, square(x))
