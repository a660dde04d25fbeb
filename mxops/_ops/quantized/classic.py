"""MXNet's quantised layers. Each takes integers with their min and max, and gives the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mxops._base.attributes import REQUIRED, ShapeLike, parse_bool, parse_choice, parse_int
from mxops._base.dtypes import FLOAT32, INT32, DType, DTypeLike, require_float
from mxops._base.errors import ArgumentError, UnsupportedError
from mxops._base.geometry import Shape
from mxops._core.array import Array, spec_of
from mxops._core.registry import operator
from mxops._core.tape import scope
from mxops._ops import arrange, maths, reshape
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.indexing.taking import take
from mxops._ops.normalization import batch_norm
from mxops._ops.pooling import Convention, pooling
from mxops._ops.quantized import layers, ranges
from mxops._ops.quantized.layers import INT8, UINT8, require_dtype, require_spec
from mxops._ops.quantized.ranges import LEVELS, Range, inverse, parse_range, reach, rounded, unit
from mxops._ops.windows import parse_images


def _range_of(data: Array, low: Array, high: Array, name: str = "data") -> Range:
    require_dtype(name, data._dtype, INT8, UINT8)
    return parse_range(low, high, f"min_{name} max_{name}")


def _numbers(data: Array, low: Array, high: Array, name: str = "data") -> Array:
    return ranges.scaled(data, unit(_range_of(data, low, high, name), data._dtype))


def _weighted(
    data: Array,
    weight: Array,
    optional: Sequence[Array | None],
    no_bias: Any,
    multiply: Callable[[], tuple[Array, int]],
) -> list[Array]:
    """Add the bias to the sums that `multiply` gives with their channels' axis, and their range."""
    given = [array for array in optional if array is not None]  # without a bias, they move up
    biased = not parse_bool("no_bias", no_bias)
    if len(given) != (7 if biased else 4):
        needs = "a bias and three" if biased else "no bias and two"
        raise ArgumentError(f"no_bias={no_bias} needs {needs} ranges, got {len(given)} arrays")
    require_dtype("weight", weight._dtype, INT8)
    ends = given[biased:]
    data_range = _range_of(data, ends[0], ends[1])
    weight_range = _range_of(weight, ends[2], ends[3], "weight")
    weight_unit = unit(weight_range, INT8, whole=True)
    sums, axis = multiply()
    if biased:
        require_spec("bias", spec_of(given[0]), sums.shape[axis:][:1], INT8, INT32)
        bias_unit = unit(parse_range(ends[4], ends[5], "min_bias max_bias"), given[0]._dtype, True)
        factor = inverse(maths.multiply(unit(data_range, data._dtype), weight_unit))
        bias = rounded(given[0], maths.multiply(bias_unit, factor), INT32)
        sums = maths.add(sums, view(bias, bias.shape + (1,) * (sums.ndim - 1 - axis)))
    step = maths.multiply(unit(data_range, data._dtype, whole=True), weight_unit)
    return [sums, *ranges.symmetric(maths.multiply(step, LEVELS[INT32]))]


