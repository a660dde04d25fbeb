"""`nd`'s names for files, other libraries and control flow."""

from mxops._frontend import custom as _custom
from mxops._ops import exchange as _exchange
from mxops.ndarray.ndarray import nd_function as _function

from_numpy = _function(_exchange.from_numpy)
from_dlpack = _function(_exchange.from_dlpack)
Custom = _function(_custom.custom, _custom.op_type_first)
