"""Recurrent cells, which take one step at a time."""

from __future__ import annotations

from typing import Any

from mxops import symbol
from mxops.gluon.rnn import _sequences as sequences
from mxops.gluon.rnn._cell import HybridRecurrentCell, RecurrentCell
from mxops.gluon.rnn._dense import GRUCell, LSTMCell, LSTMPCell, RNNCell
from mxops.gluon.rnn._modifiers import (
    DropoutCell,
    ModifierCell,
    ResidualCell,
    VariationalDropoutCell,
    ZoneoutCell,
)
from mxops.gluon.rnn._stacks import BidirectionalCell, HybridSequentialRNNCell, SequentialRNNCell

__all__ = ["BidirectionalCell", "HybridSequentialRNNCell", "SequentialRNNCell"]
__all__ += ["GRUCell", "HybridRecurrentCell", "LSTMCell", "LSTMPCell", "RNNCell", "RecurrentCell"]
__all__ += ["DropoutCell", "ModifierCell", "ResidualCell", "VariationalDropoutCell", "ZoneoutCell"]


def dynamic_unroll(
    cell: RecurrentCell,
    inputs: Any,
    begin_state: Any,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Any = None,
) -> tuple[Any, list[Any]]:
    """Run a cell over a sequence of any length. Each dropout has one mask for all steps."""
    axis = sequences.time_axis(layout)
    inputs = sequences.dropped_throughout(inputs, drop_inputs, axis)
    if isinstance(inputs, symbol.Symbol):
        outputs, states = _looped(symbol, cell, inputs, begin_state, axis, valid_length)
    else:
        length = inputs.shape[axis]
        outputs, states = cell.unroll(length, inputs, begin_state, layout, True, valid_length)
    return sequences.dropped_throughout(outputs, drop_outputs, axis), states


def _looped(
    F: Any, cell: RecurrentCell, inputs: Any, states: Any, axis: int, valid_length: Any
) -> tuple[Any, list[Any]]:
    def swapped(sequence: Any) -> Any:
        return F.swapaxes(sequence, dim1=0, dim2=axis) if axis else sequence

    def step(x: Any, states: Any) -> tuple[list[Any], Any]:
        output, states = cell(x, states)
        return [output] if valid_length is None else [output, *states], states

    (outputs, *history), states = F.contrib.foreach(step, swapped(inputs), states)
    if valid_length is not None:
        states = [sequences.last_valid(kind, valid_length) for kind in history]
    return swapped(sequences.masked(outputs, valid_length, 0)), states
