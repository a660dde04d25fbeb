"""Histograms. Each bin holds its lower edge, and the last one its upper edge too."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import parse_bool, parse_choice, parse_floats, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import (
    COMPLEXES,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    DType,
    accumulator,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._ops import maths
from mxops._ops.arrange import stack, transpose
from mxops._ops.channels import spread
from mxops._ops.copies import as_dtype, copy, view
from mxops._ops.creation import filled
from mxops._ops.elementwise import Operand
from mxops._ops.indexing import Index, take
from mxops._ops.indexing.taking import flattened
from mxops._ops.reduction import beside, sum_over
from mxops._ops.statistics.scans import diff

_ESTIMATORS = ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")


def _require_range(low: float, high: float) -> None:
    if not -math.inf < low <= high < math.inf:
        raise ArgumentError(f"range must be finite and in order, got {(low, high)}")


def _extremes(x: Buffer) -> tuple[float, float]:
    if not x.size:
        return 0, 1
    low, high = moved(np.stack([x.min(), x.max()]), HOST)
    return float(low), float(high)


@dataclass
class EvenEdges(Primitive):
    """The edges of equal bins between `bounds`, or else between the data's extremes."""

    bins: int
    bounds: tuple[float, ...]
    dtype: DType
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        return (self.bins + 1,), self.dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        low, high = self.bounds or _extremes(x)
        _require_range(low, high)
        if low == high:
            low, high = low - 0.5, high + 0.5
        out[...] = np.arange(out.size, dtype=FLOAT64, like=out) * ((high - low) / self.bins) + low
        out[-1] = high


def _require_order(edges: Buffer) -> None:
    if not (edges[:-1] <= edges[1:]).all():
        raise ArgumentError(f"bins must increase, got {edges}")


class Counts(Primitive):
    constant_in = ("x", "edges")

    def infer(self, x: Array, edges: Array) -> Spec:
        return (edges.size - 1,), INT64

    def forward(self, out: Buffer, x: Buffer, edges: Buffer) -> None:
        _require_order(edges)
        out[...] = 0
        for block in blocks.cover_buffer(x):
            out += np.histogram(x[block].astype(edges.dtype, copy=False), edges)[0]


class Cells(Primitive):
    """The bin of each value, counted from 1. Outliers are in 0, and in one after the last."""

    constant_in = ("x", "edges")

    def infer(self, x: Array, edges: Array) -> Spec:
        return x.shape, INT64

    def forward(self, out: Buffer, x: Buffer, edges: Buffer) -> None:
        _require_order(edges)
        x = x.astype(edges.dtype, copy=False)
        out[...] = np.searchsorted(edges, x, "right") - (x == edges[-1])


@dataclass
class Tally(Primitive):
    """The sum of the weights in each of so many cells."""

    size: int
    constant_in = ("cells",)

    def infer(self, cells: Array, weights: Array) -> Spec:
        return (self.size,), weights._dtype

    def forward(self, out: Buffer, cells: Buffer, weights: Buffer) -> None:
        def totals(values: Buffer) -> Any:
            return np.bincount(cells, values.astype(FLOAT64), self.size) if cells.size else 0

        is_complex = weights.dtype in COMPLEXES
        out[...] = (
            totals(weights.real) + 1j * totals(weights.imag) if is_complex else totals(weights)
        )

    @vjp("weights")
    def grad(self, g: Array, cells: Array) -> Array:
        return take(g, cells)


def _estimated_bins(x: Array, estimator: str, bounds: tuple[float, ...]) -> int:
    values = moved(x._data, HOST).astype(accumulator(x._dtype), copy=False)
    _require_range(*(bounds or _extremes(values)))
    return len(np.histogram_bin_edges(values, estimator, bounds or None)) - 1  # type: ignore[arg-type]


def _edges(x: Array, bins: Any, range: Any, dtype: DType) -> Array:
    """Read a count of bins, their edges, or the name of a rule that chooses the count."""
    require_real("the data", x._dtype)
    bounds = parse_floats("range", moved(range._data, HOST) if isinstance(range, Array) else range)
    if len(bounds) not in (0, 2):
        raise ArgumentError(f"range must be a pair, got {range!r}")
    if isinstance(bins, str) and not bins.isdecimal():
        bins = _estimated_bins(x, parse_choice("bins", bins, _ESTIMATORS), bounds)
    if not isinstance(bins, (Array, np.ndarray, list, tuple)):
        return EvenEdges(parse_int("bins", bins, minimum=1), bounds, dtype)(x)
    edges = beside(x, bins, None if isinstance(bins, Array) else dtype)
    require_real("bins", edges._dtype)
    if edges.ndim != 1 or not edges.size:
        raise ArgumentError(f"bins must be a count or a vector of edges, got shape {edges.shape}")
    return copy(edges)


def _edge_dtype(x: Array) -> DType:
    return accumulator(x._dtype) if x._dtype in FLOATS else FLOAT64


def _comparable(edges: Array, x: Array) -> Array:
    return as_dtype(edges, np.result_type(_edge_dtype(edges), _edge_dtype(x)))


