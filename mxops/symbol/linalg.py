"""Linear algebra on stacks of matrices."""

from mxops.ndarray import linalg as _arrays
from mxops.symbol._mirror import mirrored as _mirrored

globals().update(_mirrored(_arrays))
