"""Dividing a batch among devices, and joining their results. An axis of -1 means no division."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from mxops import ndarray
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape

Targets = Sequence[Sequence[tuple[slice, Any]]]  # for each input, each device's rows and array


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Give each device rows in proportion to its load. The last takes what rounding leaves."""
    total = sum(work_load_list)
    sizes = [round(load * batch_size / total) if total else 0 for load in work_load_list[:-1]]
    edges = [0, *itertools.accumulate(sizes), batch_size]
    if any(start >= stop for start, stop in itertools.pairwise(edges)):
        raise ArgumentError(
            f"a batch of {batch_size} leaves a device idle with loads {list(work_load_list)}"
        )
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return shape if axis < 0 else (*shape[:axis], size, *shape[axis + 1 :])


def shard(array: Any, axis: int, rows: slice) -> Any:
    return array if axis < 0 else array[(slice(None),) * axis + (rows,)]


def _load_general(data: Sequence[Any], targets: Targets, major_axis: Sequence[int]) -> None:
    """Copy each input, whole or as a list of shards, to its arrays on the devices."""
    for source, parts, axis in zip(data, targets, major_axis, strict=False):
        for device, (rows, target) in enumerate(parts):
            if isinstance(source, (list, tuple)):
                values = source[device]
            else:
                values = shard(source, axis, rows) if len(parts) > 1 else source
            if values.shape != target.shape:
                raise ArgumentError(f"an input is bound as {target.shape}, got {values.shape}")
            target[...] = values


def arrays_of(batch: Any, field: str) -> Sequence[Any]:
    """Give the data or labels. For a list of batches, one per device, each is a tuple of shards."""
    if isinstance(batch, list):
        return list(zip(*(arrays_of(part, field) for part in batch), strict=True))
    arrays = getattr(batch, field, None)
    return () if arrays is None else arrays


def whole_shape(source: Any, axis: int) -> Shape:
    if not isinstance(source, (list, tuple)):
        return tuple(source.shape)
    return resized(source[0].shape, axis, sum(part.shape[axis] for part in source))


def _load_data(batch: Any, targets: Targets, major_axis: Sequence[int]) -> None:
    _load_general(arrays_of(batch, "data"), targets, major_axis)


def _load_label(batch: Any, targets: Targets, major_axis: Sequence[int]) -> None:
    _load_general(arrays_of(batch, "label"), targets, major_axis)


def _merge_multi_context(outputs: Sequence[Sequence[Any]], major_axis: Sequence[int]) -> list[Any]:
    """Join each list of shards on the first one's device."""
    return [
        ndarray.concat(*(x.as_in_context(parts[0].context) for x in parts), dim=axis)
        if len(parts) > 1 and axis >= 0
        else parts[0]
        for parts, axis in zip(outputs, major_axis, strict=True)
    ]
