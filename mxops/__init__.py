"""MXNet's arrays, operators and autograd for today's Python. Use it as `import mxops as mx`."""

from mxops import autograd, base, context, ndarray, numpy, numpy_extension, random, util
from mxops.base import MXNetError
from mxops.context import (
    Context,
    Device,
    cpu,
    cpu_pinned,
    current_context,
    current_device,
    empty_cache,
    gpu,
    gpu_memory_info,
    num_gpus,
)
from mxops.util import is_np_array, is_np_shape, np_array, np_shape, set_np_shape, use_np

__version__ = "0.1.0"

nd = ndarray
np = numpy
npx = numpy_extension
device = context

__all__ = [
    "Context",
    "Device",
    "MXNetError",
    "autograd",
    "base",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "device",
    "empty_cache",
    "gpu",
    "gpu_memory_info",
    "is_np_array",
    "is_np_shape",
    "nd",
    "ndarray",
    "np",
    "np_array",
    "np_shape",
    "npx",
    "num_gpus",
    "numpy",
    "numpy_extension",
    "random",
    "set_np_shape",
    "use_np",
    "util",
]
