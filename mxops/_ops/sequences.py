"""Batches of sequences that differ in length. Time and batch are the first two axes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_float, parse_int
from mxops._base.dtypes import INT64, require_real
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, require_together
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops.arrange import flip
from mxops._ops.copies import copy, view
from mxops._ops.elementwise import scalar_buffer
from mxops._ops.indexing import Index, along, take


def _whole(lengths: Buffer, steps: int) -> Buffer:
    """Truncate lengths, which are often floats, and keep them within `steps`."""
    whole: Buffer = np.minimum(np.maximum(lengths.astype(INT64), 0), steps)
    return whole


def _by_time(steps: int, like: Buffer) -> Buffer:
    return np.arange(steps, dtype=INT64, like=like)[:, None]


@dataclass
class _Mask(Primitive):
    """`x`, with `value` past the end of each sequence."""

    axis: int
    value: float = 0
    constant_in = ("lengths",)

    def infer(self, x: Array, lengths: Array) -> Spec:
        return x.shape, x._dtype

    def forward(self, out: Buffer, x: Buffer, lengths: Buffer) -> None:
        past = _by_time(x.shape[self.axis], x) >= lengths.astype(INT64)
        strided.assign(out, x)
        out[past.T if self.axis else past] = scalar_buffer(self.value, x.dtype)[()]

    @vjp("x")
    def grad(self, g: Array, lengths: Array) -> Array:
        return _Mask(self.axis)(g, lengths)


@dataclass
class _Rows(Primitive):
    """Numbers of rows, of data whose first two axes have `sizes` and are merged."""

    sizes: Shape
    axis: int
    constant_in = ("lengths",)

    def _number(self, out: Buffer, times: Buffer) -> None:
        batch = np.arange(self.sizes[1 - self.axis], dtype=INT64, like=out)
        out[...] = batch * self.sizes[1] + times if self.axis else times * self.sizes[1] + batch

    def infer(self, lengths: Array) -> Spec:
        return lengths.shape, INT64


class _LastRows(_Rows):
    def forward(self, out: Buffer, lengths: Buffer) -> None:
        self._number(out, np.maximum(_whole(lengths, self.sizes[self.axis]) - 1, 0))


class _ReversedRows(_Rows):
    def infer(self, lengths: Array) -> Spec:
        return self.sizes, INT64

    def forward(self, out: Buffer, lengths: Buffer) -> None:
        steps = self.sizes[self.axis]
        times = _by_time(steps, out)
        mirrored = _whole(lengths, steps) - 1 - times
        self._number(out.T if self.axis else out, np.where(mirrored < 0, times, mirrored))


def _time_axis(data: Array, lengths: Array | None, use_lengths: bool, axis: int) -> int:
    """Check what the operators have in common."""
    position = parse_int("axis", axis)
    if position not in (0, 1):
        raise ArgumentError(f"axis must be 0 or 1, got {axis!r}")
    if data.ndim < 2:
        raise ArgumentError(f"data must have 2 or more dimensions, got shape {data.shape}")
    if parse_bool("use_sequence_length", use_lengths) != (lengths is not None):
        raise ArgumentError("sequence_length must be given exactly when use_sequence_length is set")
    if lengths is not None:
        require_together(data=data, sequence_length=lengths)
        require_real("sequence_length", lengths._dtype)
        batch = (data.shape[1 - position],)
        if lengths.shape != batch:
            raise ArgumentError(f"sequence_length must have shape {batch}, got {lengths.shape}")
    return position


def _take_rows(data: Array, rows: Array) -> Array:
    return take(view(data, (data.shape[0] * data.shape[1], *data.shape[2:])), rows)


@operator("SequenceMask")
def sequence_mask(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    value: float = 0,
    axis: int = 0,
) -> Array:
    """Put `value` past the end of each sequence."""
    position = _time_axis(data, sequence_length, use_sequence_length, axis)
    mask = _Mask(position, parse_float("value", value))
    return copy(data) if sequence_length is None else mask(data, sequence_length)


@operator("SequenceLast")
def sequence_last(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Array:
    """Take the last step of each sequence."""
    position = _time_axis(data, sequence_length, use_sequence_length, axis)
    if not data.shape[position]:
        raise ArgumentError(f"data of shape {data.shape} has no last step on axis {position}")
    if sequence_length is None:
        return Index(data.shape, along(position, -1))(data)
    return _take_rows(data, _LastRows(data.shape[:2], position)(sequence_length))


@operator("SequenceReverse")
def sequence_reverse(
    data: Array,
    sequence_length: Array | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Array:
    """Reverse each sequence, and leave what lies past its end in place."""
    position = _time_axis(data, sequence_length, use_sequence_length, axis)
    if sequence_length is None:
        return flip(data, position)
    return _take_rows(data, _ReversedRows(data.shape[:2], position)(sequence_length))
