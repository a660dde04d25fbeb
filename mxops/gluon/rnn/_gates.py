"""The equations of the RNN, LSTM and GRU, over linear maps that subclasses supply."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops.gluon.rnn._cell import HybridRecurrentCell

Step = tuple[Any, list[Any]]


class GatedCell(HybridRecurrentCell):
    """A cell that maps its input ("i2h") and its hidden state ("h2h") to `_num_gates` gates."""

    _num_gates: ClassVar[int]
    _num_states: ClassVar[int] = 1
    _channel_axis = 1
    _activation: Any = "tanh"
    _recurrent_activation: Any = "sigmoid"
    i2h_weight: Any

    @abstractmethod
    def _map(self, F: Any, source: str, x: Any, weight: Any, bias: Any) -> Any:
        """Apply the linear map from one source, "i2h" or "h2h"."""

    @abstractmethod
    def _combine(self, F: Any, i2h: Any, h2h: Any, states: Any) -> Step:
        """Give the output and the next states."""

    def _add_parameters(
        self, weights: Mapping[str, tuple[Shape, Any]], bias_initializers: tuple[Any, Any]
    ) -> None:
        """Make the weights, given as `source: (shape, initializer)`, and the two biases."""
        wanted = {f"{source}_weight": weight for source, weight in weights.items()}
        for source, init in zip(("i2h", "h2h"), bias_initializers, strict=True):
            wanted[f"{source}_bias"] = weights[source][0][:1], init
        for name, (shape, init) in wanted.items():
            parameter = self.params.get(name, shape=shape, init=init, allow_deferred_init=True)
            setattr(self, name, parameter)

    def _node(self, role: str) -> str:
        return f"t{self._counter}_{role}"

    def _gates(self, F: Any, x: Any, role: str) -> Any:
        options = {"num_outputs": self._num_gates, "axis": self._channel_axis}
        return F.SliceChannel(x, name=self._node(role), **options)

    def _activators(self, F: Any) -> tuple[Callable[[Any, str], Any], ...]:
        """Give the functions of values and of gates. Each takes an array and a node's role."""
        return tuple(
            lambda x, role, kind=kind: self._get_activation(F, x, kind, name=self._node(role))
            for kind in (self._activation, self._recurrent_activation)
        )

    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: Any,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> Step:
        if not isinstance(states, (list, tuple)) or len(states) < self._num_states:
            raise ArgumentError(
                f"states must be a list of {self._num_states}, as begin_state gives, "
                f"got {states!r:.80}"
            )
        i2h = self._map(F, "i2h", inputs, i2h_weight, i2h_bias)
        h2h = self._map(F, "h2h", states[0], h2h_weight, h2h_bias)
        return self._combine(F, i2h, h2h, states)


class RNNGates(GatedCell):
    _num_gates = 1

    def _combine(self, F: Any, i2h: Any, h2h: Any, states: Any) -> Step:
        hidden = self._get_activation(F, i2h + h2h, self._activation, name=self._node("out"))
        return hidden, [hidden]


class LSTMGates(GatedCell):
    _num_gates, _num_states = 4, 2
    _hidden_role = "out"

    def _combine(self, F: Any, i2h: Any, h2h: Any, states: Any) -> Step:
        squash, gate = self._activators(F)
        admit, keep, candidate, emit = self._gates(F, i2h + h2h, "slice")
        kept, added = gate(keep, "f") * states[1], gate(admit, "i") * squash(candidate, "c")
        memory = F.elemwise_add(kept, added, name=self._node("state"))
        factors = gate(emit, "o"), squash(memory, "activation0")
        hidden = F.elemwise_mul(*factors, name=self._node(self._hidden_role))
        return hidden, [hidden, memory]


class GRUGates(GatedCell):
    _num_gates = 3

    def _combine(self, F: Any, i2h: Any, h2h: Any, states: Any) -> Step:
        squash, gate = self._activators(F)
        x_reset, x_keep, x_candidate = self._gates(F, i2h, "i2h_slice")
        h_reset, h_keep, h_candidate = self._gates(F, h2h, "h2h_slice")
        reset, keep = gate(x_reset + h_reset, "r_act"), gate(x_keep + h_keep, "z_act")
        candidate = squash(x_candidate + reset * h_candidate, "h_act")
        hidden = F.elemwise_add((1 - keep) * candidate, keep * states[0], name=self._node("out"))
        return hidden, [hidden]
