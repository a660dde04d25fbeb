"""Calling a user's function on slices of an array. The slices are `np` arrays, on the tape."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mxops._base.attributes import ShapeLike, parse_axis, parse_ints
from mxops._base.errors import ArgumentError
from mxops._core.array import Array
from mxops._frontend.export import adopt, require_array
from mxops._ops.arrange import moveaxis, np_split, np_stack
from mxops._ops.copies import view
from mxops._ops.creation import as_array
from mxops.numpy.multiarray import ndarray


def _public(array: Array) -> Any:
    return array if isinstance(array, ndarray) else adopt(array, ndarray)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ndarray, *args: Any, **kwargs: Any
) -> Any:
    """Replace each vector along `axis` by what `func1d` makes of it."""
    require_array("arr", arr, ndarray)
    position = parse_axis("axis", axis, arr.ndim)
    lines = moveaxis(arr, position, -1)
    *others, length = lines.shape
    if not (count := math.prod(others)):
        raise ArgumentError(f"shape {arr.shape} has no vector along axis {axis}")
    vectors = np_split(view(lines, (count * length,)), count)
    stacked = np_stack(
        [as_array(func1d(_public(x), *args, **kwargs), arr._device) for x in vectors]
    )
    added = range(stacked.ndim - 1)
    results = view(stacked, (*others, *stacked.shape[1:]))
    return _public(
        moveaxis(results, [len(others) + i for i in added], [position + i for i in added])
    )


def apply_over_axes(func: Callable[..., Any], a: ndarray, axes: ShapeLike) -> Any:
    """Call `func(a, axis)` for each axis in turn, and put back any axis that it takes away."""
    require_array("a", a, ndarray)
    for axis in parse_ints("axes", axes):
        position = parse_axis("axes", axis, a.ndim)
        result = as_array(func(a, position), a._device)
        if result.ndim == a.ndim - 1:
            result = view(result, (*result.shape[:position], 1, *result.shape[position:]))
        if result.ndim != a.ndim:
            raise ArgumentError(f"func turned shape {a.shape} into {result.shape}")
        a = _public(result)
    return a
