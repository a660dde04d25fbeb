"""MXNet's NumPy-style array API, also known as `mx.np`."""

import ml_dtypes as _ml_dtypes
import numpy as _numpy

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

dtype = _numpy.dtype
float16, float32, float64 = _numpy.float16, _numpy.float32, _numpy.float64
complex64, complex128 = _numpy.complex64, _numpy.complex128
bfloat16 = _ml_dtypes.bfloat16
int8, int16, int32, int64 = _numpy.int8, _numpy.int16, _numpy.int32, _numpy.int64
uint8, uint16, uint32, uint64 = _numpy.uint8, _numpy.uint16, _numpy.uint32, _numpy.uint64
bool = bool_ = _numpy.bool_
e, pi, inf, nan, newaxis = _numpy.e, _numpy.pi, _numpy.inf, _numpy.nan, None
