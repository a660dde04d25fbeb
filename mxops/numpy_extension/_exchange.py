"""`npx`'s names for files, other libraries and control flow."""

from mxops._frontend import control_flow as _control_flow
from mxops._ops import constraints as _constraints
from mxops._ops import exchange as _exchange
from mxops.numpy.multiarray import np_function as _function

from_numpy = _function(_exchange.from_numpy)
from_dlpack = _function(_exchange.from_dlpack)
constraint_check = _function(_constraints.constraint_check)
foreach, while_loop, cond = _control_flow.foreach, _control_flow.while_loop, _control_flow.np_cond
