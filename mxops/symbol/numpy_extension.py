"""`mx.npx` for symbols, also known as `mx.sym.npx`."""

from mxops import numpy_extension as _arrays
from mxops.symbol.numpy import Mirror as _Mirror

__getattr__ = _Mirror(_arrays).__getattr__
