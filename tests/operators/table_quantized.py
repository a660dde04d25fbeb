"""Rows for the 8-bit operators. tests/quantized compares them with MXNet, to within a rounding."""

import numpy as np
from definitions import convolution, pooling
from rows import Call, Row, any_shape, between, never, normal, ones, pick

f32 = np.float32
LEVELS = {"int8": 127.5, "uint8": 255.5, "int32": 2**31 - 0.5}
RANGE = [-1.0], [2.0]


def codes(rng, shape=None, dtype=None):
    limits = np.iinfo(dtype or pick(rng, np.int8, np.uint8))
    shape = any_shape(rng) if shape is None else shape
    return rng.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)


def bounds(rng, count=1):
    return [[sign * between(rng, 8, 40) / 8] for _ in range(count) for sign in (-1, 1)]


def rounded(values, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(values), limits.min, limits.max).astype(dtype)


def reach(low, high):
    return f32(max(np.abs(low).max(), np.abs(high).max()))


def unit(low, high, x, whole=0):
    return reach(low, high) / f32(LEVELS[x.dtype.name] - whole / 2)


def ranged(values, low, high):
    return [values, np.full(1, low, f32), np.full(1, high, f32)]


def encoded(x, low, high, dtype, whole=0):
    gain = f32(LEVELS[dtype] - whole / 2) / reach(low, high)
    return rounded(x.astype(f32).astype(float if dtype == "int32" else f32) * gain, dtype)


def quantize(x, low, high, out_type, whole=1):
    ends = (low, high) if out_type == "uint8" else (-reach(low, high), reach(low, high))
    return ranged(encoded(x, low, high, out_type, whole), *ends)


def dequantize(x, low, high):
    return x.astype(f32) * unit(low, high, x)


def requantize(x, low, high):
    numbers = dequantize(x, low, high)
    return quantize(numbers, numbers.min(), numbers.max(), "int8")


def weighted(product, axes):
    def definition(x, w, bias, *ends, **attributes):
        step = unit(*ends[2:4], w, 1)
        factor = unit(*ends[4:], bias, 1) * (f32(1) / (unit(*ends[:2], x) * step))
        sums = product(x.astype(float), w.astype(float), **attributes)
        sums += np.rint(bias * float(factor)).reshape(-1, *[1] * axes)
        top = unit(*ends[:2], x, 1) * step * f32(LEVELS["int32"])
        return ranged(sums.astype(np.int32), -top, top)

    return definition


