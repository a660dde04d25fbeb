"""The fields of the traits of the 8-bit operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mxops._base.attributes import parse_bool, parse_int
from mxops._base.dtypes import FLOAT32, INT32, DType
from mxops._graph import weights
from mxops._graph.weights import Attributes, Shapes
from mxops._ops.quantized.layers import INT8, UINT8
from mxops._ops.quantized.ranges import chosen_dtype

_BOUNDS = (
    *(f"{end}_{of}" for of in ("data", "weight", "bias", "range") for end in ("min", "max")),
    *(f"{of}_{end}" for of in ("lhs", "rhs") for end in ("min", "max")),
)
_NAMED = ("output", "min_output", "max_output")
_NUMBERED = ("output0", "output1", "output2")
_NORM_WEIGHTS = ("gamma", "beta", "moving_mean", "moving_var")


def _ranged(
    dtype: Callable[[Attributes], DType | None] = lambda _: None,
    shapes: Callable[[Attributes, Shapes], Shapes] = lambda *_: {},
    untyped: tuple[str, ...] = (),
    outputs: Sequence[str] = _NAMED,
) -> dict[str, Any]:
    """Describe an operator whose integers come and go with a min and a max."""
    return {
        "outputs": lambda _: outputs,
        "dtypes": lambda a: [dtype(a), FLOAT32, FLOAT32],
        "shapes": lambda a, known: {**dict.fromkeys(_BOUNDS, (1,)), **shapes(a, known)},
        "untyped": _BOUNDS + untyped,
    }


def _biased(a: Attributes) -> bool:
    return not parse_bool("no_bias", a["no_bias"])


def _weighted(shapes: Callable[[Attributes, Shapes], Shapes]) -> dict[str, Any]:
    present = dict.fromkeys(_BOUNDS, lambda _: True)
    present |= dict.fromkeys(("bias", "min_bias", "max_bias"), _biased)
    return {**_ranged(lambda _: INT32, shapes, ("data",)), "present": present}


def _chosen(a: Attributes) -> DType:
    return chosen_dtype(a["out_type"], a.get("min_calib_range"), a.get("max_calib_range"))


def _if_calibrated(dtype: DType | None) -> Callable[[Attributes], DType | None]:
    return lambda a: INT32 if None in (a["min_calib_range"], a["max_calib_range"]) else dtype


def _gives_floats(a: Attributes) -> bool:
    return parse_bool("enable_float_output", a["enable_float_output"])


def _concat_inputs(a: Attributes, count: int) -> list[str]:
    parts = count // 3 if a["num_args"] is None else parse_int("num_args", a["num_args"], 1)
    names = [f"arg{position}" for position in range(min(parts, _MOST_PARTS))]
    return names + [f"{name}_{end}" for name in names for end in ("min", "max")]


def _giving(dtype: Callable[[Attributes], DType], *untyped: str) -> dict[str, Any]:
    return {"dtypes": lambda a: [dtype(a)], "untyped": untyped}


_MOST_PARTS = 1 << 16
_CONVERSION = _ranged(_chosen, outputs=_NUMBERED)
_FUSED = _giving(
    lambda a: FLOAT32 if a["out_coding"] is None else UINT8, "data", "weight", "residual"
)

FIELDS: dict[str, dict[str, Any]] = {
    "_contrib_quantize": _CONVERSION,
    "_contrib_quantize_v2": _CONVERSION,
    "_contrib_requantize": _CONVERSION,
    "_contrib_dequantize": _ranged(lambda _: FLOAT32, outputs=("output",)),
    "_contrib_calibrate_entropy": {
        "outputs": lambda _: ("threshold", "divergence"),
        "dtypes": lambda _: [FLOAT32, FLOAT32],
    },
    "_contrib_quantized_conv": _weighted(weights.of_convolution),
    "_contrib_quantized_fully_connected": _weighted(weights.of_fully_connected),
    "_contrib_quantized_act": _ranged(),
    "_contrib_quantized_flatten": _ranged(),
    "_contrib_quantized_pooling": _ranged(),
    "_npx_quantized_reshape": _ranged(),
    "_npx_quantized_transpose": _ranged(),
    "_contrib_quantized_embedding": _ranged(
        shapes=lambda a, _: {"weight": (a["input_dim"], a["output_dim"])}, untyped=("data",)
    ),
    "_contrib_quantized_concat": _ranged() | {"inputs": _concat_inputs},
    "_contrib_quantized_elemwise_add": _ranged(_if_calibrated(None)),
    "_contrib_quantized_elemwise_mul": _ranged(
        lambda a: FLOAT32 if _gives_floats(a) else _if_calibrated(INT8)(a)
    )
    | {"outputs": lambda a: _NAMED[:1] if _gives_floats(a) else _NAMED},
    "_contrib_quantized_batch_norm": _ranged(
        lambda _: INT8, weights.per_channel(*_NORM_WEIGHTS), _NORM_WEIGHTS
    )
    | {"states": lambda _: _NORM_WEIGHTS[2:]},
    "_contrib_int8_conv": _FUSED,
    "_contrib_int8_dense": _FUSED,
    "_contrib_int8_encode": _giving(lambda _: UINT8),
    "_contrib_int8_decode": _giving(lambda _: FLOAT32),
    "_contrib_intgemm_maxabsolute": _giving(lambda _: FLOAT32),
    "_contrib_intgemm_prepare_data": _giving(lambda _: INT8),
    "_contrib_intgemm_prepare_weight": _giving(lambda _: INT8, "maxabs"),
    "_contrib_intgemm_take_weight": {"untyped": ("indices",)},
    "_contrib_intgemm_fully_connected": {
        **_giving(lambda a: INT32 if a["out_type"] == "int32" else FLOAT32, "data", "weight"),
        "present": {"scaling": lambda a: a["out_type"] != "int32", "bias": _biased},
    },
}
