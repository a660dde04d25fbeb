"""Every operator, with exactly the arguments that a graph gives it."""

from mxops.ndarray import op as _arrays
from mxops.symbol._mirror import mirrored as _mirrored

globals().update(_mirrored(_arrays))
