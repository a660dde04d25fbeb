"""MXNet's NumPy-style array API, also known as `mx.np`."""

from typing import Any as _Any

import ml_dtypes as _ml_dtypes
import numpy as _numpy

from mxops import _ops
from mxops._base.dtypes import parse_dtype as _parse_dtype
from mxops._frontend.export import rename as _rename
from mxops.numpy import random as random
from mxops.numpy._elementwise import *  # noqa: F403
from mxops.numpy.multiarray import ndarray as ndarray
from mxops.numpy.multiarray import np_function as _function

dtype = _numpy.dtype
float16, float32, float64 = _numpy.float16, _numpy.float32, _numpy.float64
bfloat16 = _ml_dtypes.bfloat16
int8, int16, int32, int64 = _numpy.int8, _numpy.int16, _numpy.int32, _numpy.int64
uint8, uint16, uint32, uint64 = _numpy.uint8, _numpy.uint16, _numpy.uint32, _numpy.uint64
bool = bool_ = _numpy.bool_
e, pi, inf, nan, newaxis = _numpy.e, _numpy.pi, _numpy.inf, _numpy.nan, None

_data_as_a = _rename(a="data")

array = _function(_ops.creation.np_array)
empty = _function(_ops.creation.np_empty)
zeros = _function(_ops.creation.np_zeros)
ones = _function(_ops.creation.np_ones)
full = _function(_ops.creation.np_full)
arange = _function(_ops.creation.np_arange)
linspace = _function(_ops.creation.linspace)
eye = _function(_ops.creation.eye)
zeros_like = _function(_ops.creation.zeros_like, _data_as_a)
ones_like = _function(_ops.creation.ones_like, _data_as_a)
full_like = _function(_ops.creation.full_like)

copy = _function(_ops.copies.copy, _data_as_a)
reshape = _function(_ops.reshape.np_reshape)
ravel = _function(_ops.reshape.ravel)
expand_dims = _function(_ops.reshape.expand_dims, _data_as_a)
squeeze = _function(_ops.reshape.np_squeeze)
broadcast_to = _function(_ops.broadcast.np_broadcast_to)
transpose = _function(_ops.arrange.transpose, _data_as_a)
swapaxes = _function(_ops.arrange.swapaxes, _rename(a="data", axis1="dim1", axis2="dim2"))
moveaxis = _function(_ops.arrange.moveaxis)
concatenate = concat = _function(_ops.arrange.np_concatenate)
stack = _function(_ops.arrange.np_stack)
split = _function(_ops.arrange.np_split)
flip = _function(_ops.arrange.flip, _rename(m="data"))
tile = _function(_ops.arrange.tile, _rename(A="data"))
repeat = _function(_ops.arrange.repeat, _data_as_a)
take = _function(_ops.indexing.np_take)

clip = _function(_ops.arithmetic.np_clip)
where = _function(_ops.arithmetic.np_where)
dot = _function(_ops.matrix.np_dot)
matmul = _function(_ops.matrix.matmul)

sum = _function(_ops.reduction.np_sum)
mean = _function(_ops.reduction.np_mean)
prod = _function(_ops.reduction.np_prod)
var = _function(_ops.reduction.np_var)
std = _function(_ops.reduction.np_std)
max = amax = _function(_ops.reduction.np_max)
min = amin = _function(_ops.reduction.np_min)
any = _function(_ops.reduction.np_any)
all = _function(_ops.reduction.np_all)
argmax = _function(_ops.reduction.np_argmax, _data_as_a)
argmin = _function(_ops.reduction.np_argmin, _data_as_a)


def asarray(obj: _Any, dtype: _Any = None, **options: _Any) -> _Any:
    """Do what `array` does, but give an `ndarray` that needs no change back as it is."""
    if isinstance(obj, ndarray) and not options and _parse_dtype(dtype, obj.dtype) == obj.dtype:
        return obj
    return array(obj, dtype, **options)
