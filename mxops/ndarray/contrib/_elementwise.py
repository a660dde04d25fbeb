"""`nd.contrib`'s names for elementwise functions."""

from mxops._ops import arithmetic as _arithmetic
from mxops._ops import fourier as _fourier
from mxops._ops import maths as _maths
from mxops._ops import piecewise as _piecewise
from mxops.ndarray.ndarray import nd_function as _function

isnan = _function(_arithmetic.nd_unary(_maths.isnan, "_contrib_"))
isinf = _function(_arithmetic.nd_unary(_maths.isinf, "_contrib_"))
isfinite = _function(_arithmetic.nd_unary(_maths.isfinite, "_contrib_"))
round_ste = _function(_arithmetic.nd_unary(_maths.round_ste, "_contrib_"))
sign_ste = _function(_arithmetic.nd_unary(_maths.sign_ste, "_contrib_"))
quadratic = _function(_piecewise.quadratic)
gradientmultiplier = _function(_piecewise.gradientmultiplier)
fft = _function(_fourier.interleaved_fft)
ifft = _function(_fourier.interleaved_ifft)
