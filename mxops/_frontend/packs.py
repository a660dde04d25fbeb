"""`pack_weight`, and letting the exports of the three layers with weights take its result."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from mxops._base.dtypes import DTypeLike
from mxops._base.errors import ArgumentTypeError
from mxops._core.array import Array
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Function, export, rename, require_array
from mxops._frontend.files import blaming
from mxops._ops.quantized.packs import PackedWeight, apply_pack, make_pack, revived


def pack_weight(weight: Array, op: str, dtype: DTypeLike = "float32", **attrs: Any) -> PackedWeight:
    """Copy a weight for `op`, which is 'fully_connected', 'convolution' or 'deconvolution'.

    `attrs` are the operator's, and calls with the pack may leave them out. An int8 pack has a scale
    for each output channel. A float32 pack made while recording passes gradients to `weight`.
    """
    with blaming("pack_weight"):
        require_array("weight", weight, FrontArray)
        return make_pack(weight, op, dtype, attrs)


def taking_packs(plain: Function, cls: type[Array]) -> Function:
    """Extend an exported operator to a `weight` that is a pack, or a pack's saved form."""
    names = list(inspect.signature(plain).parameters)[3:]

    def packed(
        data: Array, weight: Any, bias: Array | None = None, *rest: Any, **named: Any
    ) -> Array:
        if len(rest) > len(names) or not named.keys() <= set(names[len(rest) :]):
            raise ArgumentTypeError(f"takes each of {', '.join(names)} once, got {[*rest, *named]}")
        given = dict(zip(names, rest, strict=False), **named)
        return apply_pack(plain.__name__, data, weight, bias, given)

    packed.__name__ = plain.__dict__["operator_name"]
    with_pack = export(packed, cls, rename(x="data"))

    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        weight = args[1] if len(args) > 1 else kwargs.get("weight")
        # While a graph is traced, an array may hold a symbol in place of a buffer.
        if type(weight) is cls and hasattr(type(weight._data), "ndim"):
            weight = revived(weight)
        if type(weight) is not PackedWeight:
            return plain(*args, **kwargs)
        if len(args) > 1:
            return with_pack(args[0], weight, *args[2:], **kwargs)
        return with_pack(*args, **kwargs | {"weight": weight})

    return call
