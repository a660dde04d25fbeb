"""`np`'s names for reductions, statistics and normalisations."""

import functools as _functools
import inspect as _inspect
from typing import Any as _Any

from mxops._core.registry import Operator as _Operator
from mxops._frontend import export as _export
from mxops._ops import reduction as _reduction
from mxops._ops.statistics import checks as _checks
from mxops._ops.statistics import histograms as _histograms
from mxops._ops.statistics import interpolation as _interpolation
from mxops._ops.statistics import nans as _nans
from mxops._ops.statistics import quantiles as _quantiles
from mxops._ops.statistics import scans as _scans
from mxops._ops.statistics import summaries as _summaries
from mxops.numpy._adapters import array_like as _array_like
from mxops.numpy._adapters import giving_tuple as _giving_tuple
from mxops.numpy._applying import apply_along_axis as apply_along_axis
from mxops.numpy._applying import apply_over_axes as apply_over_axes
from mxops.numpy.multiarray import np_function as _function


def _with_out(position: int, body: _Operator, **spellings: str) -> _export.Function:
    """Export a function of `a` that has `out` among its positionals."""
    renamed = [_export.rename(**spellings)] if spellings else []
    later = list(_inspect.signature(body).parameters)[position:]
    out_first = _export.positionals("out", *later, after=position)
    return _function(body, _array_like("a"), out_first, *renamed)


sum = _with_out(3, _reduction.np_sum)
mean = _with_out(3, _reduction.np_mean)
prod = product = _with_out(3, _reduction.np_prod)
var = _with_out(3, _reduction.np_var, correction="ddof")
std = _with_out(3, _reduction.np_std, correction="ddof")
max = amax = _with_out(2, _reduction.np_max)
min = amin = _with_out(2, _reduction.np_min)
any = _with_out(2, _reduction.np_any)
sometrue = _with_out(3, _reduction.np_any)
all = alltrue = _with_out(2, _reduction.np_all)
argmax = _with_out(2, _reduction.np_argmax, a="data")
argmin = _with_out(2, _reduction.np_argmin, a="data")
ptp = _with_out(2, _summaries.ptp)
average = _with_out(4, _summaries.average)
median = _with_out(2, _quantiles.median)
quantile = _with_out(3, _quantiles.quantile, method="interpolation")
percentile = _with_out(3, _quantiles.percentile, method="interpolation")
cumsum = _with_out(3, _scans.cumsum)
cumprod = _with_out(3, _scans.cumprod)

nansum = _with_out(3, _nans.nansum)
nanprod = _with_out(3, _nans.nanprod)
nanvar = _with_out(3, _nans.nanvar)
nanstd = _with_out(3, _nans.nanstd)
nanmax = _with_out(2, _nans.nanmax)
nanmin = _with_out(2, _nans.nanmin)
nanargmax = _with_out(2, _nans.nanargmax)
nanargmin = _with_out(2, _nans.nanargmin)
nanmedian = _with_out(2, _quantiles.nanmedian)
nanquantile = _with_out(3, _quantiles.nanquantile, interpolation="method")
nanpercentile = _with_out(3, _quantiles.nanpercentile, interpolation="method")
nancumsum = _with_out(3, _nans.nancumsum)
nancumprod = _with_out(3, _nans.nancumprod)

diff = _function(_scans.diff, _array_like("a"))
ediff1d = _function(_scans.ediff1d, _array_like("ary"))
trapz = _function(_scans.trapz, _array_like("y"))
unwrap = _function(_scans.unwrap, _array_like("p"))
interp = _function(_interpolation.interp)
cov = _function(_summaries.cov, _array_like("m"))
corrcoef = _function(_summaries.corrcoef, _array_like("x"))
correlate = _function(_summaries.correlate, _array_like("a", "v"))

allclose = _function(_checks.allclose)
array_equal = _function(_checks.array_equal)
array_equiv = _function(_checks.array_equiv)

histogram = _giving_tuple(_function(_histograms.np_histogram, _array_like("a")))
histogram2d = _giving_tuple(_function(_histograms.histogram2d, _array_like("x", "y")))
histogram_bin_edges = _function(_histograms.histogram_bin_edges, _array_like("a"))
_counts_and_edges = _function(_histograms.histogramdd)


@_functools.wraps(_counts_and_edges)
def histogramdd(*args: _Any, **kwargs: _Any) -> tuple[_Any, list[_Any]]:
    counts, *edges = _counts_and_edges(*args, **kwargs)
    return counts, edges
