"""MXNet's NumPy-style array API, also known as `mx.np`."""

from mxops.numpy import _internal as _internal
from mxops.numpy import fft as fft
from mxops.numpy import linalg as linalg
from mxops.numpy import random as random
from mxops.numpy._elementwise import *  # noqa: F403
from mxops.numpy._exchange import *  # noqa: F403
from mxops.numpy._indexing import *  # noqa: F403
from mxops.numpy._matrix import *  # noqa: F403
from mxops.numpy._reductions import *  # noqa: F403
from mxops.numpy._shapes import *  # noqa: F403
from mxops.numpy.multiarray import ndarray as ndarray
from mxops.numpy.utils import *  # noqa: F403

# The functions that are methods too: `x.sum(1)` is `np.sum(x, 1)`.
_METHODS = """
all any argmax argmin argsort broadcast_to conj conjugate cumprod cumsum diag diagonal dot flip max
mean min nonzero prod ptp ravel repeat round sort squeeze std sum swapaxes take tile trace var
"""
for _name in _METHODS.split():
    setattr(ndarray, _name, globals()[_name])
