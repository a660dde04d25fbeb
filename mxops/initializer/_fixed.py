"""The initializers that draw nothing."""

from __future__ import annotations

from typing import Any

from mxops.initializer._base import Initializer, alias, register


@register
@alias("zeros")
class Zero(Initializer):
    """Fills weights with 0."""

    def __init__(self) -> None:
        super().__init__()

    def _init_weight(self, _: str, arr: Any) -> None:
        arr[...] = 0


@register
@alias("ones")
class One(Initializer):
    """Fills weights with 1."""

    def __init__(self) -> None:
        super().__init__()

    def _init_weight(self, _: str, arr: Any) -> None:
        arr[...] = 1


@register
class Constant(Initializer):
    """Fills weights with a number, or with an array that broadcasts to their shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, _: str, arr: Any) -> None:
        arr[...] = self.value


@register
class Bilinear(Initializer):
    """Makes each filter of a Deconvolution interpolate bilinearly."""

    def __init__(self) -> None:
        super().__init__()

    def _init_weight(self, name: str, arr: Any) -> None:
        self._init_bilinear(name, arr)


@register
class LSTMBias(Initializer):
    """Fills an LSTM's bias with 0, except for the forget gate, which is the second of four."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, _: str, arr: Any) -> None:
        width = len(arr) // 4
        arr[...] = 0
        arr[width : 2 * width] = self.forget_bias
