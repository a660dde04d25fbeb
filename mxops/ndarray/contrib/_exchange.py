"""`nd.contrib`'s names for files, other libraries and control flow."""

from mxops._frontend import control_flow as _control_flow

foreach, while_loop, cond = _control_flow.foreach, _control_flow.while_loop, _control_flow.cond
