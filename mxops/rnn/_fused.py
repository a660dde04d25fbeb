"""A stack of recurrent layers as one `RNN` operator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mxops import symbol as sym
from mxops.initializer._fused_cell import GATES, FusedRNN, Packing
from mxops.rnn._base import BaseRNNCell, RNNParams, Step, Weights, _normalize_sequence
from mxops.rnn._cells import GRUCell, LSTMCell, RNNCell
from mxops.rnn._composite import BidirectionalCell, DropoutCell, SequentialRNNCell


class FusedRNNCell(BaseRNNCell):
    """Is faster than separate cells, but can only unroll. It gives states if `get_next_state`."""

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._dropout = bidirectional, dropout
        self._get_next_state, self._forget_bias = get_next_state, forget_bias
        self._directions = "lr" if bidirectional else "l"
        self._packing = Packing(self._prefix, num_hidden, num_layers, mode, self._directions)
        initializer = FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter: Any = self.params.get("parameters", init=initializer)

    @property
    def state_info(self) -> list[Any]:
        shape = (len(self._directions) * self._num_layers, 0, self._num_hidden)
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(1 + (self._mode == "lstm"))]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES[self._mode]

    def unpack_weights(self, args: Weights) -> Weights:
        args = dict(args)
        parts = self._packing.unpacked(args.pop(self._parameter.name))
        return args | parts

    def pack_weights(self, args: Weights) -> Weights:
        args = dict(args)
        args[self._parameter.name] = self._packing.packed(args)
        return args

    def _unrolled(
        self, length: int, inputs: Any, states: Any, layout: str, merge: bool | None
    ) -> Step:
        outputs, *states = sym.RNN(
            _normalize_sequence(length, inputs, "TNC", True, layout)[0],
            self._parameter,
            *states,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=f"{self._prefix}rnn",
        )
        for state in states:
            state._set_attr(__layout__="LNC")
        return _normalize_sequence(length, outputs, layout, merge, "TNC")[0], states

    def unfuse(self) -> SequentialRNNCell:
        """Give a stack of separate cells that packs and unpacks the same weights."""
        makers: dict[str, Callable[..., BaseRNNCell]] = {
            "rnn_relu": functools.partial(RNNCell, activation="relu"),
            "rnn_tanh": RNNCell,
            "lstm": functools.partial(LSTMCell, forget_bias=self._forget_bias),
            "gru": GRUCell,
        }
        stack, stem = SequentialRNNCell(), self._prefix
        for layer in range(self._num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, f"{stem}_dropout{layer - 1}_"))
            cell, *backwards = (
                makers[self._mode](self._num_hidden, prefix=f"{stem}{direction}{layer}_")
                for direction in self._directions
            )
            if backwards:
                cell = BidirectionalCell(cell, backwards[0], output_prefix=f"{stem}bi_l{layer}_")
            stack.add(cell)
        return stack
