"""Recurrent cells, which take one step at a time."""

from __future__ import annotations

from typing import Any

from mxops import symbol
from mxops._base.errors import UnsupportedError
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
    """Run a cell over an array of any length. Each dropout has one mask for all steps."""
    if isinstance(inputs, symbol.Symbol):
        raise UnsupportedError("dynamic_unroll takes arrays only; use cell.unroll on symbols")
    axis = sequences.time_axis(layout)
    inputs = sequences.dropped_throughout(inputs, drop_inputs, axis)
    length = inputs.shape[axis]
    outputs, states = cell.unroll(length, inputs, begin_state, layout, True, valid_length)
    return sequences.dropped_throughout(outputs, drop_outputs, axis), states
