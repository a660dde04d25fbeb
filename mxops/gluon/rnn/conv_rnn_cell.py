"""Cells whose linear maps are convolutions, for sequences of signals, images or volumes."""

from __future__ import annotations

from typing import Any, ClassVar

from mxops._base.attributes import ShapeLike, parse_int, parse_shape
from mxops.gluon._common import MismatchError
from mxops.gluon.nn._arguments import filter_shape, parse_layout, per_axis
from mxops.gluon.rnn._cell import StateInfo
from mxops.gluon.rnn._gates import GatedCell, GRUGates, LSTMGates, RNNGates

__all__ = ["Conv1DGRUCell", "Conv2DGRUCell", "Conv3DGRUCell"]
__all__ += ["Conv1DLSTMCell", "Conv2DLSTMCell", "Conv3DLSTMCell"]
__all__ += ["Conv1DRNNCell", "Conv2DRNNCell", "Conv3DRNNCell"]


class _BaseConvRNNCell(GatedCell):
    """`input_shape` is that of one sample at one step, in `conv_layout` without its N."""

    _spatial_rank: ClassVar[int]

    def __init__(
        self,
        input_shape: ShapeLike,
        hidden_channels: int,
        i2h_kernel: ShapeLike,
        h2h_kernel: ShapeLike,
        i2h_pad: ShapeLike = 0,
        i2h_dilate: ShapeLike = 1,
        h2h_dilate: ShapeLike = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        rank = self._spatial_rank
        self._activation = activation
        self._conv_layout = layout = parse_layout(conv_layout, rank)
        self._channel_axis = layout.index("C")
        self._hidden_channels = hidden = parse_int("hidden_channels", hidden_channels, minimum=1)
        self._input_shape = parse_shape("input_shape", input_shape)
        if len(self._input_shape) != rank + 1:
            raise MismatchError(f"input_shape must be {layout[1:]}, got {input_shape!r}")
        sizes = list(self._input_shape)
        self._in_channels = sizes.pop(self._channel_axis - 1)

        i2h = {"kernel": i2h_kernel, "dilate": i2h_dilate, "pad": i2h_pad}
        h2h = {"kernel": h2h_kernel, "dilate": h2h_dilate}
        self._windows = {
            source: {key: per_axis(f"{source}_{key}", value, rank) for key, value in given.items()}
            for source, given in (("i2h", i2h), ("h2h", h2h))
        }
        if not all(side % 2 for side in self._windows["h2h"]["kernel"]):
            raise MismatchError(f"h2h_kernel must be odd, to keep the shape, got {h2h_kernel!r}")
        self._windows["h2h"]["pad"] = tuple(
            dilate * (side // 2)
            for side, dilate in zip(*self._windows["h2h"].values(), strict=True)
        )
        sizes = [
            size and size + 2 * pad - dilate * (side - 1)
            for size, side, dilate, pad in zip(sizes, *self._windows["i2h"].values(), strict=True)
        ]
        sizes.insert(self._channel_axis - 1, hidden)
        self._state_shape = tuple(sizes)

        width = self._num_gates * hidden
        weights = {
            source: (filter_shape(width, channels, self._windows[source]["kernel"], layout), init)
            for source, channels, init in (
                ("i2h", self._in_channels, i2h_weight_initializer),
                ("h2h", hidden, h2h_weight_initializer),
            )
        }
        self._add_parameters(weights, (i2h_bias_initializer, h2h_bias_initializer))

    def state_info(self, batch_size: int = 0) -> StateInfo:
        info = {"shape": (batch_size, *self._state_shape), "__layout__": self._conv_layout}
        return [dict(info) for _ in range(self._num_states)]

    def _map(self, F: Any, source: str, x: Any, weight: Any, bias: Any) -> Any:
        width = self._num_gates * self._hidden_channels
        options = {"num_filter": width, "layout": self._conv_layout, **self._windows[source]}
        return F.Convolution(x, weight, bias, name=self._node(source), **options)

    def __repr__(self) -> str:
        mapping = f"{self._in_channels or None} -> {self._num_gates * self._hidden_channels}"
        return f"{type(self).__name__}({mapping}, {self._activation}, {self._conv_layout})"


class _ConvRNNCell(_BaseConvRNNCell, RNNGates):
    def _alias(self) -> str:
        return "conv_rnn"


class Conv1DRNNCell(_ConvRNNCell):
    """A convolutional `RNNCell` over signals."""

    _spatial_rank = 1


class Conv2DRNNCell(_ConvRNNCell):
    """A convolutional `RNNCell` over images."""

    _spatial_rank = 2


class Conv3DRNNCell(_ConvRNNCell):
    """A convolutional `RNNCell` over volumes."""

    _spatial_rank = 3


class _ConvLSTMCell(_BaseConvRNNCell, LSTMGates):
    def _alias(self) -> str:
        return "conv_lstm"


class Conv1DLSTMCell(_ConvLSTMCell):
    """A convolutional `LSTMCell` over signals."""

    _spatial_rank = 1


class Conv2DLSTMCell(_ConvLSTMCell):
    """A convolutional `LSTMCell` over images."""

    _spatial_rank = 2


class Conv3DLSTMCell(_ConvLSTMCell):
    """A convolutional `LSTMCell` over volumes."""

    _spatial_rank = 3


class _ConvGRUCell(_BaseConvRNNCell, GRUGates):
    def _alias(self) -> str:
        return "conv_gru"


class Conv1DGRUCell(_ConvGRUCell):
    """A convolutional `GRUCell` over signals."""

    _spatial_rank = 1


class Conv2DGRUCell(_ConvGRUCell):
    """A convolutional `GRUCell` over images."""

    _spatial_rank = 2


class Conv3DGRUCell(_ConvGRUCell):
    """A convolutional `GRUCell` over volumes."""

    _spatial_rank = 3
