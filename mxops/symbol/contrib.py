"""The operators that MXNet 1 keeps in `mx.sym.contrib`."""

from mxops._base.missing import refusing as _refusing
from mxops.ndarray import contrib as _arrays
from mxops.symbol._builders import rand_zipfian as rand_zipfian
from mxops.symbol._control_flow import cond as cond
from mxops.symbol._control_flow import foreach as foreach
from mxops.symbol._control_flow import while_loop as while_loop
from mxops.symbol._mirror import mirrored as _mirrored

globals().update(_mirrored(_arrays))

__getattr__ = _refusing(__name__)
