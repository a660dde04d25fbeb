"""The plain, LSTM and GRU cells. Each has a dense and a convolutional form."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mxops import symbol as sym
from mxops._base.geometry import Shape
from mxops.initializer import LSTMBias
from mxops.initializer._fused_cell import GATES
from mxops.module._checks import UsageError
from mxops.rnn._base import BaseRNNCell, RNNParams, Step

_LEAKY_RELU = functools.partial(sym.LeakyReLU, act_type="leaky", slope=0.2)


class _Gated(BaseRNNCell):
    """Projects the input and the first state, and leaves `_combine` to make the next states."""

    _gates: Sequence[str]
    _state_count = 1
    _stem_suffix = ""

    def __init__(
        self, num_hidden: int, activation: Any, prefix: str, params: Any, **initializers: Any
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden, self._activation = num_hidden, activation
        self._state: dict[str, Any] = {"shape": (0, num_hidden), "__layout__": "NC"}
        self._iW, self._iB, self._hW, self._hB = (
            self.params.get(name, init=initializers.get(name))
            for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")
        )

    @property
    def state_info(self) -> list[Any]:
        return [dict(self._state) for _ in range(self._state_count)]

    @property
    def _gate_names(self) -> Sequence[str]:
        return self._gates

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def __call__(self, inputs: Any, states: Any) -> Step:
        self._counter += 1
        stem = f"{self._prefix}t{self._counter}_"
        states = self._combine(*self._project(inputs, states, stem), states, stem)
        return states[0], states

    def _project(self, inputs: Any, states: Any, stem: str) -> tuple[Any, Any]:
        layer = functools.partial(sym.FullyConnected, num_hidden=self._num_hidden * self._num_gates)
        stem += self._stem_suffix
        return (
            layer(inputs, self._iW, self._iB, name=f"{stem}i2h"),
            layer(states[0], self._hW, self._hB, name=f"{stem}h2h"),
        )

    def _split(self, stacked: Any, name: str) -> Any:
        axis = self._state["__layout__"].index("C")
        return sym.SliceChannel(stacked, num_outputs=self._num_gates, axis=axis, name=name)

    def _combine(self, i2h: Any, h2h: Any, states: Any, stem: str) -> list[Any]:
        raise NotImplementedError


class _Plain(_Gated):
    _gates = GATES["rnn_tanh"]

    def _combine(self, i2h: Any, h2h: Any, states: Any, stem: str) -> list[Any]:
        return [self._get_activation(i2h + h2h, self._activation, name=f"{stem}out")]


class _LongShortTerm(_Gated):
    _gates = GATES["lstm"]
    _state_count = 2

    def _combine(self, i2h: Any, h2h: Any, states: Any, stem: str) -> list[Any]:
        admit, forget, candidate, show = (
            self._get_activation(
                x, self._activation if gate == "c" else "sigmoid", name=stem + gate
            )
            for gate, x in zip("ifco", self._split(i2h + h2h, f"{stem}slice"), strict=True)
        )
        memory = sym.elemwise_add(forget * states[1], admit * candidate, name=f"{stem}state")
        shown = self._get_activation(memory, self._activation)
        return [sym.elemwise_mul(show, shown, name=f"{stem}out"), memory]


class _GatedUnit(_Gated):
    _gates = GATES["gru"]
    _stem_suffix = "_"  # MXNet's names for a GRU's inner nodes have two underscores

    def _combine(self, i2h: Any, h2h: Any, states: Any, stem: str) -> list[Any]:
        new, old = self._split(i2h, f"{stem}_i2h_slice"), self._split(h2h, f"{stem}_h2h_slice")
        reset, keep = (
            self._get_activation(new[i] + old[i], "sigmoid", name=f"{stem}_{gate}_act")
            for i, gate in enumerate("rz")
        )
        mixed = new[2] + reset * old[2]
        candidate = self._get_activation(mixed, self._activation, name=f"{stem}_h_act")
        return [sym.elemwise_add((1.0 - keep) * candidate, keep * states[0], name=f"{stem}out")]


class RNNCell(_Plain):
    """An Elman cell. `activation` is a name or a function of a symbol."""

    def __init__(
        self,
        num_hidden: int,
        activation: Any = "tanh",
        prefix: str = "rnn_",
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(num_hidden, activation, prefix, params)


class LSTMCell(_LongShortTerm):
    """A long short-term memory, whose forget gate's bias starts at `forget_bias`."""

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(num_hidden, "tanh", prefix, params, i2h_bias=LSTMBias(forget_bias))


class GRUCell(_GatedUnit):
    """A gated recurrent unit, which like cuDNN's resets after projecting the state."""

    def __init__(
        self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, "tanh", prefix, params)


class BaseConvRNNCell(_Gated):
    """Base of cells that project by convolution. `input_shape` includes the batch axis."""

    _default_prefix = ""

    def __init__(
        self,
        input_shape: Shape,
        num_hidden: int,
        h2h_kernel: Shape = (3, 3),
        h2h_dilate: Shape = (1, 1),
        i2h_kernel: Shape = (3, 3),
        i2h_stride: Shape = (1, 1),
        i2h_pad: Shape = (1, 1),
        i2h_dilate: Shape = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _LEAKY_RELU,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        if any(size % 2 == 0 for size in h2h_kernel):
            raise UsageError(f"h2h_kernel must be odd, got {h2h_kernel}")
        super().__init__(
            num_hidden,
            activation,
            self._default_prefix if prefix is None else prefix,
            params,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )
        layer = functools.partial(sym.Convolution, layout=conv_layout)
        same = tuple(d * (k - 1) // 2 for k, d in zip(h2h_kernel, h2h_dilate, strict=True))
        self._h2h = functools.partial(layer, kernel=h2h_kernel, dilate=h2h_dilate, pad=same)
        self._i2h = functools.partial(
            layer, kernel=i2h_kernel, dilate=i2h_dilate, pad=i2h_pad, stride=i2h_stride
        )
        probe = self._i2h(sym.var("data"), num_filter=num_hidden, name="probe")
        shape = probe.infer_shape(data=(1, *input_shape[1:]))[1][0]
        self._state = {"shape": (0, *shape[1:]), "__layout__": conv_layout}

    def _project(self, inputs: Any, states: Any, stem: str) -> tuple[Any, Any]:
        filters = self._num_hidden * self._num_gates
        return (
            self._i2h(inputs, self._iW, self._iB, num_filter=filters, name=f"{stem}i2h"),
            self._h2h(states[0], self._hW, self._hB, num_filter=filters, name=f"{stem}h2h"),
        )

    _conv_forward = _project


class ConvRNNCell(BaseConvRNNCell, _Plain):
    """A convolutional Elman cell."""

    _default_prefix = "ConvRNN_"


class ConvLSTMCell(BaseConvRNNCell, _LongShortTerm):
    """A convolutional LSTM."""

    _default_prefix = "ConvLSTM_"


class ConvGRUCell(BaseConvRNNCell, _GatedUnit):
    """A convolutional GRU."""

    _default_prefix = "ConvGRU_"