@operator("_contrib_quantized_conv")
def quantized_conv(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    min_data: Array | None = None,
    max_data: Array | None = None,
    min_weight: Array | None = None,
    max_weight: Array | None = None,
    min_bias: Array | None = None,
    max_bias: Array | None = None,
    kernel: ShapeLike = REQUIRED,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    num_filter: int = REQUIRED,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> list[Array]:
    """Convolve 8-bit data with int8 weights, exactly, to int32."""

    def multiply() -> tuple[Array, int]:
        axis = data.ndim - 1 if parse_images(data.shape, layout).channels_last else 1
        x = arrange.moveaxis(data, axis, -1)
        geom = layers.conv_geometry(x.shape, (kernel, stride, dilate, pad), num_filter, num_group)
        expected = geom._replace(channels_last=axis != 1).weight_shape
        require_spec("weight", spec_of(weight), expected, INT8)
        sums = layers.bare_sums(geom, geom.output_shape, x, arrange.moveaxis(weight, axis, -1))
        return arrange.moveaxis(sums, -1, axis), axis

    optional = bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias
    return _weighted(data, weight, optional, no_bias, multiply)


def dense_sums(data: Array, weight: Array, num_hidden: Any, flatten: Any) -> Array:
    geom, shape = layers.dense_geometry(data.shape, num_hidden, flatten)
    require_spec("weight", spec_of(weight), (geom.filters, geom.channels), INT8)
    return layers.bare_sums(geom, shape, data, weight)


@operator("_contrib_quantized_fully_connected")
def quantized_fully_connected(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    min_data: Array | None = None,
    max_data: Array | None = None,
    min_weight: Array | None = None,
    max_weight: Array | None = None,
    min_bias: Array | None = None,
    max_bias: Array | None = None,
    num_hidden: int = REQUIRED,
    no_bias: bool = False,
    flatten: bool = True,
) -> list[Array]:
    """Multiply 8-bit data by the transpose of int8 weights, exactly, to int32."""

    def multiply() -> tuple[Array, int]:
        sums = dense_sums(data, weight, num_hidden, flatten)
        return sums, sums.ndim - 1

    optional = bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias
    return _weighted(data, weight, optional, no_bias, multiply)


@operator("_contrib_quantized_pooling")
def quantized_pooling(
    data: Array,
    min_data: Array,
    max_data: Array,
    kernel: ShapeLike = (),
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Convention = "valid",
    stride: ShapeLike = (),
    pad: ShapeLike = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    output_size: ShapeLike = None,
) -> list[Array]:
    """Take the max or the rounded avg of each window."""
    bounds = _range_of(data, min_data, max_data)
    if output_size is not None:
        raise UnsupportedError(f"output_size={output_size!r} is not supported")
    kind: Any = parse_choice("pool_type", pool_type, ("max", "avg"))
    window = pooling_convention, stride, pad, p_value, count_include_pad, layout
    pooled = pooling(as_dtype(data, FLOAT32), kernel, kind, global_pool, cudnn_off, *window)
    return [rounded(pooled, filled((), 1, FLOAT32, data._device), data._dtype), *bounds]


@operator("_contrib_quantized_act")
def quantized_act(data: Array, min_data: Array, max_data: Array, act_type: str) -> list[Array]:
    """Apply relu, the only activation that keeps a range."""
    parse_choice("act_type", act_type, ("relu",))
    bounds = _range_of(data, min_data, max_data)
    return [maths.maximum(data, 0), *bounds]


@operator("_contrib_quantized_flatten")
def quantized_flatten(data: Array, min_data: Array, max_data: Array) -> list[Array]:
    """Merge all axes but the first."""
    return [reshape.flatten(data), *_range_of(data, min_data, max_data)]


@operator("_npx_quantized_reshape")
def quantized_reshape(
    data: Array,
    min_data: Array,
    max_data: Array,
    newshape: ShapeLike,
    reverse: bool = False,
    order: str = "C",
) -> list[Array]:
    """Reshape as `npx.reshape` does."""
    bounds = _range_of(data, min_data, max_data)
    return [reshape.npx_reshape(data, newshape, reverse, order), *bounds]


@operator("_npx_quantized_transpose")
def quantized_transpose(
    data: Array, min_data: Array, max_data: Array, axes: ShapeLike = None
) -> list[Array]:
    """Permute the axes, or reverse them by default."""
    return [arrange.transpose(data, axes), *_range_of(data, min_data, max_data)]


@operator("_contrib_quantized_embedding")
def quantized_embedding(
    data: Array,
    weight: Array,
    min_weight: Array,
    max_weight: Array,
    input_dim: int,
    output_dim: int,
    dtype: DTypeLike = None,
    sparse_grad: bool = False,
) -> list[Array]:
    """Look up a row of int8 weights for each index. `dtype` and `sparse_grad` have no effect."""
    shape: Shape = parse_int("input_dim", input_dim, 1), parse_int("output_dim", output_dim, 1)
    require_spec("weight", spec_of(weight), shape, INT8)
    return [take(weight, data), *_range_of(weight, min_weight, max_weight, "weight")]


@operator("_contrib_quantized_concat")
def quantized_concat(*data: Array, dim: int = 1, num_args: int | None = None) -> list[Array]:
    """Join arrays, which are followed by the min and max of each, in the range that covers all."""
    count = len(data) // 3 if num_args is None else parse_int("num_args", num_args, 1)
    if len(data) != 3 * count:
        raise ArgumentError(f"needs a min and a max for each of {count} arrays, got {len(data)}")
    parts, lows, highs = data[:count], data[count::2], data[count + 1 :: 2]
    each = list(map(_range_of, parts, lows, highs))
    low, high = (
        functools.reduce(pick, side, filled((1,), 0, FLOAT32, data[0]._device))
        for pick, side in zip((maths.minimum, maths.maximum), zip(*each, strict=True), strict=True)
    )
    dtype = INT8 if any(part._dtype == INT8 for part in parts) else UINT8
    gain = inverse(unit((low, high), dtype))
    rescaled = [
        rounded(part, maths.multiply(unit(bounds, part._dtype), gain), dtype)
        for part, bounds in zip(parts, each, strict=True)
    ]
    return [arrange.concat(*rescaled, dim=dim), low, high]


def _combined(
    combine: Callable[[Array, Array], Array], inputs: Sequence[Array]
) -> tuple[Array, Range]:
    """Give a sum or a product as numbers, and the range that it cannot leave."""
    lhs, rhs, lhs_min, lhs_max, rhs_min, rhs_max = inputs
    if lhs.shape != rhs.shape:
        raise ArgumentError(f"lhs and rhs must have one shape, got {lhs.shape} and {rhs.shape}")
    left, right = _range_of(lhs, lhs_min, lhs_max, "lhs"), _range_of(rhs, rhs_min, rhs_max, "rhs")
    numbers = combine(_numbers(lhs, *left), _numbers(rhs, *right))
    return numbers, ranges.symmetric(combine(reach(left), reach(right)))


def _in_range(numbers: Array, bounds: Range, dtype: DType) -> list[Array]:
    return [ranges.encoded(numbers, bounds, dtype), *bounds]


@operator("_contrib_quantized_elemwise_add")
def quantized_elemwise_add(
    lhs: Array,
    rhs: Array,
    lhs_min: Array,
    lhs_max: Array,
    rhs_min: Array,
    rhs_max: Array,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """Add two arrays, to 8 bits in a calibrated range and otherwise to int32."""
    numbers, widest = _combined(maths.add, (lhs, rhs, lhs_min, lhs_max, rhs_min, rhs_max))
    bounds = ranges.calibrated_range(min_calib_range, max_calib_range, lhs)
    narrow = UINT8 if lhs._dtype == rhs._dtype == UINT8 else INT8
    return _in_range(numbers, bounds or widest, narrow if bounds else INT32)


@operator("_contrib_quantized_elemwise_mul")
def quantized_elemwise_mul(
    lhs: Array,
    rhs: Array,
    lhs_min: Array,
    lhs_max: Array,
    rhs_min: Array,
    rhs_max: Array,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> Array | list[Array]:
    """Multiply two arrays, to float32, to int8 in a calibrated range, or exactly to int32."""
    numbers, widest = _combined(maths.multiply, (lhs, rhs, lhs_min, lhs_max, rhs_min, rhs_max))
    if parse_bool("enable_float_output", enable_float_output):
        return numbers
    if bounds := ranges.calibrated_range(min_calib_range, max_calib_range, lhs):
        return _in_range(numbers, bounds, INT8)
    stretch = LEVELS[INT32] / (LEVELS[lhs._dtype] * LEVELS[rhs._dtype])
    products = maths.multiply(as_dtype(lhs, INT32), as_dtype(rhs, INT32))
    return [products, *(maths.multiply(bound, stretch) for bound in widest)]


@operator("_contrib_quantized_batch_norm")
def quantized_batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    min_data: Array,
    max_data: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """Normalise by the moving statistics, to int8 in the calibrated range."""
    bounds = ranges.calibrated_range(min_calib_range, max_calib_range, data)
    if bounds is None:
        raise ArgumentError("min_calib_range and max_calib_range are required")
    if parse_bool("output_mean_var", output_mean_var):
        raise UnsupportedError("output_mean_var=True is not supported")
    for name, x in {"gamma": gamma, "beta": beta, "mean": moving_mean, "var": moving_var}.items():
        require_float(name, x._dtype)
    gamma, beta, mean, var = (as_dtype(x, FLOAT32) for x in (gamma, beta, moving_mean, moving_var))
    with scope(recording=False, training=False):
        x = _numbers(data, min_data, max_data)
        normal: Any = batch_norm(
            x, gamma, beta, mean, var, eps, momentum, fix_gamma, True, axis=axis
        )
    return _in_range(normal, bounds, INT8)
