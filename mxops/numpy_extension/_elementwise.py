"""`npx`'s names for elementwise functions."""

from mxops._frontend import export as _export
from mxops._ops import activation as _activation
from mxops._ops import arithmetic as _arithmetic
from mxops._ops import maths as _maths
from mxops._ops import piecewise as _piecewise
from mxops._ops import special as _special
from mxops.numpy.multiarray import np_function as _function

activation = _function(_activation.activation, _export.default("act_type", 1, "relu"))
leaky_relu = _function(_activation.leaky_relu)
relu = _function(_activation.relu)
sigmoid = _function(_activation.sigmoid)
softsign = _function(_activation.softsign)
smooth_l1 = _function(_piecewise.smooth_l1)
add_n = _function(_arithmetic.add_n)
erf = _function(_arithmetic.np_unary(_special.erf, "_npx_"), _export.rename(data="x"))
erfinv = _function(_arithmetic.np_unary(_special.erfinv, "_npx_"), _export.rename(data="x"))
gamma = _function(_arithmetic.np_unary(_special.gamma, "_npx_"), _export.rename(data="x"))
gammaln = _function(_arithmetic.np_unary(_special.gammaln, "_npx_"), _export.rename(data="x"))
digamma = _function(_arithmetic.np_unary(_special.digamma, "_npx_"), _export.rename(data="x"))
round_ste = _function(_arithmetic.nd_unary(_maths.round_ste, "_contrib_"))
sign_ste = _function(_arithmetic.nd_unary(_maths.sign_ste, "_contrib_"))
broadcast_greater = _function(_arithmetic.nd_binary("broadcast_greater", _maths.greater))
