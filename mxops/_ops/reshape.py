"""Operators that change the shape alone, and MXNet's reshape codes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from mxops._base.attributes import (
    ShapeLike,
    parse_axes,
    parse_axis,
    parse_bool,
    parse_ints,
    require_default,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops.copies import copy, view

ND_CODES = {0: "copy", -2: "rest", -3: "merge", -4: "split"}
NPX_CODES = {-2: "copy", -3: "drop", -4: "rest", -5: "merge", -6: "split"}
_INFER = -1


def resolve_shape(
    source: Shape, spec: ShapeLike, codes: Mapping[int, str], reverse: bool = False
) -> Shape:
    """Work out the shape that `spec` asks for, reading its special values by `codes`."""
    wanted = parse_ints("shape", spec)
    step = -1 if parse_bool("reverse", reverse) else 1
    try:
        sizes = _expand_codes(iter(source[::step]), iter(wanted[::step]), codes)
        return _infer_one(sizes[::step], source)
    except StopIteration:
        reason = "a code has too few dimensions or values to work on"
    except ArgumentError as error:
        reason = str(error)
    raise ArgumentError(f"cannot reshape {source} to {wanted}: {reason}")


def _expand_codes(
    source: Iterator[int], spec: Iterator[int], codes: Mapping[int, str]
) -> list[int]:
    sizes: list[int] = []
    for value in spec:
        code = codes.get(value)
        if code == "copy":
            sizes.append(next(source))
        elif code == "rest":
            sizes += source
        elif code == "merge":
            sizes.append(next(source) * next(source))
        elif code == "split":
            sizes += _infer_one([next(spec), next(spec)], (next(source),))
        elif code == "drop":
            if next(source) != 1:
                raise ArgumentError(f"{value} drops only a dimension of size 1")
        else:
            sizes.append(value)
            next(source, None)
    return sizes


def _infer_one(sizes: list[int], source: Shape) -> Shape:
    if min(sizes, default=0) < _INFER:
        raise ArgumentError(f"{min(sizes)} is not a size or a code")
    if sizes.count(_INFER) > 1:
        raise ArgumentError("only one dimension can be inferred")
    if _INFER in sizes:
        known = -math.prod(filter(None, sizes))
        # An empty batch that stays empty leaves the other dimensions to match by themselves.
        total = math.prod(filter(None, source) if 0 in sizes else source)
        sizes[sizes.index(_INFER)] = total // known
    if math.prod(sizes) != math.prod(source):
        raise ArgumentError("the sizes differ")
    return tuple(sizes)


def flattened_shape(shape: Shape) -> Shape:
    return (shape[0], math.prod(shape[1:])) if shape else (1, 1)


def expanded_shape(shape: Shape, axis: int) -> Shape:
    position = parse_axis("axis", axis, len(shape) + 1)
    return (*shape[:position], 1, *shape[position:])


def squeezed_shape(shape: Shape, axis: ShapeLike = None) -> Shape:
    if axis is None:
        return tuple(size for size in shape if size != 1)
    axes = parse_axes("axis", axis, len(shape))
    if any(shape[position] != 1 for position in axes):
        raise ArgumentError(f"axis {axis} of shape {shape} does not have size 1")
    return tuple(size for position, size in enumerate(shape) if position not in axes)


def _copy_as(data: Array, shape: Shape) -> Array:
    return copy(view(data, shape))


@operator("Reshape")
def reshape(data: Array, shape: ShapeLike, reverse: bool = False) -> Array:
    """Copy to a new shape, with codes: 0 copies, -1 infers, -2 the rest, -3 merges, -4 splits."""
    return _copy_as(data, resolve_shape(data.shape, shape, ND_CODES, reverse))


@operator("_npx_reshape")
def npx_reshape(a: Array, newshape: ShapeLike, reverse: bool = False, order: str = "C") -> Array:
    """Copy to a new shape: -1 infers, -2 copies, -3 drops, -4 the rest, -5 merges, -6 splits."""
    require_default("order", order, "C")
    return _copy_as(a, resolve_shape(a.shape, newshape, NPX_CODES, reverse))


@operator("_np_reshape")
def np_reshape(a: Array, newshape: ShapeLike, order: str = "C") -> Array:
    """Copy to a new shape, in which one size may be -1."""
    require_default("order", order, "C")
    return _copy_as(a, resolve_shape(a.shape, newshape, {}))


@operator("_npi_ravel")
def ravel(a: Array, order: str = "C") -> Array:
    """Copy to one dimension."""
    return np_reshape(a, a.size, order)


@operator("reshape_like")
def reshape_like(lhs: Array, rhs: Array) -> Array:
    """Copy `lhs` to the shape of `rhs`."""
    return np_reshape(lhs, rhs.shape)


@operator("Flatten")
def flatten(data: Array) -> Array:
    """Collapse all axes but the first."""
    return _copy_as(data, flattened_shape(data.shape))


@operator("expand_dims")
def expand_dims(data: Array, axis: int) -> Array:
    """Insert an axis of size 1."""
    return _copy_as(data, expanded_shape(data.shape, axis))


@operator("squeeze")
def squeeze(data: Array, axis: ShapeLike = None) -> Array:
    """Remove axes of size 1, all of them by default, but leave at least one axis."""
    return _copy_as(data, squeezed_shape(data.shape, axis) or (1,))


@operator("_np_squeeze")
def np_squeeze(a: Array, axis: ShapeLike = None) -> Array:
    """Remove axes of size 1, all of them by default."""
    return _copy_as(a, squeezed_shape(a.shape, axis))
