"""One layer in one direction: a cell run over a sequence, in ordinary steps or fused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mxops._backend.cpu import sequence
from mxops._backend.cpu.sequence import CellType
from mxops._core.array import Array, Spec, spec_of, storage_of
from mxops._core.primitive import Several, Vjp
from mxops._core.storage import copy_of
from mxops._core.tape import state
from mxops._ops import maths
from mxops._ops.activation import activation, relu, sigmoid
from mxops._ops.arrange import np_split, stack
from mxops._ops.channels import channel_sum
from mxops._ops.convolution import ConvWeight, fully_connected
from mxops._ops.copies import view
from mxops._ops.elementwise import select
from mxops._ops.recurrent.parts import unstacked
from mxops._ops.twin import gradients_through, or_zeros


class Extras(NamedTuple):
    """What only the ordinary steps can do."""

    projection: Array | None = None
    clip: Callable[[Array], Array] | None = None
    lengths: Array | None = None  # a column, with a row per sample


def dense(x: Array, weight: Array, bias: Array | None = None) -> Array:
    return fully_connected(x, weight, bias, weight.shape[0], None, False)


def _tanh(x: Array) -> Array:
    return activation(x, "tanh")


def _cell(
    mode: CellType, drive: Array, echo: Array, states: Sequence[Array], extras: Extras
) -> list[Array]:
    """Give the next states, from the input's and the hidden state's shares of the gates."""
    if mode == "gru":
        driven, echoed = np_split(drive, 3, 1), np_split(echo, 3, 1)
        reset, keep = (sigmoid(maths.add(driven[gate], echoed[gate])) for gate in range(2))
        candidate = _tanh(maths.add(driven[2], maths.multiply(reset, echoed[2])))
        return [maths.add(candidate, maths.multiply(keep, maths.subtract(states[0], candidate)))]
    total = maths.add(drive, echo)
    if mode != "lstm":
        return [relu(total) if mode == "rnn_relu" else _tanh(total)]
    admit, keep, candidate, emit = np_split(total, 4, 1)
    memory = maths.add(
        maths.multiply(sigmoid(keep), states[1]), maths.multiply(sigmoid(admit), _tanh(candidate))
    )
    memory = extras.clip(memory) if extras.clip else memory
    hidden = maths.multiply(sigmoid(emit), _tanh(memory))
    return [hidden if extras.projection is None else dense(hidden, extras.projection), memory]


def _in_steps(
    mode: CellType, reverse: bool, extras: Extras, drive: Array, *inputs: Array
) -> list[Array]:
    weight, bias, *states = inputs
    order, outputs = -1 if reverse else 1, []
    for step, share in list(enumerate(unstacked(drive)))[::order]:
        updated = _cell(mode, share, dense(states[0], weight, bias), states, extras)
        output = updated[0]
        if extras.lengths is not None:
            live = maths.greater(extras.lengths, step)
            output = select(live, output, 0)
            updated = [select(live, *pair) for pair in zip(updated, states, strict=True)]
        outputs.append(output)
        states = updated
    return [stack(*outputs[::order]), *states]


@dataclass
class _Scan(Several):
    """The outputs and the final states, on the CPU, from the inputs of `_in_steps`."""

    mode: CellType
    reverse: bool
    count: int  # of inputs

    def infer(self, *inputs: Array) -> list[Spec]:  # type: ignore[override]
        drive, _, _, *states = inputs
        return [((drive.shape[0], *states[0].shape), drive._dtype), *map(spec_of, states)]

    def evaluate(self, *inputs: Array) -> list[Array]:  # type: ignore[override]
        drive, weight, bias, *states = (x._data for x in inputs)
        cache = storage_of(inputs[1]).weight_cache(weight)
        self._trace = trace = sequence.scan(
            self.mode, self.reverse, drive, weight, bias, states, cache, state.recording
        )
        written, last = (slice(-1), 0) if self.reverse else (slice(1, None), -1)
        results = [trace.hidden[written], *(history[last] for history in trace[: len(states)])]
        return [Array(copy_of(result), inputs[0]._device) for result in results]

    def vjp_of(self, position: int) -> Vjp:
        everything = tuple(range(self.count))
        return Vjp(everything, everything, _Scan._grad)

    def _grad(self, g: list[Array | None], *inputs: Array) -> list[Array]:
        if state.recording:
            twin = partial(_in_steps, self.mode, self.reverse, Extras())
            return gradients_through(twin, inputs, g)
        drive, weight, _, *states = inputs
        device = drive._device
        previous = Array(self._trace.hidden[slice(1, None) if self.reverse else slice(-1)], device)
        heads = zip(g, [previous, *states], strict=True)
        d_output, *d_final = (or_zeros(*pair)._data for pair in heads)
        cache = storage_of(weight).weight_cache(weight._data)
        d_drive, d_gates, d_initial = sequence.scan_grad(
            self.mode, self.reverse, self._trace, weight._data, d_output, d_final, cache
        )
        geom = sequence.product_geometry(drive.shape[0] * drive.shape[1], weight._data)
        d_echo = Array(d_gates.reshape(geom.output_shape), device)
        d_weight = view(ConvWeight(geom)(view(previous, geom.data_shape), d_echo), weight.shape)
        d_states = [Array(buffer, device) for buffer in d_initial]
        return [Array(d_drive, device), d_weight, channel_sum(d_echo, 2), *d_states]


def scan(
    mode: CellType,
    reverse: bool,
    extras: Extras,
    drive: Array,
    weight: Array,
    bias: Array,
    states: Sequence[Array],
) -> list[Array]:
    """Give the output at each step, and then the final states."""
    if drive._device._gpu is not None or not drive.size or any(x is not None for x in extras):
        return _in_steps(mode, reverse, extras, drive, weight, bias, *states)
    inputs = drive, weight, bias, *states
    return _Scan(mode, reverse, len(inputs))(*inputs)
