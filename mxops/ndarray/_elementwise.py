"""`nd`'s elementwise functions."""

from __future__ import annotations

from mxops._frontend.export import Function, export
from mxops._ops import maths
from mxops._ops.arithmetic import nd_binary, nd_same_shape, nd_unary
from mxops._ops.elementwise import Elementwise
from mxops.ndarray.ndarray import NDArray


def _unary(function: Elementwise) -> Function:
    """Make a function, which is a method of arrays too."""
    exported = export(nd_unary(function), NDArray)
    setattr(NDArray, function.name, exported)
    return exported


def _broadcast(name: str, function: Elementwise) -> Function:
    return export(nd_binary(f"broadcast_{name}", function), NDArray)


def _same_shape(name: str, function: Elementwise) -> Function:
    return export(nd_same_shape(f"elemwise_{name}", function), NDArray)


negative = _unary(maths.negative)
abs = _unary(maths.absolute)
sign = _unary(maths.sign)
square = _unary(maths.square)
reciprocal = _unary(maths.reciprocal)
floor = _unary(maths.floor)
ceil = _unary(maths.ceil)
trunc = fix = _unary(maths.trunc)
sqrt = _unary(maths.sqrt)
cbrt = _unary(maths.cbrt)
exp = _unary(maths.exp)
expm1 = _unary(maths.expm1)
log = _unary(maths.log)
log2 = _unary(maths.log2)
log10 = _unary(maths.log10)
log1p = _unary(maths.log1p)
sin = _unary(maths.sin)
cos = _unary(maths.cos)
tan = _unary(maths.tan)
arcsin = _unary(maths.arcsin)
arccos = _unary(maths.arccos)
arctan = _unary(maths.arctan)
sinh = _unary(maths.sinh)
cosh = _unary(maths.cosh)
tanh = _unary(maths.tanh)
arcsinh = _unary(maths.arcsinh)
arccosh = _unary(maths.arccosh)
arctanh = _unary(maths.arctanh)
logical_not = _unary(maths.logical_not)
rsqrt = _unary(maths.rsqrt)
erf = _unary(maths.erf)
round = _unary(maths.round_half_away)
rint = _unary(maths.round_half_down)

add = broadcast_add = broadcast_plus = _broadcast("add", maths.add)
subtract = broadcast_sub = broadcast_minus = _broadcast("sub", maths.subtract)
multiply = broadcast_mul = _broadcast("mul", maths.multiply)
divide = true_divide = broadcast_div = _broadcast("div", maths.divide)
modulo = broadcast_mod = _broadcast("mod", maths.mod)
power = broadcast_power = _broadcast("power", maths.power)
maximum = broadcast_maximum = _broadcast("maximum", maths.maximum)
minimum = broadcast_minimum = _broadcast("minimum", maths.minimum)
equal = broadcast_equal = _broadcast("equal", maths.equal)
not_equal = broadcast_not_equal = _broadcast("not_equal", maths.not_equal)
greater = broadcast_greater = _broadcast("greater", maths.greater)
greater_equal = broadcast_greater_equal = _broadcast("greater_equal", maths.greater_equal)
lesser = broadcast_lesser = _broadcast("lesser", maths.less)
lesser_equal = broadcast_lesser_equal = _broadcast("lesser_equal", maths.less_equal)
logical_and = broadcast_logical_and = _broadcast("logical_and", maths.logical_and)
logical_or = broadcast_logical_or = _broadcast("logical_or", maths.logical_or)
logical_xor = broadcast_logical_xor = _broadcast("logical_xor", maths.logical_xor)

elemwise_add = _same_shape("add", maths.add)
elemwise_sub = _same_shape("sub", maths.subtract)
elemwise_mul = _same_shape("mul", maths.multiply)
elemwise_div = _same_shape("div", maths.divide)
