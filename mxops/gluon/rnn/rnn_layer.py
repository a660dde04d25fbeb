"""Recurrent layers, which run a whole sequence in one operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from mxops._base.attributes import parse_choice, parse_fraction
from mxops._base.dtypes import DTypeLike
from mxops._base.errors import ArgumentError
from mxops._ops.recurrent.layers import parse_network
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import deferrable_size
from mxops.gluon.rnn import _sequences as sequences
from mxops.gluon.rnn import rnn_cell
from mxops.gluon.rnn._cell import StateInfo

__all__ = ["GRU", "LSTM", "RNN"]

_BIASES = "i2h_bias", "h2h_bias"


class _RNNLayer(HybridBlock):
    """Call it as `layer(inputs)` for the outputs, or `layer(inputs, states)` for both."""

    l0_i2h_weight: Any

    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        parse_fraction("dropout", dropout)
        self._network = parse_network(
            mode, hidden_size, num_layers, bool(bidirectional), projection_size or None
        )
        self._mode, self._num_layers, self._dir, self._hidden_size, self._projection_size = (
            self._network
        )
        self._layout = parse_choice("layout", layout, ("TNC", "NTC"))
        self._input_size = deferrable_size("input_size", input_size)
        self._dropout, self._dtype = dropout, dtype
        self._lstm_state_clip_min, self._lstm_state_clip_max = state_clip_min, state_clip_max
        self._lstm_state_clip_nan = state_clip_nan
        self._use_sequence_length = use_sequence_length
        self.skip_states: bool | None = None

        self._initializers = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
        } | ({"h2r_weight": h2r_weight_initializer} if projection_size else {})
        weights = [kind for kind in self._initializers if kind not in _BIASES]
        # The order of the operator's flat vector.
        self._packed = [name for kinds in (weights, _BIASES) for name, *_ in self._parts(kinds)]
        shapes = self._network.parameter_shapes(self._input_size)
        shape_of = dict(zip(self._packed, shapes, strict=True))
        for name, _, _, kind in self._parts(self._initializers):
            options = {"shape": shape_of[name], "init": self._initializers[kind], "dtype": dtype}
            setattr(self, name, self.params.get(name, allow_deferred_init=True, **options))

    def _parts(self, kinds: Any) -> Iterator[tuple[str, int, str, str]]:
        """Yield the name, layer, direction and kind of each parameter of some kinds."""
        for layer in range(self._num_layers):
            for side in "lr"[: self._dir]:
                yield from ((f"{side}{layer}_{kind}", layer, side, kind) for kind in kinds)

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Any]:
        """Key the parameters as MXNet's files do, by their place in a stack of cells."""
        stem, keyed = f"{prefix}._unfused" if prefix else "_unfused", {}
        for name, layer, side, kind in self._parts(self._initializers):
            cell = f"{layer}.{side}_cell" if self._dir == 2 else layer
            keyed[f"{stem}.{cell}.{kind}"] = getattr(self, name)
        return keyed

    def _unfuse(self) -> rnn_cell.HybridSequentialRNNCell:
        """Give the equivalent stack of cells, which shares this layer's parameters."""
        if self._lstm_state_clip_min is not None:
            raise ArgumentError("no cell clips its state, so this layer has no equivalent")
        stack = rnn_cell.HybridSequentialRNNCell(prefix=self.prefix, params=self.params)
        with stack.name_scope():
            for layer in range(self._num_layers):
                if layer and self._dropout:
                    stack.add(rnn_cell.DropoutCell(self._dropout))
                cells = [self._cell(f"{side}{layer}_") for side in "lr"[: self._dir]]
                stack.add(rnn_cell.BidirectionalCell(*cells) if self._dir == 2 else cells[0])
        return stack

    def _cell(self, prefix: str) -> Any:
        options = {f"{kind}_initializer": init for kind, init in self._initializers.items()}
        options.update(prefix=prefix, input_size=getattr(self, f"{prefix}i2h_weight").shape[1])
        if self._projection_size:
            return rnn_cell.LSTMPCell(self._hidden_size, self._projection_size, **options)
        if self._mode.startswith("rnn_"):
            return rnn_cell.RNNCell(self._hidden_size, self._mode.removeprefix("rnn_"), **options)
        cell = rnn_cell.LSTMCell if self._mode == "lstm" else rnn_cell.GRUCell
        return cell(self._hidden_size, **options)

    def infer_shape(self, inputs: Any, *args: Any) -> None:
        for side in "lr"[: self._dir]:
            weight = getattr(self, f"{side}0_i2h_weight")
            weight.shape = weight.shape[0], inputs.shape[-1]

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """Give the shape, layout and dtype of each state."""
        shapes = self._network.state_shapes(batch_size)
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """Make the initial states with `func`, by default `zeros`, which also gets `kwargs`."""
        infos = self.state_info(batch_size)
        names = [f"{self.prefix}h0_{at}" for at in range(len(infos))]
        return sequences.make_states(infos, names, func, kwargs)

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        if self._use_sequence_length != (sequence_length is not None):
            raise ArgumentError("sequence_length goes with use_sequence_length=True, and only so")
        if self.skip_states != (states is None):
            self.skip_states = states is None
            self._clear_cached_op()  # whose outputs were the others
        if states is None:
            states = sequences.zero_states(self, inputs, self._layout)
        states = [states] if sequences.is_merged(states) else list(states)
        lengths = [] if sequence_length is None else [sequence_length]
        return super().__call__(inputs, states, *lengths)

    def hybrid_forward(  # type: ignore[override]
        self, F: Any, inputs: Any, states: Any, sequence_length: Any = None, **parameters: Any
    ) -> Any:
        def swapped(sequence: Any) -> Any:
            return F.swapaxes(sequence, dim1=0, dim2=1) if self._layout == "NTC" else sequence

        inputs = swapped(inputs)
        parts = [F.reshape(parameters[name], shape=-1) for name in self._packed]
        outputs, *states = F.RNN(
            inputs,
            F._internal._rnn_param_concat(*parts, dim=0),
            *states,
            sequence_length=sequence_length,
            use_sequence_length=self._use_sequence_length,
            mode=self._mode,
            state_size=self._hidden_size,
            projection_size=self._projection_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            p=self._dropout,
            state_outputs=True,
            lstm_state_clip_min=self._lstm_state_clip_min,
            lstm_state_clip_max=self._lstm_state_clip_max,
            lstm_state_clip_nan=self._lstm_state_clip_nan,
        )
        return swapped(outputs) if self.skip_states else (swapped(outputs), states)

    def __repr__(self) -> str:
        features = max(self.l0_i2h_weight.shape[1], 0) or None
        shown = {
            f"{features} -> {self._hidden_size}, {self._layout}": True,
            f"num_layers={self._num_layers}": self._num_layers != 1,
            f"dropout={self._dropout}": self._dropout,
            "bidirectional": self._dir == 2,
        }
        return f"{type(self).__name__}({', '.join(part for part in shown if shown[part])})"


class RNN(_RNNLayer):
    """Elman layers, whose `activation` is "relu" or "tanh"."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        mode = "rnn_" + parse_choice("activation", activation, ("relu", "tanh"))
        sizes = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(mode, *sizes, *weights, *biases, dtype=dtype, **kwargs)


class LSTM(_RNNLayer):
    """Layers of long short-term memory. The states are the hidden one and the memory."""

    def __init__(self, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("lstm", hidden_size, *args, **kwargs)


class GRU(_RNNLayer):
    """Layers of gated recurrent units, in cuDNN's form."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        sizes = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__("gru", *sizes, *weights, *biases, dtype=dtype, **kwargs)
