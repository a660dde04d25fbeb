"""From PyTorch to Gluon. Importing a family of converters registers it."""

from mxops.convert.pytorch import elementwise, layers, reductions, resizing, shapes, windows
from mxops.convert.pytorch.block import from_torch

__all__ = ["elementwise", "from_torch", "layers", "reductions", "resizing", "shapes", "windows"]
