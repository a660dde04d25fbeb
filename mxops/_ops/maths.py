"""The table of elementwise functions and their gradients."""

from __future__ import annotations

import functools
import math

import numpy as np

from mxops._backend import arithmetic
from mxops._backend.interface import Buffer
from mxops._base.dtypes import COMPLEXES, FLOAT64, FLOATS, INEXACT, complex_dtype
from mxops._core.array import Array
from mxops._ops.copies import as_dtype
from mxops._ops.elementwise import (
    Elementwise,
    Function,
    Gradient,
    NotHolomorphic,
    OnIntegers,
    Predicate,
    RealValued,
    select,
)


def _exact(
    name: str, function: Function, *gradients: Gradient, takes_complex: bool | None = None
) -> Elementwise:
    """Make a function that takes integers as they are."""
    return Elementwise(
        name, function, *gradients, on_integers=function, takes_complex=takes_complex
    )


def _rounding(name: str, function: Function) -> Elementwise:
    return Elementwise(name, function, None, on_integers=np.positive)


def _logical(function: np.ufunc) -> Predicate:
    @functools.wraps(function, ("__name__", "nin", "types"), ())
    def test(*inputs: Buffer, out: Buffer) -> None:  # CuPy's has no loop for complex numbers
        function(*[x != 0 if x.dtype in COMPLEXES else x for x in inputs], out=out)

    return Predicate(test)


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


def _rcbrt(x: Buffer, out: Buffer) -> None:
    np.reciprocal(np.cbrt(x, out=out), out=out)


def _scaling(factor: float) -> Function:
    return lambda x, out: np.multiply(x, factor, out=out)


def _sign(x: Buffer, out: Buffer) -> None:
    """As in MXNet, a real NaN gives 0. A complex number gives x / |x|, as in NumPy 2."""
    if x.dtype not in COMPLEXES:
        np.subtract((x > 0).astype(x.dtype), (x < 0).astype(x.dtype), out=out)
        return
    size, infinite = np.absolute(x), [np.isinf(x.real), np.isinf(x.imag)]
    for part, result, is_infinite in zip(
        (x.real, x.imag), (out.real, out.imag), infinite, strict=True
    ):
        share = np.where(
            infinite[0] ^ infinite[1], np.where(is_infinite, np.sign(part), 0), part / size
        )
        result[...] = np.where(size == 0, 0, share)


def _imaginary_part(x: Buffer, out: Buffer) -> None:
    out[...] = x.imag if x.dtype in COMPLEXES else 0


def _fmod(x: Buffer, y: Buffer, out: Buffer) -> None:
    out[...] = np.where(y == 0, np.zeros_like(x, shape=()), np.fmod(x, y))


def _copysign(x: Buffer, y: Buffer, out: Buffer) -> None:
    if x.dtype in FLOATS:
        np.copysign(x, y, out=out)
    else:
        out[...] = np.where((x < 0) == (y < 0), x, -x)


def _ldexp(x: Buffer, y: Buffer, out: Buffer) -> None:
    """The exponent may be a fraction, and 2**y may be out of range where the result is not."""
    exponent = y.astype(FLOAT64)
    half = np.floor(exponent / 2)
    out[...] = x.astype(FLOAT64) * np.exp2(half) * np.exp2(exponent - half)


def _spacing(x: Buffer, out: Buffer) -> None:
    np.subtract(np.nextafter(x, np.where(x < 0, -np.inf, np.inf).astype(x.dtype)), x, out=out)


def _unless_integer(g: Array) -> Array:
    """A remainder of integers has a zero gradient, as in MXNet."""
    return g if g._dtype in INEXACT else multiply(g, 0)


def _power_grad_x(g: Array, x: Array, y: Array) -> Array:
    # x**0 is constant, and must not give 0 * infinity at x = 0.
    return multiply(g, multiply(y, power(x, select(equal(y, 0), 1, subtract(y, 1)))))


