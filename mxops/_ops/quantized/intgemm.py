"""MXNet 2's `intgemm` operators. A prepared weight is plain int8, which is packed at first use."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import REQUIRED, parse_bool, parse_choice
from mxops._base.dtypes import FLOAT32, INT32, require_float
from mxops._base.errors import ArgumentError
from mxops._core.array import Array, spec_of
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.copies import copy, view
from mxops._ops.indexing.taking import take
from mxops._ops.quantized import ranges
from mxops._ops.quantized.classic import dense_sums
from mxops._ops.quantized.layers import INT8, require_dtype, require_spec


def _one_number(name: str, value: Array | None) -> Array:
    if value is None:
        raise ArgumentError(f"{name} is required")
    return view(ranges.parse_range(value, value, f"{name} {name}")[0], ())


@operator("_contrib_intgemm_maxabsolute")
def maxabsolute(data: Array) -> Array:
    """Give the largest magnitude, as float32 of shape (1,)."""
    require_float("data", data._dtype)
    return view(ranges.reach(ranges.measured_range(data)), (1,))


def _prepared(data: Array, maxabs: Array | None) -> Array:
    require_float("data", data._dtype)
    gain = ranges.inverse(_one_number("maxabs", maxabs), 127)
    return maths.maximum(ranges.rounded(data, gain, INT8), -127)


@operator("_contrib_intgemm_prepare_data")
def prepare_data(data: Array, maxabs: Array) -> Array:
    """Round `data * 127 / maxabs` to int8, without -128."""
    return _prepared(data, maxabs)


@operator("_contrib_intgemm_prepare_weight")
def prepare_weight(
    weight: Array, maxabs: Array | None = None, already_quantized: bool = False
) -> Array:
    """Round weights as `intgemm_prepare_data` does, unless they are int8 already."""
    if not parse_bool("already_quantized", already_quantized):
        return _prepared(weight, maxabs)
    require_dtype("weight", weight._dtype, INT8)
    return copy(weight)


@operator("_contrib_intgemm_take_weight")
def take_weight(weight: Array, indices: Array) -> Array:
    """Keep some rows of a prepared weight."""
    require_dtype("weight", weight._dtype, INT8)
    return take(weight, indices, mode="raise")


@operator("_contrib_intgemm_fully_connected")
def fully_connected(
    data: Array,
    weight: Array,
    scaling: Array | None = None,
    bias: Array | None = None,
    num_hidden: int = REQUIRED,
    no_bias: bool = False,
    flatten: bool = True,
    out_type: Any = "float32",
) -> Array:
    """Compute `data @ weight.T * scaling + bias`, rounding float data by its largest magnitude.

    An int32 result has no `scaling`, and its bias may come in that place.
    """
    exact = parse_choice("out_type", out_type, ("float32", "int32")) == "int32"
    if exact and bias is None:
        scaling, bias = None, scaling
    if parse_bool("no_bias", no_bias) != (bias is None):
        raise ArgumentError(f"no_bias={no_bias} contradicts the number of inputs")
    if exact and scaling is not None:
        raise ArgumentError("out_type 'int32' takes no scaling")
    largest = None if data._dtype == INT8 else maxabsolute(data)
    codes = data if largest is None else _prepared(data, largest)
    result = dense_sums(codes, weight, num_hidden, flatten)
    if not exact:
        factor = _one_number("scaling", scaling)
        if largest is not None:
            factor = maths.multiply(factor, maths.divide(view(largest, ()), 127))
        result = ranges.scaled(result, factor)
    if bias is None:
        return result
    require_spec("bias", spec_of(bias), result.shape[-1:], INT32 if exact else FLOAT32)
    return maths.add(result, bias)
