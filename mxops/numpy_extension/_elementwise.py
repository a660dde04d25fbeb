"""`npx`'s names for elementwise functions."""

from mxops._frontend import export as _export
from mxops._ops import activation as _activation
from mxops._ops import arithmetic as _arithmetic
from mxops._ops import maths as _maths
from mxops.numpy.multiarray import np_function as _function

activation = _function(_activation.activation, _export.default("act_type", 1, "relu"))
leaky_relu = _function(_activation.leaky_relu)
relu = _function(_activation.relu)
sigmoid = _function(_activation.sigmoid)
erf = _function(_arithmetic.np_unary(_maths.erf), _export.rename(data="x"))
