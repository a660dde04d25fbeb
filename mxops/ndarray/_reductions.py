"""`nd`'s names for reductions, statistics and normalisations."""

from typing import Any as _Any

from mxops._frontend import export as _export
from mxops._ops import normalization as _normalization
from mxops._ops import reduction as _reduction
from mxops._ops import rescaling as _rescaling
from mxops._ops import sample_norms as _sample_norms
from mxops._ops import softmax as _softmax
from mxops._ops.statistics import checks as _checks
from mxops._ops.statistics import histograms as _histograms
from mxops._ops.statistics import scans as _scans
from mxops.ndarray.ndarray import nd_function as _function


def _reading_out(args: _export.Arguments, kwargs: dict[str, _Any], out: _Any) -> _export.Arguments:
    kwargs["previous"] = out[0] if isinstance(out, (list, tuple)) and out else out
    return args


BatchNorm = _function(_normalization.batch_norm)
BatchNorm_v1 = _function(_normalization.batch_norm_v1)
LayerNorm = _function(_sample_norms.layer_norm)
GroupNorm = _function(_sample_norms.group_norm)
InstanceNorm = _function(_sample_norms.instance_norm)
L2Normalization = _function(_rescaling.l2_normalization)
LRN = _function(_rescaling.lrn)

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
cumsum = _function(_scans.cumsum)
histogram = _function(_histograms.histogram)
all_finite = _function(_checks.all_finite, _reading_out)
multi_all_finite = _function(_checks.multi_all_finite, _reading_out)
multi_sum_sq = _function(_checks.multi_sum_sq)
