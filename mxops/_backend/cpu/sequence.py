"""Recurrent layers and the CTC loss, in float32 or float64. Buffers are not empty."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from mxops._backend.cpu.convolution import conv, conv_data
from mxops._backend.cpu.runtime import kernels
from mxops._backend.interface import Buffer, WeightCache
from mxops._base.geometry import ConvGeometry
from mxops._cyx.memory import empty

CellType = Literal["rnn_relu", "rnn_tanh", "lstm", "gru"]


def product_geometry(rows: int, weight: Buffer) -> ConvGeometry:
    outputs, inputs = weight.shape
    return ConvGeometry(1, inputs, outputs, 1, (rows,), (rows,), (1,), (1,), (1,), (0,), True)


class Trace(NamedTuple):
    """What a pass over a sequence leaves, with a matrix for each time or step."""

    hidden: Buffer  # with the initial state at the end where the pass starts
    memory: Buffer  # likewise an LSTM's cell states, or a GRU's candidates
    gates: Buffer


def _schedule(steps: int, reverse: bool) -> list[tuple[int, int, int]]:
    """List each step with the times of the states that it reads and writes."""
    if reverse:
        return [(step, step + 1, step) for step in reversed(range(steps))]
    return [(step, step, step + 1) for step in range(steps)]


def scan(
    mode: CellType,
    reverse: bool,
    drive: Buffer,
    weight: Buffer,
    bias: Buffer,
    states: list[Buffer],
    cache: WeightCache | None,
    for_backward: bool,
) -> Trace:
    """Run a cell over `drive`, the inputs' share of its gates, from the initial `states`."""
    steps, batch, width = drive.shape
    hidden, memory = (empty((steps + 1, *states[0].shape), drive.dtype) for _ in range(2))
    gates = empty((steps if for_backward else 1, batch, width), drive.dtype)
    for history, initial in zip((hidden, memory), states, strict=False):
        history[steps if reverse else 0] = initial
    carried = memory if mode == "lstm" else hidden
    cell, geom = kernels("sequence", drive.dtype).cell, product_geometry(batch, weight)
    filters, packed = weight.reshape(geom.weight_shape), {} if cache is None else cache
    for step, old, new in _schedule(steps, reverse):
        shares = gates[step if for_backward else 0]
        conv(geom, hidden[old : old + 1], filters, bias, shares[None], packed)
        cell(mode, drive[step], shares, carried[old], memory[new], hidden[new])
    return Trace(hidden, memory, gates)


def scan_grad(
    mode: CellType,
    reverse: bool,
    trace: Trace,
    weight: Buffer,
    d_output: Buffer,
    d_states: list[Buffer],
    cache: WeightCache | None,
) -> tuple[Buffer, Buffer, list[Buffer]]:
    """Give the gradients of both shares of the gates, and of the initial states."""
    hidden, memory, gates = trace
    d_drive = empty(gates.shape, gates.dtype)
    d_gates = empty(gates.shape, gates.dtype) if mode == "gru" else d_drive
    d_hidden = d_states[0].copy()
    d_memory = d_states[1].copy() if mode == "lstm" else np.zeros_like(d_hidden)
    carried = memory if mode == "lstm" else hidden
    cell, geom = kernels("sequence", gates.dtype).cell, product_geometry(len(d_hidden), weight)
    filters, packed = weight.reshape(geom.weight_shape), {} if cache is None else cache
    for step, old, new in reversed(_schedule(len(gates), reverse)):
        saved = gates[step], carried[old], memory[new], hidden[new]
        cell(mode, d_drive[step], *saved, d_output[step], d_hidden, d_memory, d_gates[step])
        conv_data(geom, d_gates[step : step + 1], filters, None, d_hidden[None], packed)
    return d_drive, d_gates, [d_hidden, d_memory] if mode == "lstm" else [d_hidden + d_memory]


def ctc(
    log_probabilities: Buffer,
    states: Buffer,
    state_counts: Buffer,
    step_counts: Buffer,
    loss: Buffer,
    slope: Buffer | None,
) -> None:
    """Write each sample's loss, and turn `slope` from probabilities into the logits' gradient."""
    kernel = kernels("sequence", loss.dtype).ctc
    kernel(log_probabilities, states, state_counts, step_counts, loss, slope)