def _power_grad_y(g: Array, x: Array, result: Array) -> Array:
    return multiply(g, multiply(result, log(select(equal(x, 0), 1, x))))


equal = Predicate(np.equal)
not_equal = Predicate(np.not_equal)
greater = Predicate(np.greater, takes_complex=False)
greater_equal = Predicate(np.greater_equal, takes_complex=False)
less = Predicate(np.less, takes_complex=False)
less_equal = Predicate(np.less_equal, takes_complex=False)
logical_and = _logical(np.logical_and)
logical_or = _logical(np.logical_or)
logical_xor = _logical(np.logical_xor)
logical_not = _logical(np.logical_not)
isnan = Predicate(np.isnan)
isinf = Predicate(np.isinf)
isfinite = Predicate(np.isfinite)
signbit = Predicate(np.signbit)
iscomplex = Predicate(lambda x, out: np.not_equal(np.imag(x), 0, out=out), "iscomplex", True)
isreal = Predicate(lambda x, out: np.equal(np.imag(x), 0, out=out), "isreal", True)
isposinf = Predicate(lambda x, out: np.equal(x, np.inf, out=out), "isposinf")
isneginf = Predicate(lambda x, out: np.equal(x, -np.inf, out=out), "isneginf")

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
    "mod",
    arithmetic.modulo,
    _unless_integer,
    lambda g, x, y: negative(multiply(_unless_integer(g), floor_divide(x, y))),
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
    takes_complex=False,
)
minimum = _exact(
    "minimum",
    np.minimum,
    lambda g, x, y: _masked(g, less_equal(x, y)),
    lambda g, x, y: _masked(g, greater(x, y)),
    takes_complex=False,
)
fmax = _exact(
    "fmax",
    np.fmax,
    lambda g, x, result: _masked(g, equal(x, result)),
    lambda g, x, result: _masked(g, not_equal(x, result)),
    takes_complex=False,
)
fmin = _exact(
    "fmin",
    np.fmin,
    lambda g, x, result: _masked(g, equal(x, result)),
    lambda g, x, result: _masked(g, not_equal(x, result)),
    takes_complex=False,
)
fmod = _exact(
    "fmod",
    _fmod,
    _unless_integer,
    lambda g, x, y: negative(multiply(_unless_integer(g), trunc(divide(x, y)))),
)

negative: Elementwise = _exact("negative", np.negative, lambda g: negative(g))
positive = _exact("positive", np.positive, lambda g: g)
sign = Elementwise("sign", _sign, None, on_integers=np.sign, takes_complex=True)
sign_ste = Elementwise("sign_ste", _sign, lambda g: g, on_integers=np.sign)
round_ste = Elementwise("round_ste", _round_half_away, lambda g: g, on_integers=np.positive)
absolute = RealValued("abs", np.absolute, lambda g, x: _absolute_grad(g, x))
square = _exact("square", np.square, lambda g, x: multiply(g, add(x, x)))
floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
trunc: Elementwise = _rounding("trunc", np.trunc)
round_half_even = _rounding("rint", np.rint)
round_half_away = _rounding("round", _round_half_away)
round_half_down = _rounding("rint", _round_half_down)