def sample_conv(rng, images=(2, 4, 5, 6), filters=4):
    groups = pick(rng, 1, 2, 4)
    weight = codes(rng, (filters, images[1] // groups, 3, 3), np.int8)
    inputs = codes(rng, images), weight, codes(rng, filters, np.int8), *bounds(rng, 3)
    window = {"kernel": (3, 3), "pad": (1, 0), "stride": between(rng, 1, 2, 2)}
    return Call(*inputs, **window, num_filter=filters, num_group=groups)


def sample_dense(rng, rows=3, inputs=7, units=5):
    weights = codes(rng, (units, inputs), np.int8), codes(rng, units, np.int8)
    return Call(codes(rng, (rows, inputs)), *weights, *bounds(rng, 3), num_hidden=units)


def sample_pair(rng):
    x = codes(rng)
    return Call(x, codes(rng, x.shape, x.dtype), *bounds(rng, 2))


def keeping_range(function):
    return lambda x, low, high, **attributes: ranged(function(x, **attributes), low, high)


def add(x, y, *ends):
    top = reach(*ends[:2]) + reach(*ends[2:])
    total = dequantize(x, *ends[:2]) + dequantize(y, *ends[2:])
    return ranged(encoded(total, top, top, "int32"), -top, top)


def multiply(x, y, *ends):
    stretch = f32(LEVELS["int32"] / LEVELS[x.dtype.name] ** 2)
    top = reach(*ends[:2]) * reach(*ends[2:]) * stretch
    return ranged(x.astype(np.int32) * y, -top, top)


def concat(x, y, *ends, dim, num_args):
    low, high = min(ends[::2]), max(ends[1::2])
    gain = f32(1) / unit(low, high, x)
    parts = [part * (unit(*ends[i : i + 2], part) * gain) for i, part in ((0, x), (2, y))]
    return ranged(rounded(np.concatenate(parts, dim), x.dtype), low, high)


def sample_norm(rng):
    x = codes(rng, any_shape(rng, 2))
    weights = [rng.integers(4, 16, x.shape[1]) / 8 for _ in range(4)]
    return Call(x, *weights, *bounds(rng), min_calib_range=-5, max_calib_range=7)


def batch_norm(x, gamma, beta, mean, variance, low, high, **calibrated):
    shifted = (dequantize(x, low, high).swapaxes(1, -1) - mean) / np.sqrt(variance + 1e-3) + beta
    return ranged(encoded(shifted.swapaxes(1, -1), -5, 7, "int8"), -5, 7)


def sample_layer(rng, data, weight, result, **attributes):
    """Scales are powers of two, so that no step but the last rounds."""
    scales = f32(2) ** -rng.integers(7, 9, weight[0]).astype(f32)
    inputs = codes(rng, data, np.uint8), codes(rng, weight, np.int8), scales
    return Call(
        *inputs,
        rng.integers(-9, 9, weight[0]).astype(f32),
        codes(rng, result, np.uint8),
        data_coding=(0.5, 100),
        residual_coding=(0.25, 7),
        out_coding=pick(rng, None, (2, 30)),
        bounds=pick(rng, None, (0, 200)),
        **attributes,
    )


def layer(product):
    def definition(x, w, scales, bias, residual, out_coding, bounds, **attributes):
        del attributes["data_coding"], attributes["residual_coding"]
        result = product((x - 100.0) / 2, w.astype(float), **attributes) * scales + bias
        result = np.clip(result + (residual - 7.0) / 4, *(bounds or (-np.inf, np.inf)))
        return rounded(result / 2 + 30, np.uint8) if out_coding else result.astype(f32)

    return definition


def dense(x, w, num_hidden):
    return x @ w.T


def prepared(x, largest):
    return np.maximum(encoded(x, largest, largest, "int8", 1), -127)


def on_codes(min_rank=1, **attributes):
    return lambda rng: Call(codes(rng, any_shape(rng, min_rank)), *bounds(rng), **attributes)


def row(name, sample, definition, *errors, **options):
    name = name if "." in name else f"nd.contrib.{name}"
    fixed = {"chooses_dtype": True, "differentiable": False, "constants": tuple(range(9))}
    return Row(name, sample, definition, errors, draws=3, mxnet=never, **fixed, **options)


_BYTES = ones(1, 1, 2, 2, dtype=np.int8)
_WINDOW = {"kernel": (2, 2), "pad": (1, 1)}
ROWS = [
    row(
        "quantize",
        lambda rng: Call(normal(rng), *bounds(rng), out_type=pick(rng, "int8", "uint8")),
        quantize,
        (Call(ones(2), ones(2), ones(1)), "min_range must hold one number"),
        npx="contrib_quantize",
    ),
    row(
        "quantize_v2",
        lambda rng: Call(normal(rng), out_type=pick(rng, "int8", "uint8")),
        lambda x, out_type: quantize(x, x.min(), x.max(), out_type, whole=0),
        (Call(ones(2), out_type="int4"), "out_type"),
        (Call(ones(2), min_calib_range=2, max_calib_range=1), "must not be above"),
        npx="contrib_quantize_v2",
    ),
    row("dequantize", on_codes(), dequantize, (Call(ones(2), *RANGE), "data must be int8")),
    row(
        "requantize",
        lambda rng: Call(codes(rng, dtype=np.int32), *bounds(rng)),
        requantize,
        npx="requantize",
    ),
    row(
        "calibrate_entropy",
        lambda rng: Call(rng.integers(1, 99, 21), np.arange(22) - 10.5, num_quantized_bins=7),
        None,
        (Call(ones(4), ones(5), num_quantized_bins=3), "odd number"),
        large=lambda rng: Call(rng.integers(1, 99, 1001), np.arange(1002) - 500.5),
    ),
    row(
        "quantized_conv",
        sample_conv,
        weighted(convolution, 2),
        (Call(_BYTES, _BYTES, *RANGE, *RANGE, kernel=2, num_filter=1), "needs a bias"),
        (Call(_BYTES, _BYTES, *RANGE * 2, kernel=1, num_filter=1, no_bias=True), "must have shape"),
        npx="quantized_conv",
        large=lambda rng: sample_conv(rng, (8, 64, 40, 40), 64),
    ),
    row(
        "quantized_fully_connected",
        sample_dense,
        weighted(dense, 0),
        npx="quantized_fully_connected",
        large=lambda rng: sample_dense(rng, 64, 1024, 1024),
    ),
    row(
        "quantized_pooling",
        on_codes(4, pool_type="avg", **_WINDOW),
        keeping_range(lambda x, **options: rounded(pooling(x.astype(float), **options), x.dtype)),
        npx="quantized_pooling",
    ),
    row(
        "quantized_act",
        on_codes(act_type="relu"),
        keeping_range(lambda x, act_type: np.maximum(x, 0)),
        (Call(_BYTES, *RANGE, act_type="tanh"), "act_type"),
    ),
    row("quantized_flatten", on_codes(), keeping_range(lambda x: x.reshape(len(x), -1))),
    row("npx.quantized_transpose", on_codes(), keeping_range(np.transpose)),
    row(
        "npx.quantized_reshape",
        on_codes(newshape=(-1,)),
        keeping_range(lambda x, newshape: x.ravel()),
    ),
    row(
        "quantized_embedding",
        lambda rng: Call(
            rng.integers(0, 5, any_shape(rng)).astype(np.int32),
            codes(rng, (5, 3), np.int8),
            *bounds(rng),
            input_dim=5,
            output_dim=3,
        ),
        lambda x, w, low, high, **sizes: ranged(w[x], low, high),
    ),
    row("quantized_concat", lambda rng: Call(*sample_pair(rng).inputs, dim=0, num_args=2), concat),
    row("quantized_elemwise_add", sample_pair, add),
    row("quantized_elemwise_mul", sample_pair, multiply),
    row("quantized_batch_norm", sample_norm, batch_norm),
    row(
        "int8_conv",
        lambda rng: sample_layer(
            rng, (2, 3, 4, 5), (3, 2, 2, 5), (2, 4, 5, 3), num_filter=3, **_WINDOW
        ),
        layer(lambda x, w, **window: convolution(x, w, layout="NHWC", **window)),
    ),
    row(
        "int8_dense",
        lambda rng: sample_layer(rng, (2, 9), (3, 9), (2, 3), num_hidden=3),
        layer(dense),
    ),
    row(
        "int8_max_pool",
        lambda rng: Call(codes(rng, any_shape(rng, 4), np.uint8), **_WINDOW),
        lambda x, **window: pooling(x.astype(float), layout="NHWC", **window).astype(np.uint8),
    ),
    row(
        "int8_encode",
        lambda rng: Call(normal(rng), coding=(2**-6, 90)),
        lambda x, coding: rounded(x * 64 + 90, np.uint8),
        (Call(ones(2), coding=(0, 1)), "positive scale"),
    ),
    row(
        "int8_decode",
        lambda rng: Call(codes(rng, dtype=np.uint8), coding=(0.5, 90)),
        lambda x, coding: (x.astype(f32) - 90) / 2,
    ),
    row(
        "npx.intgemm_maxabsolute",
        lambda rng: Call(normal(rng)),
        lambda x: np.full(1, np.abs(x).max(), f32),
    ),
    row("npx.intgemm_prepare_data", lambda rng: Call(normal(rng), [2.0]), prepared),
    row("npx.intgemm_prepare_weight", lambda rng: Call(normal(rng), [2.0]), prepared),
    row(
        "npx.intgemm_take_weight",
        lambda rng: Call(codes(rng, (9, 4), np.int8), rng.integers(0, 9, 8, np.int32)),
        lambda w, rows: w[rows],
    ),
    row(
        "npx.intgemm_fully_connected",
        lambda rng: Call(
            *(codes(rng, (rows, 64), np.int8) for rows in (3, 8)), [0.5], num_hidden=8, no_bias=True
        ),
        lambda x, w, scaling, **_: (x @ w.T.astype(float) * scaling).astype(f32),
    ),
]
