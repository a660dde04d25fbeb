"""`np`'s names for files, other libraries and control flow."""

from mxops._frontend.export import rename as _rename
from mxops._ops import exchange as _exchange
from mxops.numpy.multiarray import np_function as _function

genfromtxt = _function(_exchange.genfromtxt)
may_share_memory = shares_memory = _function(_exchange.shares_memory)
from_dlpack = _function(_exchange.from_dlpack, _rename(x="dlpack"))
