"""Operators on images of shape (H, W, C) or (N, H, W, C)."""

import importlib as _importlib
from typing import Any as _Any

from mxops._ops.image import colour as _colour
from mxops._ops.image import geometry as _geometry
from mxops._ops.image import tensors as _tensors
from mxops.numpy.multiarray import np_function as _function

to_tensor = _function(_tensors.to_tensor)
normalize = _function(_tensors.normalize)
resize = _function(_geometry.resize)
crop = _function(_geometry.crop)
random_crop = _function(_geometry.random_crop)
random_resized_crop = _function(_geometry.random_resized_crop)
flip_left_right = _function(_geometry.flip_left_right)
flip_top_bottom = _function(_geometry.flip_top_bottom)
random_flip_left_right = _function(_geometry.random_flip_left_right)
random_flip_top_bottom = _function(_geometry.random_flip_top_bottom)
random_brightness = _function(_colour.random_brightness)
random_contrast = _function(_colour.random_contrast)
random_saturation = _function(_colour.random_saturation)
random_hue = _function(_colour.random_hue)
random_color_jitter = _function(_colour.random_color_jitter)
adjust_lighting = _function(_colour.adjust_lighting)
random_lighting = _function(_colour.random_lighting)


def __getattr__(name: str) -> _Any:
    """Offer `mx.image`'s functions too. That module builds on this package, so it loads late."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_importlib.import_module("mxops.image"), name)
