"""`np`'s elementwise functions."""

from __future__ import annotations

from mxops._frontend.export import Function, export
from mxops._ops import maths
from mxops._ops.arithmetic import np_binary, np_unary
from mxops._ops.elementwise import Elementwise
from mxops.numpy.multiarray import ndarray


def _unary(function: Elementwise) -> Function:
    return export(np_unary(function), ndarray)


def _binary(function: Elementwise) -> Function:
    return export(np_binary(function), ndarray)


negative = _unary(maths.negative)
abs = absolute = _unary(maths.absolute)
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
isnan = _unary(maths.isnan)
isinf = _unary(maths.isinf)
isfinite = _unary(maths.isfinite)
rint = round = around = _unary(maths.round_half_even)

add = _binary(maths.add)
subtract = _binary(maths.subtract)
multiply = _binary(maths.multiply)
divide = true_divide = _binary(maths.divide)
floor_divide = _binary(maths.floor_divide)
mod = remainder = _binary(maths.mod)
power = _binary(maths.power)
maximum = _binary(maths.maximum)
minimum = _binary(maths.minimum)
equal = _binary(maths.equal)
not_equal = _binary(maths.not_equal)
greater = _binary(maths.greater)
greater_equal = _binary(maths.greater_equal)
less = _binary(maths.less)
less_equal = _binary(maths.less_equal)
logical_and = _binary(maths.logical_and)
logical_or = _binary(maths.logical_or)
logical_xor = _binary(maths.logical_xor)
