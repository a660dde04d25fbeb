"""Neural-network operators on `mx.np` arrays, also known as `mx.npx`.

MXNet 2.0 renamed and reordered some arguments. Both names work; positionals follow 2.0.
"""

from typing import Any as _Any

from mxops import _ops, context, util
from mxops._frontend import export as _export
from mxops.numpy.multiarray import ndarray as _ndarray
from mxops.numpy.multiarray import np_function as _function

cpu, cpu_pinned, gpu, num_gpus = context.cpu, context.cpu_pinned, context.gpu, context.num_gpus
current_context = current_device = context.current_context
set_np, reset_np, use_np = util.set_np, util.reset_np, util.use_np
is_np_shape, is_np_array = util.is_np_shape, util.is_np_array
is_np_default_dtype = util.is_np_default_dtype
waitall, empty_cache = context.waitall, context.empty_cache
gpu_memory_info = context.gpu_memory_info
seed = _ops.random.seed

_window_first = _export.positionals(
    *("stride", "pad", "pool_type", "pooling_convention", "global_pool", "cudnn_off"),
    *("p_value", "count_include_pad", "layout"),
    after=2,
)


def _either_pooling_order(args: tuple[_Any, ...], kwargs: dict[str, _Any], out: _Any) -> _Any:
    """The third positional is 1.9.1's `pool_type` if it is a word, and otherwise 2.0's `stride`."""
    if len(args) < 3 or (isinstance(args[2], str) and args[2].isalpha()):
        return args
    return _window_first(args, kwargs, out)


convolution = _function(_ops.convolution.convolution, _export.default("num_filter", 7, 1))
deconvolution = _function(_ops.convolution.deconvolution, _export.default("num_filter", 9, 1))
fully_connected = _function(_ops.convolution.fully_connected, _export.rename(x="data"))
pooling = _function(_ops.pooling.pooling, _either_pooling_order)
im2col = _function(_ops.columns.im2col)
col2im = _function(_ops.columns.col2im)
batch_norm = _function(
    _ops.normalization.batch_norm,
    _export.rename(x="data", running_mean="moving_mean", running_var="moving_var"),
)
dropout = _function(_ops.random.dropout)
embedding = _function(_ops.indexing.embedding)

activation = _function(_ops.activation.activation, _export.default("act_type", 1, "relu"))
leaky_relu = _function(_ops.activation.leaky_relu)
relu = _function(_ops.activation.relu)
sigmoid = _function(_ops.activation.sigmoid)
erf = _function(_ops.arithmetic.np_unary(_ops.maths.erf), _export.rename(data="x"))
softmax = _function(_ops.softmax.softmax, _export.positionals("use_length", "dtype", after=4))
log_softmax = _function(
    _ops.softmax.log_softmax,
    _export.positionals("length", "temperature", "use_length", "dtype", after=2),
)

from_numpy = _function(_ops.exchange.from_numpy)
from_dlpack = _function(_ops.exchange.from_dlpack)
to_dlpack_for_read = to_dlpack_for_write = _ndarray.to_dlpack_for_read
reshape = _function(_ops.reshape.npx_reshape)
reshape_like = _function(_ops.reshape.reshape_like)
batch_flatten = _function(_ops.reshape.flatten)
broadcast_like = _function(_ops.broadcast.broadcast_like)
cast = _function(_ops.copies.cast)
stop_gradient = _function(_ops.copies.stop_gradient)
slice = _function(_ops.indexing.slice_)
pick = _function(_ops.indexing.pick, _export.positionals("mode", "keepdims", after=3))
one_hot = _function(_ops.indexing.one_hot, _export.rename(data="indices"))
batch_dot = _function(_ops.matrix.batch_dot, _export.rename(a="lhs", b="rhs"))
