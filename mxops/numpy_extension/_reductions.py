"""`npx`'s names for reductions, statistics and normalisations."""

from mxops._frontend import export as _export
from mxops._ops import normalization as _normalization
from mxops._ops import reduction as _reduction
from mxops._ops import sample_norms as _sample_norms
from mxops._ops import softmax as _softmax
from mxops.numpy.multiarray import np_function as _function

batch_norm = _function(
    _normalization.batch_norm,
    _export.rename(x="data", running_mean="moving_mean", running_var="moving_var"),
)
softmax = _function(_softmax.softmax, _export.positionals("use_length", "dtype", after=4))
log_softmax = _function(
    _softmax.log_softmax,
    _export.positionals("length", "temperature", "use_length", "dtype", after=2),
)
masked_softmax = _function(_softmax.masked_softmax)
masked_log_softmax = _function(_softmax.masked_log_softmax)
sync_batch_norm = _function(_normalization.sync_batch_norm)
batch_norm_with_relu = _function(_normalization.batch_norm_with_relu)
layer_norm = _function(_sample_norms.layer_norm)
group_norm = _function(_sample_norms.group_norm, _export.default("eps", 4, 1e-3))
instance_norm = _function(_sample_norms.instance_norm)
norm = _function(_reduction.norm)
