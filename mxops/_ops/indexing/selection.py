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


def _is_array(item: Any) -> bool:
    return hasattr(item, "dtype")


def is_advanced(key: Key) -> bool:
    return any(map(_is_array, key))


def may_repeat(key: Key) -> bool:
    """Tell whether a key could select an element twice."""
    return any(_is_array(item) and not _is_mask(item) for item in key)


def is_small(source: Buffer, key: Key) -> bool:
    """Tell, from sizes alone, that a selection on the CPU is sure to fit one block."""
    most = source.size
    for position, item in enumerate(key):
        if _is_array(item) and not _is_mask(item):
            most = (most if position else math.prod(source.shape[1:])) * item.size
    return most <= blocks.ELEMENTS


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype == bool


def _axes_read(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _require_within(indices: Buffer, axis: int, size: int) -> None:
    for block in blocks.cover_buffer(indices):
        for index in int(indices[block].min()), int(indices[block].max()):
            if not -size <= index < size:
                raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")


def _as_slice(positions: range) -> slice:
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


class Selection:
    """What `source[key]` selects, where the key holds an array. A bad key raises at once."""

    def __init__(self, source: Shape, key: Key) -> None:
        self._items = self._spelled_out(source, key)
        arrays = [item for item in key if _is_array(item)]
        lone_mask = len(arrays) == 1 and _is_mask(arrays[0]) and arrays[0].ndim > 0
        self._streams_mask = lone_mask and blocks.on_host(arrays[0])
        self._source = source
        self._listed = np.broadcast_shapes(*map(self._listed_shape, arrays))
        if not self._streams_mask:
            self._items = [part for item in self._items for part in self._coordinates(item)]
        # NumPy puts the index arrays' axes where they stand if they stand together, else first.
        places = [
            i for i, item in enumerate(self._items) if isinstance(item, int) or _is_array(item)
        ]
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
                _require_within(item if _is_array(item) else np.asarray(item), axis, source[axis])
            items.append(range(source[axis])[item] if isinstance(item, slice) else item)
            axis += _axes_read(item)
        return items

    @staticmethod
    def _listed_shape(array: Buffer) -> Shape:
        if not _is_mask(array):
            return tuple(array.shape)
        return (sum(int(np.count_nonzero(array[block])) for block in blocks.cover_buffer(array)),)

    @staticmethod
    def _coordinates(item: Any) -> tuple[Any, ...]:
        return np.nonzero(item) if _is_mask(item) and item.ndim else (item,)

    def rows(self, like: Buffer) -> tuple[Buffer, int]:
        """See the source as a matrix whose rows are selected whole, and as long as can be.

        Gives their numbers, on the device of `like`, and their length. Something must be selected.
        """
        items, sizes = [item for item in self._items if item is not ...], list(self._source)
        while isinstance(items[-1], range) and items[-1] == range(sizes[-1]):
            del items[-1], sizes[-1]
        rank = len(self.shape) - len(self._source) + len(sizes)
        end = self._axis + len(self._listed)
        sliced = (axis for axis in range(rank) if not self._axis <= axis < end)
        numbers, remaining = np.zeros_like(like, np.int64, shape=()), iter(sizes)
        for item in items:
            last_axis = next(sliced) if item is None or isinstance(item, range) else end - 1
            if _axes_read(item):
                size = next(remaining)
                if isinstance(item, range):
                    item = np.arange(item.start, item.stop, item.step, dtype=np.int64, like=like)
                if _is_array(item):
                    item = item.reshape(item.shape + (1,) * (rank - 1 - last_axis))
                numbers = numbers * size + item % size
        numbers = np.broadcast_to(numbers, self.shape[:rank]).ravel()
        return numbers, math.prod(self.shape[rank:])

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
            elif _is_array(item):
                item = blocks.part(item, listed)
            key.append(item)
        return tuple(key)
