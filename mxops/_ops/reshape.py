"""Operators that change the shape alone, and MXNet's reshape codes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from mxops._base.attributes import (
    ShapeLike,
    cached_plan,
    parse_axes,
    parse_axis,
    parse_bool,
    parse_int,
    parse_ints,
    parse_shape,
    require_default,
)
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import Operator, operator
from mxops._core.tape import depend
from mxops._ops.copies import copy_as

ND_CODES = {0: "copy", -2: "rest", -3: "merge", -4: "split"}
NPX_CODES = {-2: "copy", -3: "drop", -4: "rest", -5: "merge", -6: "split"}
_INFER = -1


def resolve_shape(
    source: Shape, spec: ShapeLike, codes: Mapping[int, str], reverse: bool = False
) -> Shape:
    """Work out the shape that `spec` asks for, reading its special values by `codes`."""
    return _resolved(source, spec, tuple(codes.items()), reverse)


@cached_plan
def _resolved(
    source: Shape, spec: ShapeLike, codes: tuple[tuple[int, str], ...], reverse: bool
) -> Shape:
    wanted = parse_ints("shape", spec)
    step = -1 if parse_bool("reverse", reverse) else 1
    try:
        sizes = _expand_codes(iter(source[::step]), iter(wanted[::step]), dict(codes))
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


_squeezed = cached_plan(squeezed_shape)


def _legacy_spec(source: Shape, target_shape: ShapeLike, keep_highest: bool) -> Shape:
    """Restate `target_shape`, in which 0 is the size to infer, in the codes of `shape`."""
    spec = tuple(size or _INFER for size in parse_shape("target_shape", target_shape))
    return (*source[:1], *spec[1:]) if parse_bool("keep_highest", keep_highest) else spec


@operator("Reshape")
def reshape(
    data: Array,
    shape: ShapeLike = None,
    reverse: bool = False,
    target_shape: ShapeLike = None,
    keep_highest: bool = False,
) -> Array:
    """Copy to a new shape, with codes: 0 copies, -1 infers, -2 the rest, -3 merges, -4 splits."""
    if target_shape is not None and not parse_ints("shape", shape):
        shape = _legacy_spec(data.shape, target_shape, keep_highest)
    if shape is None:
        raise ArgumentTypeError("shape is required")
    return copy_as(data, resolve_shape(data.shape, shape, ND_CODES, reverse))


@operator("_npx_reshape")
def npx_reshape(a: Array, newshape: ShapeLike, reverse: bool = False, order: str = "C") -> Array:
    """Copy to a new shape: -1 infers, -2 copies, -3 drops, -4 the rest, -5 merges, -6 splits."""
    require_default("order", order, "C")
    return copy_as(a, resolve_shape(a.shape, newshape, NPX_CODES, reverse))


@operator("_np_reshape")
def np_reshape(a: Array, newshape: ShapeLike, order: str = "C") -> Array:
    """Copy to a new shape, in which one size may be -1. The codes of `npx.reshape` work too."""
    return npx_reshape(a, newshape, order=order)


@operator("_npi_ravel")
def ravel(a: Array, order: str = "C") -> Array:
    """Copy to one dimension."""
    require_default("order", order, "C")
    return copy_as(a, (a.size,))


def _axis_range(side: str, begin: int | None, end: int | None, ndim: int) -> tuple[int, int]:
    start = 0 if begin is None else parse_int(f"{side}_begin", begin)
    stop = ndim if end is None else parse_int(f"{side}_end", end)
    start, stop = (bound + ndim if bound < 0 else bound for bound in (start, stop))
    if not 0 <= start <= stop <= ndim:
        raise ArgumentError(f"{side}_begin {begin} and {side}_end {end} do not fit {ndim} axes")
    return start, stop


@operator("reshape_like")
def reshape_like(
    lhs: Array,
    rhs: Array,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Array:
    """Copy `lhs`, giving a range of its axes the shape of a range of those of `rhs`."""
    start, stop = _axis_range("lhs", lhs_begin, lhs_end, lhs.ndim)
    taken = rhs.shape[slice(*_axis_range("rhs", rhs_begin, rhs_end, rhs.ndim))]
    return depend(np_reshape(lhs, lhs.shape[:start] + taken + lhs.shape[stop:]), [rhs])


@operator("Flatten")
def flatten(data: Array) -> Array:
    """Collapse all axes but the first."""
    return copy_as(data, flattened_shape(data.shape))


@operator("expand_dims")
def expand_dims(data: Array, axis: int) -> Array:
    """Insert an axis of size 1."""
    return copy_as(data, expanded_shape(data.shape, axis))


@operator("squeeze")
def squeeze(data: Array, axis: ShapeLike = None) -> Array:
    """Remove axes of size 1, all of them by default, but leave at least one axis."""
    return copy_as(data, _squeezed(data.shape, axis) or (1,))


@operator("_np_squeeze")
def np_squeeze(a: Array, axis: ShapeLike = None) -> Array:
    """Remove axes of size 1, all of them by default."""
    scalar = not a.ndim and parse_ints("axis", axis) in ((0,), (-1,))  # NumPy allows these
    return copy_as(a, () if scalar else _squeezed(a.shape, axis))


def shape_of_rank(shape: Shape, rank: int) -> Shape:
    """Add axes of size 1 as NumPy's `atleast_1d`, `atleast_2d` and `atleast_3d` do."""
    shape = (1,) * (min(rank, 2) - len(shape)) + shape
    return shape + (1,) * (rank - len(shape))


def _at_least(rank: int) -> Operator:
    def body(*arys: Array) -> Array | list[Array]:
        results = [copy_as(array, shape_of_rank(array.shape, rank)) for array in arys]
        return results if len(results) > 1 else results[0]

    body.__name__ = f"atleast_{rank}d"
    body.__doc__ = f"Copy each array, with axes of size 1 added until it has {rank}."
    return operator(f"_npi_{body.__name__}")(body)


atleast_1d, atleast_2d, atleast_3d = map(_at_least, (1, 2, 3))


def ndim_of(a: Array) -> int:
    """Give the number of axes."""
    return a.ndim


def size_of(a: Array, axis: int | None = None) -> int:
    """Give the number of elements, or the size of one axis."""
    return a.size if axis is None else a.shape[parse_axis("axis", axis, a.ndim)]
