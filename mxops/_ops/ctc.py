"""Connectionist temporal classification. Its recursion runs on the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mxops._backend.cpu import sequence
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_choice
from mxops._base.devices import HOST
from mxops._base.dtypes import INT64, accumulator, require_float, require_real
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._core.tape import live_edge, state
from mxops._ops import maths
from mxops._ops.arrange import stack
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.elementwise import select
from mxops._ops.indexing import Index
from mxops._ops.recurrent.parts import unstacked
from mxops._ops.reduction import max_over, sum_over
from mxops._ops.softmax import log_softmax, softmax
from mxops._ops.twin import gradients_through

_IMPOSSIBLE = -1e30  # a finite logarithm of zero, so that differences are never NaN


class _Lattice(NamedTuple):
    """The paths that spell each sample's labels."""

    states: Buffer  # the labels, with a blank before, between and after them
    state_counts: Buffer
    step_counts: Buffer  # 0 where there are too few steps for any path


def _integers(x: Array) -> Buffer:
    with np.errstate(all="ignore"):
        return moved(x._data, HOST).astype(INT64)


def _require_within(name: str, values: Buffer, most: int) -> None:
    outside = (values < 0) | (values > most)
    if outside.any():
        raise ArgumentError(f"{name} must be between 0 and {most}, got {values[outside][0]}")


def _log_sum(terms: list[Array]) -> Array:
    stacked = stack(*terms)
    top = max_over(alias(stacked), (0,))  # any shift gives the same function
    total = sum_over(maths.exp(maths.subtract(stacked, top)), (0,))
    return view(maths.add(maths.log(total), top), terms[0].shape)


def _in_steps(lattice: _Lattice, data: Array) -> list[Array]:
    """Compute the loss from differentiable steps."""
    states, counts, step_counts = lattice
    device, (batch, width) = data._device, states.shape
    samples, places = np.arange(batch)[:, None], np.arange(width)

    def constant(values: Buffer) -> Array:
        return Array(moved(values, device), device)

    def pick(x: Array, columns: Buffer, allowed: Buffer) -> Array:
        key = moved(samples, device), moved(np.maximum(columns, 0), device), ...
        return select(constant(allowed), Index(x.shape, key)(x), _IMPOSSIBLE)

    skips = (places >= 2) & (states != np.roll(states, 2, 1))
    alpha = filled(states.shape, np.where(places, _IMPOSSIBLE, 0), data._dtype, device)
    for step, scores in enumerate(unstacked(log_softmax(data))):
        ways = [alpha, pick(alpha, places - 1, places >= 1), pick(alpha, places - 2, skips)]
        advanced = maths.add(_log_sum(ways), pick(scores, states, states >= 0))
        alpha = select(constant(step < step_counts[:, None]), advanced, alpha)
    ends = [pick(alpha, counts[:, None] - back, counts[:, None] >= back) for back in (1, 2)]
    return [select(constant(step_counts > 0), maths.negative(view(_log_sum(ends), (batch,))), 0)]


@dataclass
class _Ctc(Primitive):
    """The loss of each sample. It finds the gradient at once if the tape will ask for it."""

    blank_first: bool
    has_data_lengths: bool
    has_label_lengths: bool
    constant_in = ("label", "first_lengths", "second_lengths")

    def infer(
        self,
        data: Array,
        label: Array,
        first_lengths: Array | None = None,
        second_lengths: Array | None = None,
    ) -> Spec:
        return data.shape[1:2], data._dtype

    def _read(self, data: Array, label: Array, *lengths: Array) -> _Lattice:
        (steps, batch, classes), labels = data.shape, _integers(label)
        blank, padding = (0, 0) if self.blank_first else (classes - 1, -1)
        if self.has_label_lengths:
            counts = _integers(lengths[-1])
            _require_within("label_lengths", counts, labels.shape[1])
            used = np.arange(labels.shape[1]) < counts[:, None]
        else:
            used = np.logical_and.accumulate(labels != padding, 1)
            counts = used.sum(1)
        step_counts = np.full(batch, steps, INT64)
        if self.has_data_lengths:
            step_counts = _integers(lengths[0])
            _require_within("data_lengths", step_counts, steps)
        states = np.full((batch, 2 * labels.shape[1] + 1), blank, INT64)
        np.copyto(states[:, 1::2], labels, where=used)
        _require_within("label", states, classes - 1)
        repeats = ((labels[:, 1:] == labels[:, :-1]) & used[:, 1:]).sum(1)
        return _Lattice(states, 2 * counts + 1, step_counts * (counts + repeats <= step_counts))

    def evaluate(self, data: Array, *labelling: Array) -> Array:
        self._lattice = self._read(data, *labelling)
        device, logits = data._device, alias(data)
        needs_slope = state.recording and live_edge(data)
        slope = moved(softmax(logits)._data, HOST) if needs_slope else None
        loss = np.zeros(*self.infer(data, *labelling))
        if data.size:
            sequence.ctc(moved(log_softmax(logits)._data, HOST), *self._lattice, loss, slope)
        if slope is not None:
            self._slope = Array(moved(slope, device), device)
        return Array(moved(loss, device), device)

    @vjp("data")
    def grad(self, g: Array, data: Array) -> Array:
        if state.recording and data.size:
            return gradients_through(lambda x: _in_steps(self._lattice, x), [data], [g])[0]
        return maths.multiply(self._slope, view(g, (g.size, 1)))


@operator("CTCLoss")
def ctc_loss(
    data: Array,
    label: Array,
    data_lengths: Array | None = None,
    label_lengths: Array | None = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Array:
    """Give each sample's CTC loss, from logits of shape (steps, batch, classes).

    Labels end at the first 0, or -1 if the blank is last. Too few steps for them give a loss of 0.
    """
    require_float("data", data._dtype)
    require_real("label", label._dtype)
    if data.ndim != 3 or not data.shape[2] or label.ndim != 2 or label.shape[0] != data.shape[1]:
        raise ArgumentError(
            "data and label must have shapes (steps, batch, classes) and (batch, length), "
            f"got {data.shape} and {label.shape}"
        )
    first = parse_choice("blank_label", blank_label, ("first", "last")) == "first"
    has_data = parse_bool("use_data_lengths", use_data_lengths)
    has_label = parse_bool("use_label_lengths", use_label_lengths)
    lengths = [x for x in (data_lengths, label_lengths) if x is not None]  # as MXNet, with no gap
    if len(lengths) != has_data + has_label:
        raise ArgumentError(
            f"use_data_lengths is {has_data} and use_label_lengths is {has_label}, "
            f"but there are {len(lengths)} arrays of lengths"
        )
    for x in lengths:
        if x.shape != label.shape[:1]:
            raise ArgumentError(f"lengths must have shape {label.shape[:1]}, got {x.shape}")
    logits = as_dtype(data, accumulator(data._dtype))
    return as_dtype(_Ctc(first, has_data, has_label)(logits, label, *lengths), data._dtype)
