"""NumPy's shorthands for joining and splitting along a fixed axis."""

from __future__ import annotations

from collections.abc import Sequence

from mxops._base.attributes import ShapeLike, parse_axis, parse_bool
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops.arrange import concat, np_concatenate, np_split, splitting
from mxops._ops.copies import view
from mxops._ops.reshape import shape_of_rank


def concatenate(arrays: Sequence[Array], axis: int = 0, always_copy: bool = True) -> Array:
    """Join arrays along an existing axis. Without `always_copy`, a lone one is returned itself."""
    if not parse_bool("always_copy", always_copy) and len(arrays) == 1:
        return arrays[0]
    return concat(*arrays, dim=parse_axis("axis", axis, arrays[0].ndim))


def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    """Join two arrays along an existing axis, or flattened by default."""
    return np_concatenate([arr, values], axis)


def _joined(arrays: Sequence[Array], rank: int, axis: int) -> Array:
    return np_concatenate([view(x, shape_of_rank(x.shape, rank)) for x in arrays], axis)


@operator("_npi_vstack")
def vstack(arrays: Sequence[Array]) -> Array:
    """Join arrays along the first axis. A vector counts as a row."""
    return _joined(arrays, 2, 0)


@operator("_npi_hstack")
def hstack(arrays: Sequence[Array]) -> Array:
    """Join arrays along the second axis, or vectors end to end."""
    return _joined(arrays, 1, int(arrays[0].ndim > 1))


@operator("_npi_dstack")
def dstack(arrays: Sequence[Array]) -> Array:
    """Join arrays along the third axis, which is added to those that lack it."""
    return _joined(arrays, 3, 2)


@operator("_npi_column_stack")
def column_stack(tup: Sequence[Array]) -> Array:
    """Join arrays along the second axis. A vector counts as a column."""
    return np_concatenate([x if x.ndim > 1 else view(x, (x.size, 1)) for x in tup], 1)


@operator("_npi_array_split")
def array_split(ary: Array, indices_or_sections: ShapeLike, axis: int = 0) -> list[Array]:
    """Cut an axis at the given indices, or into parts whose sizes differ by one at most."""
    return splitting(ary.shape, indices_or_sections, axis, False)(ary)


def _split_along(ary: Array, indices_or_sections: ShapeLike, axis: int, rank: int) -> list[Array]:
    if ary.ndim < rank:
        raise ArgumentError(f"ary must have {rank} or more dimensions, got shape {ary.shape}")
    return np_split(ary, indices_or_sections, axis)


@operator("_npi_vsplit")
def vsplit(ary: Array, indices_or_sections: ShapeLike) -> list[Array]:
    """Split along the first axis."""
    return _split_along(ary, indices_or_sections, 0, 2)


@operator("_npi_hsplit")
def hsplit(ary: Array, indices_or_sections: ShapeLike) -> list[Array]:
    """Split along the second axis, or the only one."""
    return _split_along(ary, indices_or_sections, int(ary.ndim > 1), 1)


@operator("_npi_dsplit")
def dsplit(ary: Array, indices_or_sections: ShapeLike) -> list[Array]:
    """Split along the third axis."""
    return _split_along(ary, indices_or_sections, 2, 3)
