"""Operators on images of shape (H, W, C) or (N, H, W, C)."""

from mxops.ndarray import image as _arrays
from mxops.symbol._mirror import mirrored as _mirrored

globals().update(_mirrored(_arrays))
