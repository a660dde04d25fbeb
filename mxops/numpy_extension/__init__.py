"""Neural-network operators on `mx.np` arrays, also known as `mx.npx`.

MXNet 2.0 renamed and reordered some arguments. Both names work; positionals follow 2.0.
"""

from typing import Any as _Any

from mxops import context, util
from mxops._frontend import export as _export
from mxops._ops import pooling as _pooling
from mxops._ops import random as _random
from mxops.numpy.multiarray import ndarray as _ndarray
from mxops.numpy.multiarray import np_function as _function
from mxops.numpy_extension import image as image
from mxops.numpy_extension import random as random
from mxops.numpy_extension._detection import *  # noqa: F403
from mxops.numpy_extension._elementwise import *  # noqa: F403
from mxops.numpy_extension._exchange import *  # noqa: F403
from mxops.numpy_extension._indexing import *  # noqa: F403
from mxops.numpy_extension._matrix import *  # noqa: F403
from mxops.numpy_extension._network import *  # noqa: F403
from mxops.numpy_extension._quantized import *  # noqa: F403
from mxops.numpy_extension._reductions import *  # noqa: F403
from mxops.numpy_extension._samplers import *  # noqa: F403
from mxops.numpy_extension._shapes import *  # noqa: F403
from mxops.numpy_extension._vision import *  # noqa: F403
from mxops.numpy_extension.utils import *  # noqa: F403

Context = Device = context.Context
cpu, cpu_pinned, gpu, num_gpus = context.cpu, context.cpu_pinned, context.gpu, context.num_gpus
current_context = current_device = context.current_context
set_np, reset_np, use_np = util.set_np, util.reset_np, util.use_np
is_np_shape, is_np_array = util.is_np_shape, util.is_np_array
is_np_default_dtype, set_np_default_dtype = util.is_np_default_dtype, util.set_np_default_dtype
waitall, empty_cache = context.waitall, context.empty_cache
gpu_memory_info = context.gpu_memory_info
use_np_shape, use_np_array = util.use_np_shape, util.use_np_array
use_np_default_dtype = util.use_np_default_dtype
get_cuda_compute_capability = util.get_cuda_compute_capability
set_flush_denorms = util.set_flush_denorms
seed = _random.seed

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


pooling = _function(_pooling.pooling, _either_pooling_order)


to_dlpack_for_read = to_dlpack_for_write = _ndarray.to_dlpack_for_read
