"""`np`'s elementwise functions. The package re-exports every name without an underscore."""

from typing import Any as _Any

import numpy as _numpy

from mxops._base.attributes import NUMBER_TYPES as _NUMBER_TYPES
from mxops._frontend import export as _export
from mxops._ops import arithmetic as _arithmetic
from mxops._ops import maths as _maths
from mxops._ops import piecewise as _piecewise
from mxops._ops import special as _special
from mxops._ops.elementwise import Elementwise as _Elementwise
from mxops._ops.indexing import searching as _searching
from mxops.numpy._adapters import array_like as _array_like
from mxops.numpy.multiarray import ndarray
from mxops.numpy.multiarray import np_function as _function


def _unary(function: _Elementwise, *adapters: _export.Adapter) -> _export.Function:
    return _function(_arithmetic.np_unary(function), *adapters, _export.as_ufunc(1))


def _binary(function: _Elementwise, *adapters: _export.Adapter) -> _export.Function:
    return _function(_arithmetic.np_binary(function), *adapters, _export.as_ufunc(2))


negative = _unary(_maths.negative)
abs = absolute = fabs = _unary(_maths.absolute)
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
arcsin = asin = _unary(_maths.arcsin)
arccos = acos = _unary(_maths.arccos)
arctan = atan = _unary(_maths.arctan)
sinh = _unary(_maths.sinh)
cosh = _unary(_maths.cosh)
tanh = _unary(_maths.tanh)
arcsinh = asinh = _unary(_maths.arcsinh)
arccosh = acosh = _unary(_maths.arccosh)
arctanh = atanh = _unary(_maths.arctanh)
logical_not = _unary(_maths.logical_not)
isnan = _unary(_maths.isnan)
isinf = _unary(_maths.isinf)
isfinite = _unary(_maths.isfinite)
rint = _unary(_maths.round_half_even)
degrees = rad2deg = _unary(_maths.degrees)
radians = deg2rad = _unary(_maths.radians)
conj = conjugate = _unary(_maths.conjugate)
invert = bitwise_not = bitwise_invert = _unary(_maths.invert)
i0 = _unary(_special.i0)
positive = _unary(_maths.positive)
isposinf = _unary(_maths.isposinf)
isneginf = _unary(_maths.isneginf)
signbit = _unary(_maths.signbit, _array_like("x"))
spacing = _unary(_maths.spacing, _array_like("x"))
real = _unary(_maths.real, _export.rename(val="x"), _array_like("x"))
imag = _unary(_maths.imag, _export.rename(val="x"), _array_like("x"))
iscomplex = _unary(_maths.iscomplex)
isreal = _unary(_maths.isreal)

add = _binary(_maths.add)
subtract = _binary(_maths.subtract)
multiply = _binary(_maths.multiply)
divide = true_divide = _binary(_maths.divide)
floor_divide = _binary(_maths.floor_divide)
mod = remainder = _binary(_maths.mod)
power = pow = _binary(_maths.power)
maximum = _binary(_maths.maximum)
minimum = _binary(_maths.minimum)
arctan2 = atan2 = _binary(_maths.arctan2)
left_shift = bitwise_left_shift = _binary(_maths.left_shift)
right_shift = bitwise_right_shift = _binary(_maths.right_shift)
fmax = _binary(_maths.fmax)
fmin = _binary(_maths.fmin)
fmod = _binary(_maths.fmod)
hypot = _binary(_maths.hypot)
logaddexp = _binary(_maths.logaddexp)
ldexp = _binary(_maths.ldexp)
copysign = _binary(_maths.copysign)
heaviside = _binary(_maths.heaviside, _array_like("x1"))
gcd = _binary(_maths.gcd)
lcm = _binary(_maths.lcm)
bitwise_and = _binary(_maths.bitwise_and)
bitwise_or = _binary(_maths.bitwise_or)
bitwise_xor = _binary(_maths.bitwise_xor)
equal = _binary(_maths.equal)
not_equal = _binary(_maths.not_equal)
greater = _binary(_maths.greater)
greater_equal = _binary(_maths.greater_equal)
less = _binary(_maths.less)
less_equal = _binary(_maths.less_equal)
logical_and = _binary(_maths.logical_and)
logical_or = _binary(_maths.logical_or)
logical_xor = _binary(_maths.logical_xor)

clip = _function(_arithmetic.np_clip, _export.positionals("out", after=3))
around = round = round_ = _function(
    _piecewise.around, _export.positionals("out", after=2), _export.rename(a="x")
)
angle = _function(_piecewise.angle)
isclose = _function(_piecewise.isclose)
float_power = _function(_piecewise.float_power)
divmod = _function(_piecewise.divmod_)
modf = _function(_piecewise.modf)
frexp = _function(_piecewise.frexp)
select = _function(_piecewise.select_first)
piecewise = _function(_piecewise.piecewise)
_choose = _function(_arithmetic.np_where)
_nonzero = _function(_searching.nonzero)
_finite_copy = _function(_piecewise.nan_to_num)


def where(condition: _Any, x: _Any = None, y: _Any = None, **kwargs: _Any) -> _Any:
    """Take `x` where `condition` is true and `y` elsewhere. Without them, do `nonzero`."""
    if x is None and y is None:
        return _nonzero(condition, **kwargs)
    if isinstance(condition, _NUMBER_TYPES):
        return x if condition else y
    return _choose(condition, x, y, **kwargs)


def iscomplexobj(x: _Any) -> bool:
    """Tell whether the dtype is complex, whatever the values are."""
    return x.dtype.kind == "c" if isinstance(x, ndarray) else _numpy.iscomplexobj(x)


def isrealobj(x: _Any) -> bool:
    """Tell whether the dtype is not complex."""
    return not iscomplexobj(x)


def nan_to_num(x: _Any, copy: bool = True, *args: _Any, **kwargs: _Any) -> _Any:
    """Replace NaN with `nan` and infinities with `posinf` and `neginf`; in place unless `copy`."""
    in_place = {} if copy or not isinstance(x, ndarray) else {"out": x}
    return _finite_copy(x, *args, **kwargs, **in_place)


where.operator_name = _choose.operator_name  # type: ignore[attr-defined]
nan_to_num.operator_name = _finite_copy.operator_name  # type: ignore[attr-defined]
