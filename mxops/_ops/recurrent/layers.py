"""The RNN operator: stacked, bidirectional layers whose parameters are in one flat vector."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from mxops._backend.cpu.sequence import CellType
from mxops._base.attributes import (
    REQUIRED,
    cached_plan,
    parse_bool,
    parse_choice,
    parse_float,
    parse_fraction,
    parse_int,
)
from mxops._base.dtypes import INT64, accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import concat, stack
from mxops._ops.copies import as_dtype, view
from mxops._ops.elementwise import select
from mxops._ops.random import dropout
from mxops._ops.recurrent.parts import Parts, unstacked
from mxops._ops.recurrent.scan import Extras, dense, scan

_GATES: dict[CellType, int] = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


class Network(NamedTuple):
    """The sizes of a stack of layers. A *pass* is one layer in one direction."""

    mode: CellType
    layers: int
    directions: int
    size: int
    projection: int | None

    def state_shapes(self, batch: int) -> list[Shape]:
        """Give the shape of the hidden state, and for an LSTM that of the cell state."""
        sizes = [self.projection or self.size] + [self.size] * (self.mode == "lstm")
        return [(self.layers * self.directions, batch, size) for size in sizes]

    def parameter_shapes(self, input_size: int) -> list[Shape]:
        """List the flat vector's parts: each pass's weights, and then each pass's two biases."""
        width, hidden = _GATES[self.mode] * self.size, self.projection or self.size
        weights: list[Shape] = []
        for layer in range(self.layers):
            shapes = [(width, hidden * self.directions if layer else input_size), (width, hidden)]
            weights += (shapes + [(hidden, self.size)] * bool(self.projection)) * self.directions
        return weights + [(width,)] * (2 * self.layers * self.directions)

    def parameter_size(self, input_size: int) -> int:
        return sum(map(math.prod, self.parameter_shapes(input_size)))


@cached_plan
def parse_network(
    mode: Any, state_size: Any, num_layers: Any, bidirectional: Any, projection_size: Any
) -> Network:
    """Read the attributes of `RNN` that decide its inputs' shapes."""
    cell, projection = parse_choice("mode", mode, tuple(_GATES)), None
    if projection_size not in (None, "None"):
        projection = parse_int("projection_size", projection_size, 1)
        if cell != "lstm":
            raise ArgumentError(f"projection_size needs mode 'lstm', got {mode!r}")
    layers, size = parse_int("num_layers", num_layers, 1), parse_int("state_size", state_size, 1)
    return Network(cell, layers, 1 + parse_bool("bidirectional", bidirectional), size, projection)


def _parse_clip(mode: CellType, low: Any, high: Any, nan: Any) -> Callable[[Array], Array] | None:
    missing = [bound in (None, "None") for bound in (low, high)]
    replaces_nan = nan is not None and parse_bool("lstm_state_clip_nan", nan)
    if all(missing):
        return None
    if any(missing) or mode != "lstm":
        raise ArgumentError("lstm_state_clip_min and _max go together, and with mode 'lstm'")
    least, most = parse_float("lstm_state_clip_min", low), parse_float("lstm_state_clip_max", high)
    if not least <= most:
        raise ArgumentError(f"lstm_state_clip_min {low} must not exceed the maximum {high}")

    def clip(memory: Array) -> Array:
        if replaces_nan:
            memory = select(maths.isnan(memory), least, memory)
        return maths.minimum(maths.maximum(memory, least), most)

    return clip


def _check_inputs(network: Network, data: Array, parameters: Array, states: list[Array]) -> None:
    require_float("data", data._dtype)
    if data.ndim != 3 or not data.shape[0]:
        raise ArgumentError(f"data must have shape (steps > 0, batch, features), got {data.shape}")
    shapes = [(network.parameter_size(data.shape[2]),), *network.state_shapes(data.shape[1])]
    if len(states) + 1 != len(shapes):
        raise ArgumentError(f"state_cell goes with mode 'lstm' and no other, got {network.mode!r}")
    names = "parameters", "state", "state_cell"
    for name, array, shape in zip(names, [parameters, *states], shapes, strict=False):
        require_same_dtype(data=data._dtype, **{name: array._dtype})
        if array.shape != shape:
            raise ArgumentError(f"{name} must have shape {shape}, got {array.shape}")


def _lengths(sequence_length: Array | None, used: bool, batch: int) -> Array | None:
    if used != (sequence_length is not None):
        given = "no" if sequence_length is None else "a"
        raise ArgumentError(f"use_sequence_length is {used}, but there is {given} sequence_length")
    if sequence_length is None:
        return None
    if sequence_length.shape != (batch,):
        raise ArgumentError(
            f"sequence_length must have shape {(batch,)}, got {sequence_length.shape}"
        )
    return view(as_dtype(sequence_length, INT64), (batch, 1))


@operator("RNN")
def rnn(
    data: Array,
    parameters: Array,
    state: Array,
    state_cell: Array | None = None,
    sequence_length: Array | None = None,
    state_size: int = REQUIRED,
    num_layers: int = REQUIRED,
    bidirectional: bool = False,
    mode: CellType = REQUIRED,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool | None = False,
    use_sequence_length: bool = False,
) -> Array | list[Array]:
    """Run recurrent layers over (steps, batch, features), with dropout `p` between them.

    Past a sample's `sequence_length`, its outputs are zero and its states stand still.
    """
    network = parse_network(mode, state_size, num_layers, bidirectional, projection_size)
    masks, rate = parse_bool("use_sequence_length", use_sequence_length), parse_fraction("p", p)
    clip = _parse_clip(network.mode, lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan)
    if masks and network.mode != "lstm" and sequence_length is None:  # absent inputs leave no gap
        state_cell, sequence_length = None, state_cell
    states = [state] if state_cell is None else [state, state_cell]
    _check_inputs(network, data, parameters, states)
    lengths = _lengths(sequence_length, masks, data.shape[1])

    wide, passes = accumulator(data._dtype), state.shape[0]
    shapes = network.parameter_shapes(data.shape[2])
    parts = Parts(parameters.shape, shapes)(as_dtype(parameters, wide))
    weights, biases = iter(parts), iter(parts[-2 * passes :])
    initials = zip(*(unstacked(as_dtype(x, wide)) for x in states), strict=True)
    x, finals = as_dtype(data, wide), []
    for layer in range(network.layers):
        x, outputs = dropout(x, rate) if layer and rate else x, []
        for reverse in (False, True)[: network.directions]:
            drive, weight = dense(x, next(weights), next(biases)), next(weights)
            extras = Extras(next(weights) if network.projection else None, clip, lengths)
            output, *final = scan(
                network.mode, reverse, extras, drive, weight, next(biases), next(initials)
            )
            outputs.append(output)
            finals.append(final)
        x = concat(*outputs, dim=2) if len(outputs) > 1 else outputs[0]
    if not parse_bool("state_outputs", state_outputs):
        return as_dtype(x, data._dtype)
    results = [x, *(stack(*kind) for kind in zip(*finals, strict=True))]
    return [as_dtype(result, data._dtype) for result in results]
