"""`nd`'s names for resampling and pooling regions of images."""

from mxops._ops.vision import correlation as _correlation
from mxops._ops.vision import regions as _regions
from mxops._ops.vision import resizing as _resizing
from mxops._ops.vision import warping as _warping
from mxops.ndarray.ndarray import nd_function as _function

UpSampling = _function(_resizing.upsampling)
ROIPooling = _function(_regions.roi_pooling)
BilinearSampler = _function(_warping.bilinear_sampler)
GridGenerator = _function(_warping.grid_generator)
SpatialTransformer = _function(_warping.spatial_transformer)
Correlation = _function(_correlation.correlation)