sqrt = Elementwise("sqrt", np.sqrt, lambda g, result: divide(g, add(result, result)))
rsqrt = Elementwise(
    "rsqrt",
    _rsqrt,
    lambda g, x, result: multiply(g, divide(result, multiply(x, -2))),
    takes_complex=True,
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
arccosh = Elementwise("arccosh", np.arccosh, lambda g, x: _arccosh_grad(g, x))
arctanh = Elementwise("arctanh", np.arctanh, lambda g, x: divide(g, _one_less_square(x)))
degrees = Elementwise("degrees", _scaling(180 / math.pi), lambda g: multiply(g, 180 / math.pi))
radians = Elementwise("radians", _scaling(math.pi / 180), lambda g: multiply(g, math.pi / 180))
rcbrt = Elementwise(
    "rcbrt", _rcbrt, lambda g, x, result: multiply(g, divide(result, multiply(x, -3)))
)
spacing = Elementwise("spacing", _spacing, None)
hypot = Elementwise(
    "hypot",
    np.hypot,
    lambda g, x, result: multiply(g, divide(x, result)),
    lambda g, y, result: multiply(g, divide(y, result)),
)
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    lambda g, x, y: multiply(g, divide(y, add(square(x), square(y)))),
    lambda g, x, y: negative(multiply(g, divide(x, add(square(x), square(y))))),
)
logaddexp = Elementwise(
    "logaddexp",
    np.logaddexp,
    lambda g, x, result: multiply(g, exp(subtract(x, result))),
    lambda g, y, result: multiply(g, exp(subtract(y, result))),
)
ldexp: Elementwise = _exact(
    "ldexp",
    _ldexp,
    lambda g, y: ldexp(g, y),
    lambda g, result: multiply(g, multiply(result, math.log(2))),
)
copysign = _exact(
    "copysign",
    _copysign,
    lambda g, x, y: select(equal(signbit(x), signbit(y)), g, negative(g)),
    None,
)
heaviside = Elementwise("heaviside", np.heaviside, None, lambda g, x: _masked(g, equal(x, 0)))

gcd = OnIntegers("gcd", np.gcd)
lcm = OnIntegers("lcm", np.lcm)
invert = OnIntegers("invert", np.invert)
bitwise_and = OnIntegers("bitwise_and", np.bitwise_and)
bitwise_or = OnIntegers("bitwise_or", np.bitwise_or)
bitwise_xor = OnIntegers("bitwise_xor", np.bitwise_xor)
left_shift = OnIntegers("bitwise_left_shift", np.left_shift)
right_shift = OnIntegers("bitwise_right_shift", np.right_shift)

conjugate: Elementwise = _exact("conjugate", np.conjugate, lambda g: conjugate(g))
real = RealValued("real", lambda x, out: np.positive(x.real, out=out), lambda g: g)
imag = RealValued("imag", _imaginary_part, lambda g: multiply(_as_complex(g), 1j))
angle = RealValued(
    "angle",
    lambda x, out: np.arctan2(x.imag, x.real, out=out),
    lambda g, x: multiply(_as_complex(g), _turning(_as_complex(x))),
    takes_integers=False,
)
_unit = NotHolomorphic("unit", _sign, lambda g, x: _unit_grad(g, x))


def from_parts(x: Array, y: Array) -> Array:
    """Give `x + 1j * y`."""
    return add(_as_complex(x), multiply(_as_complex(y), 1j))


def _as_complex(x: Array) -> Array:
    return as_dtype(x, complex_dtype(x._dtype))


def _nonzero(x: Array) -> Array:
    return select(equal(x, 0), 1, x)


def _turning(x: Array) -> Array:
    """Give the gradient of the angle, and 0 at 0."""
    return select(equal(x, 0), 0, divide(1j, conjugate(_nonzero(x))))


def _unit_grad(g: Array, x: Array) -> Array:
    """Differentiate x / |x|, which moves only across x."""
    across = imag(multiply(g, conjugate(_unit(x))))
    return multiply(_as_complex(across), _turning(x))


def _absolute_grad(g: Array, x: Array) -> Array:
    return multiply(_as_complex(g), _unit(x)) if x._dtype in COMPLEXES else multiply(g, sign(x))


def _arccosh_grad(g: Array, x: Array) -> Array:
    if x._dtype in COMPLEXES:  # the root of the product is on the other branch left of zero
        return divide(g, multiply(sqrt(subtract(x, 1)), sqrt(add(x, 1))))
    return divide(g, sqrt(subtract(square(x), 1)))


def _one_less_square(x: Array) -> Array:
    return subtract(1, square(x))
