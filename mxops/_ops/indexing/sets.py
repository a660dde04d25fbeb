"""Distinct elements, and arrays taken as sets. As in MXNet, `unique` passes no gradient."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mxops._backend.gathering import Mode
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool
from mxops._base.dtypes import BOOL, INT64, accumulator, require_real
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Primitive
from mxops._core.registry import operator
from mxops._core.tape import depend
from mxops._ops.arrange import concat, moveaxis
from mxops._ops.copies import view
from mxops._ops.creation import filled
from mxops._ops.indexing.places import Spread, by_slices, take_elements, take_slices
from mxops._ops.indexing.searching import bincount, comparable, compress, flatnonzero, searchsorted
from mxops._ops.indexing.sorting import order_of
from mxops._ops.indexing.taking import flattened, on_axis


class _OfRows(Primitive):
    """A value for each row of a matrix."""

    constant_in = ("rows",)

    def infer(self, rows: Array) -> Spec:
        return rows.shape[:1], INT64


class RowOrder(_OfRows):
    """The places that sort rows by their first column, then by their second, and so on."""

    def forward(self, out: Buffer, rows: Buffer) -> None:
        out[...] = np.lexsort(rows.T[::-1].astype(accumulator(rows.dtype)))


class RunStarts(_OfRows):
    """Whether each row differs from the one before. NaNs count as equal."""

    def infer(self, rows: Array) -> Spec:
        return rows.shape[:1], BOOL

    def forward(self, out: Buffer, rows: Buffer) -> None:
        this, last = rows[1:], rows[:-1]
        differs = (this != last) & ((this == this) | (last == last))
        out[:1] = True
        out[1:] = differs[:, 0] if rows.shape[1] == 1 else differs.any(axis=1)


class RunNumbers(_OfRows):
    """The number of the run that each row is in, given which rows start one."""

    def forward(self, out: Buffer, rows: Buffer) -> None:
        np.cumsum(rows, dtype=INT64, out=out)
        out -= 1


class Sorted(Primitive):
    """A vector's values in order, which are found sooner than their places."""

    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        return x.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        out[...] = np.sort(x.astype(accumulator(x.dtype), copy=False))


@dataclass
class IsIn(Primitive):
    invert: bool
    constant_in = ("x", "members")

    def infer(self, x: Array, members: Array) -> Spec:
        return x.shape, BOOL

    def forward(self, out: Buffer, x: Buffer, members: Buffer) -> None:
        x, members = (y.astype(accumulator(y.dtype), copy=False) for y in (x, members))
        out[...] = np.isin(x, members, invert=self.invert)


def _distinct(x: Array) -> Array:
    ordered = Sorted()(flattened(x))
    return compress(RunStarts()(view(ordered, (x.size, 1))), ordered)


@operator("_npi_unique")
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Array | tuple[Array, ...]:
    """Give the distinct elements in order, or the distinct slices along an axis.

    Can add where each first occurs, which of them each input is, and how often each occurs.
    """
    require_real("ar", ar._dtype)
    with_index = parse_bool("return_index", return_index)
    with_inverse = parse_bool("return_inverse", return_inverse)
    with_counts = parse_bool("return_counts", return_counts)
    if axis is None and not (with_index or with_inverse or with_counts):
        return _distinct(ar)
    source, position = on_axis(alias(ar), axis)
    size = source.shape[position]
    rows = moveaxis(source, position, 0) if position else source
    rows = view(rows, (size, math.prod(rows.shape[1:])))
    if rows.shape[1] > 1:
        order = RowOrder()(rows)
    else:
        keys = flattened(rows) if rows.size else filled((size,), 0, INT64, ar._device)
        order = order_of(keys, 0)
    starts = RunStarts()(take_slices(rows, order, 0, Mode.KEEP))
    firsts = take_elements(order, flatnonzero(starts), 0)
    results = [take_slices(source, firsts, position, Mode.KEEP), *[firsts] * with_index]
    if with_inverse or with_counts:
        runs = RunNumbers()(starts)
        if with_inverse:
            results.append(Spread(by_slices((size,), 0, (size,)), adds=False)(runs, order))
        if with_counts:
            results.append(bincount(runs))
    results = [depend(result, [ar]) for result in results]
    return tuple(results) if len(results) > 1 else results[0]


@operator("_npi_isin")
def isin(
    element: Array, test_elements: Array, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Tell which elements are among `test_elements`, or with `invert` which are not."""
    parse_bool("assume_unique", assume_unique)  # a promise that changes no result
    arrays = comparable(element=element, test_elements=test_elements)
    return IsIn(parse_bool("invert", invert))(*arrays)


@operator("_npi_in1d")
def in1d(ar1: Array, ar2: Array, assume_unique: bool = False, invert: bool = False) -> Array:
    """Do `isin` on the flattened `ar1`."""
    return isin(flattened(ar1), ar2, assume_unique, invert)


def _joined(ar1: Array, ar2: Array) -> Array:
    return concat(*map(flattened, comparable(ar1=ar1, ar2=ar2)), dim=0)


@operator("_npi_union1d")
def union1d(ar1: Array, ar2: Array) -> Array:
    """Give the distinct values that are in either array, in order."""
    return _distinct(_joined(ar1, ar2))


@operator("_npi_setdiff1d")
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    """Give the distinct values of `ar1` that `ar2` lacks, sorted unless `assume_unique`."""
    values = flattened(ar1) if parse_bool("assume_unique", assume_unique) else _distinct(ar1)
    return compress(isin(values, ar2, invert=True), values)


@operator("_npi_setxor1d")
def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    """Give the distinct values that are in just one of the arrays, in order."""
    return Sorted()(_joined(setdiff1d(ar1, ar2, assume_unique), setdiff1d(ar2, ar1, assume_unique)))


def _first_places(x: Array, values: Array) -> Array:
    order = order_of(x, 0)
    return take_elements(order, searchsorted(x, values, sorter=order), 0)


@operator("_npi_intersect1d")
def intersect1d(
    ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False
) -> Array | tuple[Array, ...]:
    """Give the distinct values that are in both arrays, in order, and where they first occur."""
    first, second = map(flattened, comparable(ar1=ar1, ar2=ar2))
    values = _distinct(first)
    common = compress(isin(values, second, assume_unique), values)
    if not parse_bool("return_indices", return_indices):
        return common
    return common, _first_places(first, common), _first_places(second, common)
