"""Finding elements, and the operators that select or count by what they find."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mxops._backend import gathering
from mxops._backend.gathering import Mode
from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.attributes import ShapeLike, parse_axis, parse_bool, parse_choice, parse_int
from mxops._base.dtypes import (
    BFLOAT16,
    BOOL,
    INEXACT,
    INT32,
    INT64,
    accumulator,
    require_real,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError, MXNetError, ValuesNeededError
from mxops._core.array import Array, Spec
from mxops._core.destination import allocate_result
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops.arrange import np_stack
from mxops._ops.broadcast import broadcast_shapes
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.indexing.coordinates import Unravel, rows_of
from mxops._ops.indexing.places import Gather, Locate, by_elements, by_slices, take_slices
from mxops._ops.indexing.taking import (
    IndexMode,
    flattened,
    on_axis,
    parse_mode,
    require_rank,
    require_shape,
    stretched,
)
from mxops._ops.reduction import np_sum

Side = Literal["left", "right"]


def shape_unknown() -> MXNetError:
    return ValuesNeededError("the result's shape depends on the values, so it cannot be inferred")


class FlatNonzero(Primitive):
    """The row-major places of the elements that are not zero."""

    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        raise shape_unknown()

    def evaluate(self, x: Array) -> Array:
        values = x._data.reshape(-1)
        if not blocks.is_large(values):
            return Array(self._within(values), x._device)
        spans = [span for (span,) in blocks.cover(values.shape)]
        count = sum(np.count_nonzero(self._mask(values[span])) for span in spans)
        rest = out = allocate_result((int(count),), INT64, x._device)
        for span in spans:
            found = self._within(values[span])
            np.add(found, span.start, out=rest[: found.size])
            rest = rest[found.size :]
        return Array(out, x._device)

    @staticmethod
    def _mask(values: Buffer) -> Buffer:
        return values if values.dtype == BOOL else values != 0  # NumPy searches masks far faster

    def _within(self, values: Buffer) -> Buffer:
        return self._mask(values).nonzero()[0]


@dataclass
class SearchSorted(Primitive):
    """Where values would go in a sorted vector. With `either_way`, it may also descend."""

    side: Side
    either_way: bool = False
    constant_in = ("ordered", "values")

    def infer(self, ordered: Array, values: Array) -> Spec:
        return values.shape, INT64

    def forward(self, out: Buffer, ordered: Buffer, values: Buffer) -> None:
        ordered = ordered.astype(accumulator(ordered.dtype), copy=False)
        descends = self.either_way and bool((ordered[1:] < ordered[:-1]).any())
        if descends and (ordered[1:] > ordered[:-1]).any():
            raise ArgumentError("bins must be increasing or decreasing")
        rising = ordered[::-1].copy() if descends else ordered

        def search(out: Buffer, values: Buffer) -> None:
            found = np.searchsorted(rising, values.astype(rising.dtype, copy=False), self.side)
            out[...] = rising.size - found if descends else found

        blocks.apply(search, out, values)


@dataclass
class Bincount(Primitive):
    """The sum of the weights at each place."""

    minlength: int
    constant_in = ("places",)

    def infer(self, places: Array, weights: Array) -> Spec:
        raise shape_unknown()

    def evaluate(self, places: Array, weights: Array) -> Array:
        bins = places._data
        least, most = (int(bins.min()), int(bins.max())) if bins.size else (0, -1)
        if least < 0:
            raise ArgumentError(f"x must not be negative, got {least}")
        out = allocate_result((max(most + 1, self.minlength),), weights._dtype, weights._device)
        if out.size:
            gathering.add(by_slices(out.shape, 0, bins.shape).layout, out, bins, weights._data)
        return Array(out, weights._device)

    @vjp("weights")
    def grad(self, g: Array, places: Array) -> Array:
        return Gather(by_slices(g.shape, 0, places.shape))(g, places)


def comparable(**arrays: Array) -> list[Array]:
    """Convert arrays to the dtype in which NumPy compares them, which keeps their values."""
    for name, array in arrays.items():
        require_real(name, array._dtype)
    dtypes = {array._dtype for array in arrays.values()}
    if len(dtypes) > 1 and BFLOAT16 in dtypes:
        dtypes = set(map(accumulator, dtypes))
    dtype = functools.reduce(np.promote_types, dtypes)
    return [as_dtype(array, dtype) for array in arrays.values()]


@operator("_npi_flatnonzero")
def flatnonzero(a: Array) -> Array:
    """Give the indices, in the flattened array, of the elements that are not zero."""
    return FlatNonzero()(a)


def _coordinates(a: Array, last: bool) -> Array:
    return Unravel(a.shape or (1,), last)(flatnonzero(a))


@operator("_npx_nonzero")
def npx_nonzero(a: Array) -> Array:
    """Give a row of coordinates for each element that is not zero. A scalar counts as a vector."""
    return _coordinates(a, last=True)


@operator("_npi_nonzero")
def nonzero(a: Array) -> tuple[Array, ...]:
    """Give, for each axis, the coordinates of the elements that are not zero."""
    return (flatnonzero(a),) if a.ndim < 2 else rows_of(_coordinates(a, last=False))


@operator("_npi_argwhere")
def argwhere(a: Array) -> Array:
    """Give a row of coordinates for each element that is not zero."""
    found = npx_nonzero(a)
    return found if a.ndim else filled((found.shape[0], 0), 0, INT64, a._device)


@operator("_npi_count_nonzero")
def count_nonzero(a: Array, axis: ShapeLike = None, *, keepdims: bool = False) -> Array:
    """Count the elements that are not zero, over `axis`, or over all axes by default."""
    counts: Array = np_sum(as_dtype(a, BOOL), axis, INT64, keepdims=keepdims)
    return counts


@operator("_contrib_boolean_mask")
def boolean_mask(data: Array, index: Array, axis: int = 0) -> Array:
    """Keep the slices along an axis for which `index` is not zero."""
    position = parse_axis("axis", axis, data.ndim)
    require_shape("index", index, (data.shape[position],))
    return compress(index, data, position)


@operator("_npi_compress")
def compress(condition: Array, a: Array, axis: int | None = None) -> Array:
    """Keep the slices along an axis, or the elements, for which `condition` holds."""
    require_rank("condition", condition, 1)
    source, position = on_axis(a, axis)
    return take_slices(source, flatnonzero(condition), position, Mode.RAISE)


@operator("_npi_extract")
def extract(condition: Array, arr: Array) -> Array:
    """List the elements for which `condition` holds, with both arrays flattened."""
    return compress(flattened(condition), arr)


@operator("_npi_choose")
def choose(a: Array, choices: Sequence[Array], mode: IndexMode = "raise") -> Array:
    """Take each element from the choice that `a` names there. All of them broadcast together."""
    if not isinstance(choices, (list, tuple)) or not choices:
        raise ArgumentTypeError(f"choices must be one or more arrays, got {choices!r:.80}")
    shape = broadcast_shapes(a.shape, *(choice.shape for choice in choices))
    stacked = np_stack([stretched(choice, shape) for choice in choices])
    places = stretched(Locate(len(choices), parse_mode(mode))(a), shape)
    return Gather(by_elements(stacked.shape, 0, 1, shape))(stacked, places)


@operator("_npi_searchsorted")
def searchsorted(a: Array, v: Array, side: Side = "left", sorter: Array | None = None) -> Array:
    """Find where `v` would go in a vector that is sorted, or that the indices `sorter` sort."""
    require_rank("a", a, 1)
    if sorter is not None:
        require_shape("sorter", sorter, a.shape)
        a = take_slices(a, sorter, 0, Mode.RAISE)
    return SearchSorted(parse_choice("side", side, ("left", "right")))(*comparable(a=a, v=v))


@operator("_npi_digitize")
def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    """Number the bin of each value. A bin holds its lower edge, or with `right` its upper one."""
    require_rank("bins", bins, 1)
    side: Side = "left" if parse_bool("right", right) else "right"
    return SearchSorted(side, either_way=True)(*comparable(bins=bins, x=x))


@operator("_npi_bincount")
def bincount(x: Array, weights: Array | None = None, minlength: int = 0) -> Array:
    """Count how often each whole number occurs, or add up its weights."""
    if x._dtype in INEXACT:
        raise ArgumentTypeError(f"x must hold integers, got {x._dtype}")
    require_rank("x", view(x, x.shape or (1,)), 1)
    if weights is None:  # MXNet counts in the dtype of `x`, where a narrow one would overflow
        dtype = x._dtype if x._dtype.itemsize >= INT32.itemsize else INT64
        weights = filled(x.shape, 1, dtype, x._device)
    require_shape("weights", weights, x.shape)
    require_real("weights", weights._dtype)
    return Bincount(parse_int("minlength", minlength, 0))(as_dtype(x, INT64), weights)
