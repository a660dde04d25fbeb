"""Cells whose linear maps are fully connected layers."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import parse_int
from mxops.gluon.nn._arguments import deferrable_size, describe_mapping
from mxops.gluon.rnn._cell import StateInfo
from mxops.gluon.rnn._gates import GatedCell, GRUGates, LSTMGates, RNNGates, Step


class _DenseCell(GatedCell):
    _projection_size: int | None = None
    _h2r_weight_initializer: Any = None

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        self._hidden_size = parse_int("hidden_size", hidden_size, minimum=1)
        self._input_size = deferrable_size("input_size", input_size)
        width, fed_back = self._num_gates * self._hidden_size, self._state_sizes()[0]
        weights = {
            "i2h": ((width, self._input_size), i2h_weight_initializer),
            "h2h": ((width, fed_back), h2h_weight_initializer),
        }
        if self._projection_size:
            weights["h2r"] = (fed_back, self._hidden_size), self._h2r_weight_initializer
        self._add_parameters(weights, (i2h_bias_initializer, h2h_bias_initializer))

    def _state_sizes(self) -> list[int]:
        return [self._projection_size or self._hidden_size, self._hidden_size][: self._num_states]

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [{"shape": (batch_size, size), "__layout__": "NC"} for size in self._state_sizes()]

    def _map(self, F: Any, source: str, x: Any, weight: Any, bias: Any) -> Any:
        width = self._num_gates * self._hidden_size
        return F.FullyConnected(x, weight, bias, num_hidden=width, name=self._node(source))

    def _describe(self, suffix: str = "") -> str:
        return f"{type(self).__name__}({describe_mapping(self.i2h_weight)}{suffix})"

    def __repr__(self) -> str:
        return self._describe()


class RNNCell(_DenseCell, RNNGates):
    """An Elman cell: `h = activation(W x + U h + biases)`."""

    def __init__(
        self, hidden_size: int, activation: Any = "tanh", *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(hidden_size, *args, **kwargs)
        self._activation = activation

    def _alias(self) -> str:
        return "rnn"

    def __repr__(self) -> str:
        return self._describe(f", {self._activation}")


class LSTMCell(_DenseCell, LSTMGates):
    """A long short-term memory. Its gates are in the order input, forget, candidate, output."""

    def _alias(self) -> str:
        return "lstm"


class GRUCell(_DenseCell, GRUGates):
    """A gated recurrent unit, in cuDNN's form. Its gates are reset, update and candidate."""

    def _alias(self) -> str:
        return "gru"


class LSTMPCell(_DenseCell, LSTMGates):
    """An LSTM whose output, which it feeds back, is projected to `projection_size`."""

    _hidden_role = "hidden"

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self._projection_size = parse_int("projection_size", projection_size, minimum=1)
        self._h2r_weight_initializer = h2r_weight_initializer
        initializers = i2h_weight_initializer, h2h_weight_initializer
        super().__init__(hidden_size, *initializers, *args, **kwargs)

    def _alias(self) -> str:
        return "lstmp"

    def hybrid_forward(self, F: Any, inputs: Any, states: Any, **parameters: Any) -> Step:  # type: ignore[override]
        projection = parameters.pop("h2r_weight")
        hidden, (_, memory) = super().hybrid_forward(F, inputs, states, **parameters)
        output = F.FullyConnected(
            hidden,
            projection,
            no_bias=True,
            num_hidden=self._projection_size,
            name=self._node("out"),
        )
        return output, [output, memory]

    def __repr__(self) -> str:
        return self._describe(f" -> {self._projection_size}")
