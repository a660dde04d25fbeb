"""Which axes a reduction takes away, by the rules of each front end."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from mxops._base.attributes import cached_plan, parse_axes, parse_bool, parse_int
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._ops.broadcast import with_ones


class Reduced(NamedTuple):
    axes: Shape  # in order
    shape: Shape  # of the result


def count_over(shape: Shape, axes: Shape) -> int:
    return math.prod([shape[axis] for axis in axes])


def require_elements(shape: Shape, axes: Shape) -> None:
    if 0 in shape and not count_over(shape, axes):
        raise ArgumentError(f"axis {axes} of shape {shape} has no element to choose")


def _remaining(shape: Shape, axes: Shape, keepdims: Any) -> Shape:
    if keepdims is not None and parse_bool("keepdims", keepdims):
        return with_ones(shape, axes)
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@cached_plan
def nd_axes(shape: Shape, axis: Any, keepdims: Any, exclude: Any = False) -> Reduced:
    """No axis stands for all, and a single value has shape (1,)."""
    named = parse_axes("axis", axis, len(shape))
    inverted = parse_bool("exclude", exclude)
    axes = tuple(axis for axis in range(len(shape)) if not named or (axis in named) != inverted)
    return Reduced(axes, _remaining(shape, axes, keepdims) or (1,))


@cached_plan
def np_axes(shape: Shape, axis: Any, keepdims: Any) -> Reduced:
    """None stands for all axes. As in NumPy, shape () passes for having one."""
    if axis is None or (not shape and axis in (0, -1)):
        axes = tuple(range(len(shape)))
    else:
        axes = tuple(sorted(parse_axes("axis", axis, len(shape))))
    return Reduced(axes, _remaining(shape, axes, keepdims))


def one_axis(axis: Any) -> int | None:
    """Read the axis of an operator that takes one or None, but no tuple."""
    return None if axis is None else parse_int("axis", axis)
