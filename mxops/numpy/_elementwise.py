"""`np`'s elementwise functions. The package re-exports every name without an underscore."""

from mxops._frontend import export as _export
from mxops._ops import arithmetic as _arithmetic
from mxops._ops import maths as _maths
from mxops._ops.elementwise import Elementwise as _Elementwise
from mxops.numpy.multiarray import ndarray
from mxops.numpy.multiarray import np_function as _function


def _unary(function: _Elementwise) -> _export.Function:
    return _export.export(_arithmetic.np_unary(function), ndarray)


def _binary(function: _Elementwise) -> _export.Function:
    return _export.export(_arithmetic.np_binary(function), ndarray)


negative = _unary(_maths.negative)
abs = absolute = _unary(_maths.absolute)
sign = _unary(_maths.sign)
square = _unary(_maths.square)
reciprocal = _unary(_maths.reciprocal)
floor = _unary(_maths.floor)
ceil = _unary(_maths.ceil)
trunc = fix = _unary(_maths.trunc)
sqrt = _unary(_maths.sqrt)
cbrt = _unary(_maths.cbrt)
exp = _unary(_maths.exp)
expm1 = _unary(_maths.expm1)
log = _unary(_maths.log)
log2 = _unary(_maths.log2)
log10 = _unary(_maths.log10)
log1p = _unary(_maths.log1p)
sin = _unary(_maths.sin)
cos = _unary(_maths.cos)
tan = _unary(_maths.tan)
arcsin = _unary(_maths.arcsin)
arccos = _unary(_maths.arccos)
arctan = _unary(_maths.arctan)
sinh = _unary(_maths.sinh)
cosh = _unary(_maths.cosh)
tanh = _unary(_maths.tanh)
arcsinh = _unary(_maths.arcsinh)
arccosh = _unary(_maths.arccosh)
arctanh = _unary(_maths.arctanh)
logical_not = _unary(_maths.logical_not)
isnan = _unary(_maths.isnan)
isinf = _unary(_maths.isinf)
isfinite = _unary(_maths.isfinite)
rint = round = around = _unary(_maths.round_half_even)

add = _binary(_maths.add)
subtract = _binary(_maths.subtract)
multiply = _binary(_maths.multiply)
divide = true_divide = _binary(_maths.divide)
floor_divide = _binary(_maths.floor_divide)
mod = remainder = _binary(_maths.mod)
power = _binary(_maths.power)
maximum = _binary(_maths.maximum)
minimum = _binary(_maths.minimum)
equal = _binary(_maths.equal)
not_equal = _binary(_maths.not_equal)
greater = _binary(_maths.greater)
greater_equal = _binary(_maths.greater_equal)
less = _binary(_maths.less)
less_equal = _binary(_maths.less_equal)
logical_and = _binary(_maths.logical_and)
logical_or = _binary(_maths.logical_or)
logical_xor = _binary(_maths.logical_xor)

clip = _function(_arithmetic.np_clip)
where = _function(_arithmetic.np_where)
