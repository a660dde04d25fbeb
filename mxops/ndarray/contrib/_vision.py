"""`nd.contrib`'s names for resampling and pooling regions of images."""

from mxops._ops.vision import deformable as _deformable
from mxops._ops.vision import deformable_regions as _deformable_regions
from mxops._ops.vision import regions as _regions
from mxops._ops.vision import resizing as _resizing
from mxops.ndarray.ndarray import nd_function as _function

BilinearResize2D = _function(_resizing.bilinear_resize)
AdaptiveAvgPooling2D = _function(_resizing.adaptive_avg_pooling)
ROIAlign = _function(_regions.roi_align)
RROIAlign = _function(_regions.rotated_roi_align)
PSROIPooling = _function(_regions.psroi_pooling)
DeformablePSROIPooling = _function(_deformable_regions.deformable_psroi_pooling)
DeformableConvolution = _function(_deformable.deformable_convolution)
ModulatedDeformableConvolution = _function(_deformable.modulated_deformable_convolution)
