"""Orders in which to visit a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mxops._base.attributes import parse_choice, parse_int
from mxops.gluon.data._errors import DatasetError

__all__ = [
    "BatchSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
]


class Sampler:
    """Base of samplers, which yield indices and know how many."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")


class SequentialSampler(Sampler):
    """`length` consecutive indices from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length = parse_int("length", length, 0)
        self._start = parse_int("start", start)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._start, self._start + self._length))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """The indices below `length`, in a new order each time. `numpy.random.seed` fixes the order."""

    def __init__(self, length: int) -> None:
        self._length = parse_int("length", length, 0)

    def __iter__(self) -> Iterator[int]:
        return map(int, np.random.permutation(self._length))

    def __len__(self) -> int:
        return self._length


class FilterSampler(Sampler):
    """The indices of the samples for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class IntervalSampler(Sampler):
    """Every `interval`-th index from 0, and with `rollover` then from 1, from 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        length, interval = parse_int("length", length, 0), parse_int("interval", interval, 1)
        if interval > length:
            raise DatasetError(f"interval must be at most the length, {length}, got {interval}")
        self._rounds = [range(i, length, interval) for i in range(interval if rollover else 1)]

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(self._rounds)

    def __len__(self) -> int:
        return sum(map(len, self._rounds))


class BatchSampler(Sampler):
    """Lists of `batch_size` indices from another sampler.

    `last_batch` says what becomes of a short last one: "keep" it, "discard" it, or "rollover" its
    indices to the next epoch.
    """

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        self._sampler = sampler
        self._batch_size = parse_int("batch_size", batch_size, 1)
        self._last_batch = parse_choice("last_batch", last_batch, ("keep", "discard", "rollover"))
        self._prev: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        indices = itertools.chain(self._prev, self._sampler)
        self._prev = []
        while batch := list(itertools.islice(indices, self._batch_size)):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._prev = batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return whole + (rest > 0 and self._last_batch == "keep")
