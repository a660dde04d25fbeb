"""`nd`'s names for reductions, statistics and normalisations."""

from mxops._ops import normalization as _normalization
from mxops._ops import reduction as _reduction
from mxops._ops import softmax as _softmax
from mxops.ndarray.ndarray import nd_function as _function

BatchNorm = _function(_normalization.batch_norm)
softmax = _function(_softmax.softmax)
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
