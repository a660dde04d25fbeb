"""`npx`'s names for reductions, statistics and normalisations."""

from mxops._frontend import export as _export
from mxops._ops import normalization as _normalization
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