def _weighed(columns: Sequence[Array], edges: Sequence[Array], weights: Array) -> Array:
    """Sum the weights in each cell of a grid. Each column holds one coordinate of the points."""
    shape = tuple(axis.size + 1 for axis in edges)
    cells = None
    for column, axis, size in zip(columns, edges, shape, strict=True):
        found = Cells()(column, _comparable(axis, column))
        cells = found if cells is None else maths.add(maths.multiply(cells, size), found)
    assert cells is not None
    totals = view(Tally(math.prod(shape))(cells, weights), shape)
    return Index(shape, (*[slice(1, -1)] * len(shape), ...))(totals)


def _density(counts: Array, edges: Sequence[Array]) -> Array:
    shares = as_dtype(counts, np.result_type(accumulator(counts._dtype), FLOAT64))
    shares = maths.divide(shares, sum_over(shares, tuple(range(len(edges)))))
    for axis, bounds in enumerate(edges):
        widths = diff(as_dtype(bounds, shares._dtype))
        shares = maths.divide(shares, spread(widths, len(edges), axis))
    return shares


def _wants_density(normed: Any, density: Any) -> bool:
    flag = normed if density is None else density
    return flag is not None and parse_bool("density", flag)


@operator("_npi_histogram")
def np_histogram(
    a: Array,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Array | None = None,
    density: bool | None = None,
) -> list[Array]:
    """Give each bin's count or weight, or with `density` its share per unit; and the edges."""
    x = flattened(a)
    edges = _edges(x, bins, range, _edge_dtype(x))
    if weights is None:
        counts = Counts()(x, _comparable(edges, x))
    elif weights.shape == a.shape:
        counts = _weighed([x], [edges], flattened(weights))
    else:
        raise ArgumentError(f"weights must have shape {a.shape}, got {weights.shape}")
    return [_density(counts, [edges]) if _wants_density(normed, density) else counts, edges]


@operator("_histogram")
def histogram(a: Array, bins: Operand | None = 10, range: Any = None) -> list[Array]:
    """Give the count in each bin, and the edges. `bins` is their number, or the edges."""
    results = np_histogram(a, bins, range)
    if range is None and not isinstance(bins, Array):  # MXNet then goes through `nd.array`
        return [as_dtype(result, FLOAT32) for result in results]
    return results


@operator("_npi_histogram_bin_edges")
def histogram_bin_edges(
    a: Array, bins: Any = 10, range: Any = None, weights: Array | None = None
) -> Array:
    """Give the edges that `histogram` would use. They do not depend on `weights`."""
    if weights is not None and weights.shape != a.shape:
        raise ArgumentError(f"weights must have shape {a.shape}, got {weights.shape}")
    return _edges(flattened(a), bins, range, _edge_dtype(a))


def _per_dimension(name: str, values: Any, count: int) -> list[Any]:
    items = list(values) if hasattr(values, "__len__") else [values] * count
    if len(items) != count:
        raise ArgumentError(f"{name} must have an entry for each of {count} dimensions")
    return items


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Array | None = None,
    density: bool | None = None,
) -> list[Array]:
    """Count points on a grid. `sample` has a row per point, or lists a vector per dimension."""
    for values in [weights, *([sample] if isinstance(sample, Array) else sample)]:
        if isinstance(values, Array):
            require_real("the data", values._dtype)
    if isinstance(sample, Array):
        table = view(sample, (1, sample.size)) if sample.ndim < 2 else transpose(sample)
    else:
        table = stack(*(beside(weights, column, FLOAT64) for column in sample))
    if table.ndim != 2 or not table.shape[0]:
        raise ArgumentError(f"sample must be points by dimensions, got shape {table.shape[::-1]}")
    rank, count = table.shape
    columns = [Index(table.shape, (axis, ...), share=True)(table) for axis in builtins.range(rank)]
    options = zip(
        columns,
        _per_dimension("bins", bins, rank),
        _per_dimension("range", range, rank),
        strict=True,
    )
    edges = [_edges(*arguments, FLOAT64) for arguments in options]
    weights = filled((count,), 1, FLOAT64, table._device) if weights is None else weights
    if weights.shape != (count,):
        raise ArgumentError(f"weights must have shape {(count,)}, got {weights.shape}")
    counts = _weighed(columns, edges, as_dtype(weights, FLOAT64))
    return [_density(counts, edges) if _wants_density(normed, density) else counts, *edges]


@operator("_npi_histogram2d")
def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    normed: bool | None = None,
    weights: Array | None = None,
    density: bool | None = None,
) -> list[Array]:
    """Count points in the plane. Gives the counts, and the edges along x and along y."""
    if x.ndim != 1 or x.shape != y.shape:
        raise ArgumentError(f"x and y must be vectors of one length, got {x.shape} and {y.shape}")
    shares_edges = hasattr(bins, "__len__") and len(bins) != 2
    return histogramdd(
        [x, y], [bins] * 2 if shares_edges else bins, range, normed, weights, density
    )
