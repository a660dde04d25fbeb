"""MXNet's classic array API, also known as `mx.nd`."""

from mxops import _ops
from mxops.context import waitall as waitall
from mxops.ndarray import random as random
from mxops.ndarray._elementwise import *  # noqa: F403
from mxops.ndarray.ndarray import NDArray as NDArray
from mxops.ndarray.ndarray import nd_function as _function
from mxops.ndarray.utils import load as load
from mxops.ndarray.utils import load_frombuffer as load_frombuffer
from mxops.ndarray.utils import save as save

Convolution = _function(_ops.convolution.convolution)
Deconvolution = _function(_ops.convolution.deconvolution)
FullyConnected = _function(_ops.convolution.fully_connected)
Pooling = _function(_ops.pooling.pooling)
im2col = _function(_ops.columns.im2col)
col2im = _function(_ops.columns.col2im)
BatchNorm = _function(_ops.normalization.batch_norm)
Dropout = _function(_ops.random.dropout)
Embedding = _function(_ops.indexing.embedding)
Activation = _function(_ops.activation.activation)
LeakyReLU = _function(_ops.activation.leaky_relu)
relu = _function(_ops.activation.relu)
sigmoid = _function(_ops.activation.sigmoid)
softsign = _function(_ops.activation.softsign)
softmax = _function(_ops.softmax.softmax)
log_softmax = _function(_ops.softmax.log_softmax)
softmax_cross_entropy = _function(_ops.softmax.softmax_cross_entropy)

array = _function(_ops.creation.array)
from_numpy = _function(_ops.exchange.from_numpy)
from_dlpack = _function(_ops.exchange.from_dlpack)
to_dlpack_for_read = to_dlpack_for_write = NDArray.to_dlpack_for_read
empty = _function(_ops.creation.empty)
zeros = _function(_ops.creation.zeros)
ones = _function(_ops.creation.ones)
full = _function(_ops.creation.full)
arange = _function(_ops.creation.arange)
zeros_like = _function(_ops.creation.zeros_like)
ones_like = _function(_ops.creation.ones_like)
random_uniform = uniform = random.uniform
random_normal = normal = random.normal
shuffle = random.shuffle

identity = _function(_ops.copies.copy)
cast = Cast = _function(_ops.copies.cast)
stop_gradient = BlockGrad = _function(_ops.copies.stop_gradient)
reshape = Reshape = _function(_ops.reshape.reshape)
reshape_like = _function(_ops.reshape.reshape_like)
flatten = Flatten = _function(_ops.reshape.flatten)
expand_dims = _function(_ops.reshape.expand_dims)
squeeze = _function(_ops.reshape.squeeze)
broadcast_to = _function(_ops.broadcast.broadcast_to)
broadcast_like = _function(_ops.broadcast.broadcast_like)
transpose = _function(_ops.arrange.transpose)
swapaxes = SwapAxis = _function(_ops.arrange.swapaxes)
concat = Concat = _function(_ops.arrange.concat)
stack = _function(_ops.arrange.stack)
split = SliceChannel = _function(_ops.arrange.split)
flip = reverse = _function(_ops.arrange.flip)
tile = _function(_ops.arrange.tile)
repeat = _function(_ops.arrange.repeat)

slice = _function(_ops.indexing.slice_)
slice_axis = _function(_ops.indexing.slice_axis)
take = _function(_ops.indexing.take)
pick = _function(_ops.indexing.pick)
one_hot = _function(_ops.indexing.one_hot)

add_n = ElementWiseSum = _function(_ops.arithmetic.add_n)
clip = _function(_ops.arithmetic.clip)
where = _function(_ops.arithmetic.where)
dot = _function(_ops.matrix.dot)
batch_dot = _function(_ops.matrix.batch_dot)

sum = sum_axis = _function(_ops.reduction.nd_sum)
mean = _function(_ops.reduction.nd_mean)
prod = _function(_ops.reduction.nd_prod)
max = max_axis = _function(_ops.reduction.nd_max)
min = min_axis = _function(_ops.reduction.nd_min)
argmax = _function(_ops.reduction.nd_argmax)
argmin = _function(_ops.reduction.nd_argmin)
norm = _function(_ops.reduction.norm)
