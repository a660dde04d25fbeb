"""`nd`'s elementwise functions. The package re-exports every name without an underscore."""

from mxops._frontend import export as _export
from mxops._ops import activation as _activation
from mxops._ops import arithmetic as _arithmetic
from mxops._ops import maths as _maths
from mxops._ops import piecewise as _piecewise
from mxops._ops import special as _special
from mxops._ops.elementwise import Elementwise as _Elementwise
from mxops.ndarray.ndarray import NDArray
from mxops.ndarray.ndarray import nd_function as _function


def _unary(function: _Elementwise) -> _export.Function:
    return _function(_arithmetic.nd_unary(function))


def _broadcast(name: str, function: _Elementwise, *adapters: _export.Adapter) -> _export.Function:
    return _function(_arithmetic.nd_binary(f"broadcast_{name}", function), *adapters)


def _same_shape(name: str, function: _Elementwise) -> _export.Function:
    return _export.export(_arithmetic.nd_same_shape(f"elemwise_{name}", function), NDArray)


negative = _unary(_maths.negative)
abs = _unary(_maths.absolute)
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
rsqrt = _unary(_maths.rsqrt)
erf = _unary(_special.erf)
degrees = _unary(_maths.degrees)
radians = _unary(_maths.radians)
rcbrt = _unary(_maths.rcbrt)
erfinv = _unary(_special.erfinv)
gamma = _unary(_special.gamma)
gammaln = _unary(_special.gammaln)
digamma = _unary(_special.digamma)
conj = conjugate = _unary(_maths.conjugate)
real = _unary(_maths.real)
imag = _unary(_maths.imag)
angle = _unary(_maths.angle)
round = _unary(_maths.round_half_away)
rint = _unary(_maths.round_half_down)

add = broadcast_add = broadcast_plus = _broadcast("add", _maths.add)
subtract = broadcast_sub = broadcast_minus = _broadcast("sub", _maths.subtract)
multiply = broadcast_mul = _broadcast("mul", _maths.multiply)
divide = true_divide = broadcast_div = _broadcast("div", _maths.divide)
modulo = broadcast_mod = _broadcast("mod", _maths.mod)
power = broadcast_power = _broadcast("power", _maths.power, _export.rename(base="lhs", exp="rhs"))
maximum = broadcast_maximum = _broadcast("maximum", _maths.maximum)
minimum = broadcast_minimum = _broadcast("minimum", _maths.minimum)
hypot = broadcast_hypot = _broadcast("hypot", _maths.hypot)
equal = broadcast_equal = _broadcast("equal", _maths.equal)
not_equal = broadcast_not_equal = _broadcast("not_equal", _maths.not_equal)
greater = broadcast_greater = _broadcast("greater", _maths.greater)
greater_equal = broadcast_greater_equal = _broadcast("greater_equal", _maths.greater_equal)
lesser = broadcast_lesser = _broadcast("lesser", _maths.less)
lesser_equal = broadcast_lesser_equal = _broadcast("lesser_equal", _maths.less_equal)
logical_and = broadcast_logical_and = _broadcast("logical_and", _maths.logical_and)
logical_or = broadcast_logical_or = _broadcast("logical_or", _maths.logical_or)
logical_xor = broadcast_logical_xor = _broadcast("logical_xor", _maths.logical_xor)

elemwise_add = _same_shape("add", _maths.add)
elemwise_sub = _same_shape("sub", _maths.subtract)
elemwise_mul = _same_shape("mul", _maths.multiply)
elemwise_div = _same_shape("div", _maths.divide)

Activation = _function(_activation.activation)
LeakyReLU = _function(_activation.leaky_relu)
relu = _function(_activation.relu)
sigmoid = _function(_activation.sigmoid)
softsign = _function(_activation.softsign)
add_n = ElementWiseSum = _function(_arithmetic.add_n)
clip = _function(_arithmetic.clip)
where = _function(_arithmetic.where)
log_sigmoid = _function(_activation.log_sigmoid)
mish = _function(_activation.mish)
hard_sigmoid = _function(_piecewise.hard_sigmoid)
smooth_l1 = _function(_piecewise.smooth_l1)
