"""From ONNX to symbols. Importing a family of converters registers it."""

from mxops.onnx._import import elementwise, layers, resizing, shapes, windows

__all__ = ["elementwise", "layers", "resizing", "shapes", "windows"]
