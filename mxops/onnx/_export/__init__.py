"""From symbols to ONNX. Importing a family of converters registers it."""

from mxops.onnx._export import detection, elementwise, layers, reductions, shapes, windows

__all__ = ["detection", "elementwise", "layers", "reductions", "shapes", "windows"]
