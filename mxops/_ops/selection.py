"""Cutting a selection by index arrays into pieces of a block each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.blocks import Block
from mxops._base.geometry import Shape

Key = tuple[Any, ...]  # a NumPy index that holds an Ellipsis, so that it never gives a scalar


def is_advanced(key: Key) -> bool:
    return any(isinstance(item, np.ndarray) for item in key)


def is_small(source: Buffer, key: Key) -> bool:
    """Tell, from sizes alone, that a selection is sure to fit one block."""
    most = source.size
    for position, item in enumerate(key):
        if isinstance(item, np.ndarray) and not _is_mask(item):
            most = (most if position else math.prod(source.shape[1:])) * item.size
    return most <= blocks.ELEMENTS


def _is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _axes_read(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _require_within(indices: Buffer, axis: int, size: int) -> None:
    for block in blocks.cover(indices.shape):
        for index in indices[block].min(), indices[block].max():
            if not -size <= index < size:
                raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")


def _as_slice(positions: range) -> slice:
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


class Selection:
    """What `source[key]` selects, where the key holds an array. A bad key raises at once."""

    def __init__(self, source: Shape, key: Key) -> None:
        self._items = self._spelled_out(source, key)
        arrays = [item for item in key if isinstance(item, np.ndarray)]
        self._streams_mask = len(arrays) == 1 and _is_mask(arrays[0]) and arrays[0].ndim > 0
        self._listed = np.broadcast_shapes(*map(self._listed_shape, arrays))
        if not self._streams_mask:
            self._items = [part for item in self._items for part in self._coordinates(item)]
        # NumPy puts the index arrays' axes where they stand if they stand together, else first.
        places = [i for i, item in enumerate(self._items) if isinstance(item, (int, np.ndarray))]
        together = places[-1] - places[0] == len(places) - 1
        before = self._items[: places[0]] if together else []
        self._axis = sum(item is not ... for item in before)
        sizes = [
            1 if item is None else len(item)
            for item in self._items
            if item is None or isinstance(item, range)
        ]
        self.shape: Shape = (*sizes[: self._axis], *self._listed, *sizes[self._axis :])

    @staticmethod
    def _spelled_out(source: Shape, key: Key) -> list[Any]:
        """Give each sliced axis a range. The Ellipsis stays, as it still parts index arrays."""
        unnamed = len(source) - sum(map(_axes_read, key))
        if unnamed < 0 or sum(item is ... for item in key) > 1:
            raise IndexError("too many indices")
        items, axis = [], 0
        for item in key:
            if item is ...:
                items += [..., *map(range, source[axis : axis + unnamed])]
                axis += unnamed
                continue
            if _is_mask(item) and item.shape != source[axis : axis + item.ndim]:
                raise IndexError(f"a mask of shape {item.shape} does not fit axis {axis}")
            if _axes_read(item) and not isinstance(item, slice) and not _is_mask(item):
                _require_within(np.asarray(item), axis, source[axis])
            items.append(range(source[axis])[item] if isinstance(item, slice) else item)
            axis += _axes_read(item)
        return items

    @staticmethod
    def _listed_shape(array: Buffer) -> Shape:
        if not _is_mask(array):
            return tuple(array.shape)
        return (sum(int(np.count_nonzero(array[block])) for block in blocks.cover(array.shape)),)

    @staticmethod
    def _coordinates(item: Any) -> tuple[Any, ...]:
        return np.nonzero(item) if _is_mask(item) and item.ndim else (item,)

    def pieces(self) -> Iterator[tuple[Key, Block]]:
        """Pair keys into the source with the blocks of the selection that they fill, in order."""
        if not self._streams_mask:
            for block in blocks.cover(self.shape):
                yield self._key(self._items, block), block
            return
        # The coordinates of a whole mask could take many times the memory of the source.
        (place,) = (i for i, item in enumerate(self._items) if _is_mask(item))
        mask, axis, done = self._items[place], self._axis, 0
        for region in blocks.cover(mask.shape):
            inside = np.nonzero(mask[region])
            found = [at + span.start for at, span in zip(inside, region, strict=True)]
            items = [*self._items[:place], *found, *self._items[place + 1 :]]
            count = len(found[0])
            for block in blocks.cover((*self.shape[:axis], count, *self.shape[axis + 1 :])):
                shifted = slice(done + block[axis].start, done + block[axis].stop)
                yield self._key(items, block), (*block[:axis], shifted, *block[axis + 1 :])
            done += count

    def _key(self, items: list[Any], block: Block) -> Key:
        end = self._axis + len(self._listed)
        listed, others = block[self._axis : end], iter(block[: self._axis] + block[end:])
        key: list[Any] = []
        for item in items:
            if item is None:
                next(others)
            elif isinstance(item, range):
                item = _as_slice(item[next(others)])
            elif isinstance(item, np.ndarray):
                item = blocks.part(item, listed)
            key.append(item)
        return tuple(key)
