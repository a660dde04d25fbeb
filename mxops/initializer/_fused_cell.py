"""The one vector that holds an `mx.rnn.FusedRNNCell`'s parameters, and its initializer."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

from mxops import ndarray
from mxops._base.attributes import parse_choice
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops.initializer._base import InitDesc, Initializer, create, register

GATES = {
    "rnn_relu": ("",),
    "rnn_tanh": ("",),
    "lstm": ("_i", "_f", "_c", "_o"),
    "gru": ("_r", "_z", "_o"),
}


class Packing(NamedTuple):
    """Where each gate's weights and biases lie in the `RNN` operator's parameters."""

    prefix: str
    width: int
    layers: int
    mode: str
    directions: str

    def shapes(self, inputs: int) -> dict[str, Shape]:
        """Give the parts in order, for a first layer of so many inputs."""
        shapes = {}
        for kind, layer, direction, source, gate in itertools.product(
            ("weight", "bias"),
            range(self.layers),
            self.directions,
            ("i2h", "h2h"),
            GATES[self.mode],
        ):
            below = self.width * len(self.directions) if layer else inputs
            columns = () if kind == "bias" else (below if source == "i2h" else self.width,)
            shapes[f"{self.prefix}{direction}{layer}_{source}{gate}_{kind}"] = self.width, *columns
        return shapes

    def unpacked(self, vector: Any) -> dict[str, Any]:
        fixed, with_one = (sum(map(math.prod, self.shapes(n).values())) for n in (0, 1))
        inputs, left_over = divmod(vector.size - fixed, with_one - fixed)
        if inputs < 1 or left_over:
            raise ArgumentError(f"{vector.size} values are not the parameters of this {self.mode}")
        parts, start = {}, 0
        for name, shape in self.shapes(inputs).items():
            parts[name] = vector[start : start + math.prod(shape)].reshape(shape).copy()
            start += parts[name].size
        return parts

    def packed(self, parts: dict[str, Any]) -> Any:
        """Join the parts, taking them out of the dict."""
        return ndarray.concat(*(parts.pop(name).reshape(-1) for name in self.shapes(0)), dim=0)


@register
class FusedRNN(Initializer):
    """Fills each gate's part by `init`, or if that is None by the network's initializer."""

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        super().__init__(
            init=self._init and self._init.dumps(),
            num_hidden=num_hidden,
            num_layers=num_layers,
            mode=parse_choice("mode", mode, tuple(GATES)),
            bidirectional=bidirectional,
            forget_bias=forget_bias,
        )
        self._packing = Packing("", num_hidden, num_layers, mode, "lr" if bidirectional else "l")
        self._forget_bias = forget_bias

    def _init_weight(self, name: Any, arr: Any) -> None:
        general = getattr(name, "global_init", None)
        fill = self._init or general
        if fill is None or fill is self:
            raise ArgumentError(f"FusedRNN: give init, since nothing else can fill {name}")
        parts = self._packing.unpacked(arr)
        for key, part in parts.items():
            if key.endswith("_f_bias"):
                part[...] = self._forget_bias
            else:
                fill(InitDesc(key, global_init=general), part)
        arr[...] = self._packing.packed(parts)
