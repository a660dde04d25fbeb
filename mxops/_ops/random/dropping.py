"""Dropout."""

from __future__ import annotations

from typing import Literal

from mxops._backend.drawing import Law
from mxops._base import blocks
from mxops._base.attributes import ShapeLike, parse_axes, parse_choice, parse_fraction
from mxops._base.devices import ABSTRACT
from mxops._base.dtypes import require_float
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.tape import live_edge, state
from mxops._ops import maths
from mxops._ops.broadcast import with_ones
from mxops._ops.copies import copy
from mxops._ops.random.draws import Target, draw
from mxops._ops.streaming import update


@operator("Dropout")
def dropout(
    data: Array,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: ShapeLike = (),
    cudnn_off: bool | None = False,
) -> Array:
    """In training, zero each element with probability `p` and scale the rest by 1 / (1 - p).

    One draw serves all positions along `axes`.
    """
    require_float("data", data._dtype)
    rate, shared = parse_fraction("p", p), parse_axes("axes", axes, data.ndim)
    always = parse_choice("mode", mode, ("training", "always")) == "always"
    if not (rate and (always or state.training)) or data._device is ABSTRACT:
        return copy(data)
    target = Target(with_ones(data.shape, shared), data._dtype, data._device)
    mask = draw(Law.BERNOULLI, target, 1 - rate, 1 / (1 - rate) if rate < 1 else 0.0)
    if shared or not blocks.is_large(data._data) or (state.recording and live_edge(data)):
        return maths.multiply(data, mask)
    update(_product, [mask], data, mask)  # nothing needs the mask again
    return mask


def _product(x: Array, y: Array) -> list[Array]:
    return [maths.multiply(x, y)]
