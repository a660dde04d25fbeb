"""`np`'s names for reductions, statistics and normalisations."""

from mxops._frontend import export as _export
from mxops._ops import reduction as _reduction
from mxops.numpy.multiarray import np_function as _function

_data_as_a = _export.rename(a="data")

sum = _function(_reduction.np_sum)
mean = _function(_reduction.np_mean)
prod = _function(_reduction.np_prod)
var = _function(_reduction.np_var)
std = _function(_reduction.np_std)
max = amax = _function(_reduction.np_max)
min = amin = _function(_reduction.np_min)
any = _function(_reduction.np_any)
all = _function(_reduction.np_all)
argmax = _function(_reduction.np_argmax, _data_as_a)
argmin = _function(_reduction.np_argmin, _data_as_a)
