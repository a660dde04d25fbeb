"""`nd.contrib`'s names for reductions, statistics and normalisations."""

from mxops._ops import normalization as _normalization
from mxops._ops.statistics import checks as _checks
from mxops.ndarray.ndarray import nd_function as _function

SyncBatchNorm = _function(_normalization.sync_batch_norm)
BatchNormWithReLU = _function(_normalization.batch_norm_with_relu)
allclose = _function(_checks.nd_allclose)
