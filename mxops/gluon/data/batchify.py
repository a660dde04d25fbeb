"""Ways to merge a list of samples into a batch.

`use_shared_mem` changes nothing: a loader's workers pass every batch through shared memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops import ndarray, numpy
from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.array import FrontArray
from mxops.gluon.data._arrays import as_array
from mxops.gluon.data._errors import DatasetError

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]

Batchify = Callable[[Any], Any]


def _host_values(samples: Any) -> Any:
    if isinstance(samples, FrontArray):
        return samples.asnumpy()
    try:
        values = np.asarray(samples)
    except ValueError as error:
        raise ArgumentError(f"samples of different shapes need batchify.Pad: {error}") from None
    if values.dtype.kind in "OSUMm":
        raise ArgumentTypeError(
            f"samples must be numbers, arrays or tuples of them, got values of dtype "
            f"{values.dtype}; pass a batchify_fn that takes them"
        )
    return values


def _fields(samples: Sequence[Any]) -> list[tuple[Any, ...]]:
    lengths = {len(sample) for sample in samples}
    if len(lengths) > 1:
        raise DatasetError(f"samples must have the same number of fields, got {sorted(lengths)}")
    return list(zip(*samples, strict=True))


def _stacked(samples: Sequence[Any], records: tuple[type, ...]) -> Any:
    """Stack samples along a new first axis, field by field if they are `records`."""
    if not len(samples):
        raise ArgumentError("a batch needs at least one sample")
    first = samples[0]
    if isinstance(first, numpy.ndarray):
        return numpy.stack(list(samples))
    if isinstance(first, FrontArray):
        return ndarray.stack(*samples)
    if isinstance(first, records):
        return [_stacked(field, records) for field in _fields(samples)]
    return as_array(_host_values(samples))


class Stack:
    """Stack samples of one shape. Tuples and lists are stacked field by field."""

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        return _stacked(data, (tuple, list))


class Pad:
    """Stack samples after padding the end of each axis with `val`, to a multiple of `round_to`."""

    def __init__(
        self,
        val: float | None = None,
        dtype: Any = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        self._pad_val = 0 if val is None else val
        self._dtype = dtype
        self._round_to = 1 if round_to is None else parse_int("round_to", round_to, 1)

    def __call__(self, data: Sequence[Any]) -> Any:
        samples = [_host_values(sample) for sample in data]
        ranks = {sample.ndim for sample in samples}
        if len(ranks) != 1:
            raise ArgumentError(f"samples must have one number of axes, got {sorted(ranks)}")
        longest = np.max([sample.shape for sample in samples], axis=0)
        shape = -(-longest // self._round_to) * self._round_to
        # An empty list says nothing about the dtype.
        dtype = next((sample for sample in samples if sample.size), samples[0]).dtype
        batch: Any = np.full((len(samples), *shape), self._pad_val, self._dtype or dtype)
        for row, sample in enumerate(samples):
            batch[(row, *map(slice, sample.shape))] = sample
        return as_array(batch)


class Append:
    """Give a list of arrays, each with a new axis at `batch_axis` if `expand`."""

    def __init__(
        self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False
    ) -> None:
        self._expand = expand
        self._batch_axis = batch_axis

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        samples = [_host_values(sample) for sample in data]
        if self._expand:
            samples = [np.expand_dims(sample, self._batch_axis) for sample in samples]
        return [as_array(sample) for sample in samples]


class Group:
    """Merge each field with its own function. The functions come singly or as one list."""

    def __init__(self, fn: Batchify | Sequence[Batchify], *args: Batchify) -> None:
        self._fn: Sequence[Any] = fn if isinstance(fn, (list, tuple)) and not args else (fn, *args)
        if not all(map(callable, self._fn)):
            raise DatasetError(f"needs functions, or one list of them, got {self._fn!r}")

    def __call__(self, data: Sequence[Any]) -> tuple[Any, ...]:
        fields = _fields(data)
        if len(fields) != len(self._fn):
            raise DatasetError(f"samples must have {len(self._fn)} fields, got {len(fields)}")
        return tuple(merge(list(field)) for merge, field in zip(self._fn, fields, strict=True))


class AsList:
    """Leave the samples as they are, in a list. This suits text."""

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return list(data)
