"""`npx`'s names for resampling and pooling regions of images."""

from mxops._ops.vision import deformable as _deformable
from mxops._ops.vision import regions as _regions
from mxops.numpy.multiarray import np_function as _function

roi_pooling = _function(_regions.roi_pooling)
deformable_convolution = _function(_deformable.deformable_convolution)
modulated_deformable_convolution = _function(_deformable.modulated_deformable_convolution)
