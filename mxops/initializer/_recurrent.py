"""Filling the flat parameter vector of the fused RNN operator."""

from __future__ import annotations

import math
from typing import Any

from mxops._base.attributes import parse_choice
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops.initializer._base import InitDesc, Initializer, create, register

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


@register
class RNNFused(Initializer):
    """Fills each matrix and bias within an RNN's parameters by the initializer for its kind.

    Where there is none, biases are 0 and weights follow the network's initializer.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = None,
        h2h_bias_initializer: Any = None,
        h2r_weight_initializer: Any = None,
    ) -> None:
        self._parts = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
            "h2r_weight": h2r_weight_initializer,
        }
        super().__init__(
            mode=mode,
            num_layers=num_layers,
            state_size=state_size,
            bidirectional=bidirectional,
            projection_size=projection_size,
            **{f"{kind}_initializer": init for kind, init in self._parts.items()},
        )
        self.gates = _GATES[parse_choice("mode", mode, list(_GATES))]
        self.num_layers, self.num_hidden = num_layers, state_size
        self.dir, self.projection_size = 2 if bidirectional else 1, projection_size

    def set_initializer(self, init: Any) -> None:
        """Use `init` for the weights that have no initializer yet."""
        for kind, own in self._parts.items():
            if own is None and kind.endswith("weight"):
                self._parts[kind] = init

    def _layout(self, inputs: int) -> list[tuple[str, Shape]]:
        rows, outputs = self.gates * self.num_hidden, self.projection_size or self.num_hidden
        parts: list[tuple[str, Shape]] = []
        for cell in range(cells := self.num_layers * self.dir):
            width = inputs if cell < self.dir else outputs * self.dir
            parts += [("i2h_weight", (rows, width)), ("h2h_weight", (rows, outputs))]
            if self.projection_size:
                parts.append(("h2r_weight", (outputs, self.num_hidden)))
        return parts + [("i2h_bias", (rows,)), ("h2h_bias", (rows,))] * cells

    def _init_weight(self, name: str, arr: Any) -> None:
        rest = arr.size - sum(math.prod(shape) for _, shape in self._layout(0))
        inputs, spare = divmod(rest, self.gates * self.num_hidden * self.dir)
        if arr.ndim != 1 or inputs < 0 or spare:
            raise ArgumentError(f"{name}, of shape {arr.shape}, does not fit {self.dumps()}")
        general = getattr(name, "global_init", None)
        if general is None or isinstance(general, RNNFused):
            general = "uniform"
        flat, start = arr.as_nd_ndarray(), 0
        for kind, shape in self._layout(inputs):
            init = self._parts[kind] or (general if kind.endswith("weight") else "zeros")
            part = flat[start : start + math.prod(shape)].reshape(shape)
            create(init)._init_weight(InitDesc(f"{name}_{kind}"), part._as_class(type(arr)))
            start += part.size
