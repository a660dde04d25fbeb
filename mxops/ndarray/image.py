"""Operators on images of shape (H, W, C) or (N, H, W, C)."""

from mxops._ops.image import colour as _colour
from mxops._ops.image import geometry as _geometry
from mxops._ops.image import tensors as _tensors
from mxops.ndarray.ndarray import nd_function as _function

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
