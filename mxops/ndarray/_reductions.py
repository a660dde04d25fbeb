"""`nd`'s names for reductions, statistics and normalisations."""

from mxops._ops import normalization as _normalization
from mxops._ops import reduction as _reduction
from mxops._ops import sample_norms as _sample_norms
from mxops._ops import softmax as _softmax
from mxops.ndarray.ndarray import nd_function as _function

BatchNorm = _function(_normalization.batch_norm)
BatchNorm_v1 = _function(_normalization.batch_norm_v1)
LayerNorm = _function(_sample_norms.layer_norm)
GroupNorm = _function(_sample_norms.group_norm)
InstanceNorm = _function(_sample_norms.instance_norm)
L2Normalization = _function(_sample_norms.l2_normalization)
LRN = _function(_sample_norms.lrn)

SoftmaxActivation = _function(_softmax.softmax_activation)
softmax = _function(_softmax.softmax)
softmin = _function(_softmax.softmin)
masked_softmax = _function(_softmax.masked_softmax)
masked_log_softmax = _function(_softmax.masked_log_softmax)
log_softmax = _function(_softmax.log_softmax)
softmax_cross_entropy = _function(_softmax.softmax_cross_entropy)

sum = sum_axis = _function(_reduction.nd_sum)
mean = _function(_reduction.nd_mean)
prod = _function(_reduction.nd_prod)
max = max_axis = _function(_reduction.nd_max)
min = min_axis = _function(_reduction.nd_min)
argmax = _function(_reduction.nd_argmax)
argmin = _function(_reduction.nd_argmin)
norm = _function(_reduction.norm)
nansum = _function(_reduction.nd_nansum)
nanprod = _function(_reduction.nd_nanprod)
argmax_channel = _function(_reduction.argmax_channel)
moments = _function(_reduction.moments)
