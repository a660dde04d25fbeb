"""MXNet's NumPy-style array API, also known as `mx.np`."""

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
