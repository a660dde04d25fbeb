"""`nd.contrib`'s names for reductions, statistics and normalisations."""

from mxops._ops import normalization as _normalization
from mxops.ndarray.ndarray import nd_function as _function

SyncBatchNorm = _function(_normalization.sync_batch_norm)
BatchNormWithReLU = _function(_normalization.batch_norm_with_relu)
