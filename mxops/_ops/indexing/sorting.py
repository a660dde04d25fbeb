"""Sorting and selection. Every order is stable, and has NaN as its greatest value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np

from mxops._backend import gathering
from mxops._backend.interface import Buffer
from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_axis,
    parse_bool,
    parse_choice,
    parse_int,
    parse_ints,
    require_default,
)
from mxops._base.dtypes import (
    FLOAT32,
    FLOATS,
    INT64,
    INTEGERS,
    DType,
    DTypeLike,
    accumulator,
    parse_dtype,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive
from mxops._core.registry import operator
from mxops._ops.copies import as_dtype, view
from mxops._ops.indexing.places import Mark, Moving, by_elements, take_elements
from mxops._ops.indexing.taking import on_axis, require_shape

Returned = Literal["value", "indices", "mask", "both"]

_KINDS = ("quicksort", "mergesort", "heapsort", "stable")


@dataclass
class Order(Moving):
    """The places of the first `count` elements of each line along `axis`, once it is sorted."""

    axis: int
    count: int
    descending: bool = False
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        shape, dtype = spec_of(x)
        require_real("the array to sort", dtype)
        return (*shape[: self.axis], self.count, *shape[self.axis + 1 :]), INT64

    def forward(self, out: Buffer, x: Buffer) -> None:
        gathering.order(x, self.axis, self.descending, out)


@dataclass
class Partition(Primitive):
    """Places that put the elements of rank `kth` where a sort would, and the lesser ones before."""

    axis: int
    kth: Shape
    constant_in = ("x",)

    def infer(self, x: Array) -> Spec:
        require_real("a", x._dtype)
        return x.shape, INT64

    def forward(self, out: Buffer, x: Buffer) -> None:
        out[...] = np.argpartition(x.astype(accumulator(x.dtype), copy=False), self.kth, self.axis)


def order_of(x: Array, axis: int, descending: bool = False) -> Array:
    """Give the int64 places that sort `x` along an axis."""
    return Order(axis, x.shape[axis], descending)(x)


@cached_plan
def _index_dtype(dtype: DTypeLike, size: int) -> DType:
    """Read a dtype that must hold every index of an axis exactly."""
    parsed = parse_dtype(dtype, FLOAT32)
    if parsed in FLOATS:
        largest = 2 ** (ml_dtypes.finfo(parsed).nmant + 1)  # type: ignore[no-untyped-call]
    else:
        largest = np.iinfo(parsed).max if parsed in INTEGERS else -1
    if size - 1 > largest:
        raise ArgumentError(f"dtype {parsed} cannot hold the indices of an axis of size {size}")
    return parsed


@operator("topk")
def topk(
    data: Array,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Returned = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = "float32",
) -> Array | list[Array]:
    """Find the `k` greatest, or least, elements along an axis; all of them if `k` is below 1.

    Gives their values, their indices as `dtype`, both, or a mask that marks them.
    """
    ret_typ = parse_choice("ret_typ", ret_typ, ("value", "indices", "mask", "both"))
    source, position = on_axis(data, axis)
    size, count = source.shape[position], parse_int("k", k)
    if count > size:
        raise ArgumentError(f"k must be at most {size}, the size of the axis, got {k!r}")
    count = count if count > 0 else size
    places = Order(position, count, not parse_bool("is_ascend", is_ascend))(source)
    if ret_typ == "mask":
        mark = Mark(by_elements(source.shape, position, count), data._dtype)
        return view(mark(places), data.shape)
    if ret_typ == "value":
        return take_elements(source, places, position)
    indices = as_dtype(places, _index_dtype(dtype, size))
    if ret_typ == "indices":
        return indices
    return [take_elements(source, places, position), indices]


@operator("sort")
def sort(data: Array, axis: int | None = -1, is_ascend: bool = True) -> Array:
    """Sort along an axis, or the flattened array if `axis` is None."""
    source, position = on_axis(data, axis)
    places = order_of(source, position, not parse_bool("is_ascend", is_ascend))
    return take_elements(source, places, position)


@operator("argsort")
def argsort(
    data: Array, axis: int | None = -1, is_ascend: bool = True, dtype: DTypeLike = "float32"
) -> Array:
    """Give the indices that sort along an axis, or the flattened array if `axis` is None."""
    source, position = on_axis(data, axis)
    places = order_of(source, position, not parse_bool("is_ascend", is_ascend))
    return as_dtype(places, _index_dtype(dtype, source.shape[position]))


def _ascends(descending: Any, stable: Any, kind: Any, order: Any) -> bool:
    """Read the options of 2.0, or those of NumPy and 1.9, whose third positional is `kind`."""
    require_default("order", order, None)
    if descending is None or descending in _KINDS:
        descending, kind = False, descending or kind
    parse_choice("kind", kind or "stable", _KINDS)
    parse_bool("stable", stable is None or stable)
    return not parse_bool("descending", descending)


@operator("_npi_sort")
def np_sort(
    a: Array,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    kind: str | None = None,
    order: None = None,
) -> Array:
    """Sort along an axis, or the flattened array if `axis` is None."""
    return sort(a, axis, _ascends(descending, stable, kind, order))


@operator("_npi_argsort")
def np_argsort(
    a: Array,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    kind: str | None = None,
    order: None = None,
) -> Array:
    """Give the indices that sort along an axis, or the flattened array if `axis` is None."""
    return argsort(a, axis, _ascends(descending, stable, kind, order), INT64)


@operator("_npi_msort")
def msort(a: Array) -> Array:
    """Sort along the first axis."""
    return sort(a, 0)


@operator("_npi_lexsort")
def lexsort(keys: Sequence[Array], axis: int = -1) -> Array:
    """Give the indices that sort by the last key, with ties settled by the keys before it."""
    position = parse_axis("axis", axis, keys[0].ndim)
    places = order_of(keys[0], position)
    for key in keys[1:]:
        require_shape("each key", key, places.shape)
        by_key = order_of(take_elements(key, places, position), position)
        places = take_elements(places, by_key, position)
    return places


@operator("_npi_argpartition")
def argpartition(
    a: Array, kth: ShapeLike, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Array:
    """Give the indices that `partition` arranges an array by."""
    require_default("kind", kind, "introselect")
    require_default("order", order, None)
    source, position = on_axis(a, axis)
    ranks, size = parse_ints("kth", kth), source.shape[position]
    if not ranks or (a.size and not all(-size <= rank < size for rank in ranks)):
        raise ArgumentError(f"kth must lie within an axis of size {size}, got {kth!r}")
    return Partition(position, ranks)(source)


@operator("_npi_partition")
def partition(
    a: Array, kth: ShapeLike, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Array:
    """Put the elements of rank `kth` where a sort would, with the lesser ones before them."""
    source, position = on_axis(a, axis)
    return take_elements(source, argpartition(source, kth, position, kind, order), position)
