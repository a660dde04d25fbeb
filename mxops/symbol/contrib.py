"""The operators that MXNet 1 keeps in `mx.sym.contrib`."""

from mxops.ndarray import contrib as _arrays
from mxops.symbol._mirror import mirrored as _mirrored

globals().update(_mirrored(_arrays))
