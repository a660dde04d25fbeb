"""The network operators as MXNet documents them, sharing no code with the product."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _per_axis(value, rank, default):
    return np.broadcast_to(default if np.size(value) == 0 else value, rank)


def _is_last(layout):
    return layout is not None and layout.endswith("C")


def _first(values, layout):
    return np.moveaxis(values, -1, 1) if _is_last(layout) else values


def _finish(result, bias, layout):
    result = np.moveaxis(result, 1, -1) + (0 if bias is None else bias)
    return result if _is_last(layout) else np.moveaxis(result, -1, 1)


def _windows(x, kernel, stride, dilate, pad):
    """Give (batch, channels, *grid, *kernel)."""
    rank = x.ndim - 2
    stride, dilate = _per_axis(stride, rank, 1), _per_axis(dilate, rank, 1)
    pad = _per_axis(pad, rank, 0)
    x = np.pad(x, [(0, 0), (0, 0), *((max(p, 0),) * 2 for p in pad)])
    x = x[(..., *(slice(-p, p) if p < 0 else slice(None) for p in pad))]
    spans = dilate * (_per_axis(kernel, rank, None) - 1) + 1
    windows = sliding_window_view(x, spans, axis=tuple(range(2, x.ndim)))
    return windows[(..., *(slice(None, None, step) for step in (*stride, *dilate)))]


def im2col(x, kernel, stride=(), dilate=(), pad=()):
    windows = _windows(x, kernel, stride, dilate, pad)
    count = math.prod(windows.shape[2 : x.ndim])
    columns = windows.reshape(*x.shape[:2], count, -1).swapaxes(2, 3)
    return columns.reshape(len(x), -1, count)


def col2im(columns, output_size, kernel, **window):
    shape = (len(columns), columns.shape[1] // math.prod(kernel), *output_size)
    sources = im2col(np.arange(1, math.prod(shape) + 1).reshape(shape), kernel, **window)
    return np.bincount(sources.ravel(), columns.ravel(), math.prod(shape) + 1)[1:].reshape(shape)


def convolution(
    x, w, bias=None, *, kernel, num_filter, stride=(), dilate=(), pad=(), num_group=1, **rest
):
    x, w = _first(x, rest.get("layout")), _first(w, rest.get("layout"))
    grid = _windows(x, kernel, stride, dilate, pad).shape[2 : x.ndim]
    columns = im2col(x, kernel, stride, dilate, pad).reshape(len(x), num_group, -1, math.prod(grid))
    result = w.reshape(num_group, num_filter // num_group, -1) @ columns
    return _finish(result.reshape(len(x), num_filter, *grid), bias, rest.get("layout"))


def deconvolution(x, w, bias=None, *, num_filter, num_group=1, layout=None, **window):
    x, w, rank = _first(x, layout), _first(w, layout), x.ndim - 2
    stride, dilate, pad, adj = (
        _per_axis(window.get(name, ()), rank, default)
        for name, default in (("stride", 1), ("dilate", 1), ("pad", 0), ("adj", 0))
    )
    reach = stride * (np.array(x.shape[2:]) - 1) + 1
    whole = reach + dilate * (np.array(w.shape[2:]) - 1)
    size = whole - 2 * pad + adj
    if np.any(window.get("target_shape", 0)):
        size = np.array(window["target_shape"])
        pad = np.maximum(np.ceil((whole - size) / 2), 0).astype(int)
    result = np.zeros((len(x), num_filter, *(whole + stride)))
    grouped = x.reshape(len(x), num_group, -1, *x.shape[2:])
    for tap in np.ndindex(w.shape[2:]):
        weights = w[(..., *tap)].reshape(num_group, -1, num_filter // num_group)
        share = np.einsum("ngc...,gcf->ngf...", grouped, weights)
        places = map(slice, tap * dilate, tap * dilate + reach, stride)
        result[(..., *places)] += share.reshape(len(x), num_filter, *x.shape[2:])
    return _finish(result[(..., *map(slice, pad, pad + size))], bias, layout)


def pooling(x, kernel=(), pool_type="max", stride=(), pad=(), layout=None, **options):
    x = _first(x, layout)
    size, rank = np.array(x.shape[2:]), x.ndim - 2
    if options.get("global_pool"):
        kernel, stride, pad, options["pooling_convention"] = size, (), (), "valid"
    kernel, stride = _per_axis(kernel, rank, None), _per_axis(stride, rank, 1)
    pad = _per_axis(pad, rank, 0)
    grid = {
        "valid": np.floor((size + 2 * pad - kernel) / stride) + 1,
        "full": np.ceil((size + 2 * pad - kernel) / stride) + 1,
        "same": np.ceil(size / stride),
    }[options.get("pooling_convention", "valid")].astype(int)
    result = np.zeros((*x.shape[:2], *grid))
    for place in itertools.product(*map(range, grid)):
        start = place * stride - pad
        stop = np.minimum(start + kernel, size if pool_type == "max" else size + pad)
        inside = x[(..., *map(slice, np.maximum(start, 0), np.maximum(stop, 0)))]
        inside = inside.reshape(*x.shape[:2], -1)
        if pool_type == "max":
            value = inside.max(axis=2, initial=np.finfo(x.dtype).min)
        elif pool_type == "lp":
            total = (inside ** options["p_value"]).sum(axis=2)
            value = np.sign(total) * np.abs(total) ** (1 / options["p_value"])
        else:
            value = inside.sum(axis=2)
        if pool_type == "avg":
            with_pad = options.get("count_include_pad") is not False
            value = value / max(np.prod(stop - start) if with_pad else inside.shape[2], 1)
        result[(..., *place)] = value
    return _finish(result, None, layout)


def fully_connected(x, w, bias=None, *, num_hidden, flatten, no_bias):
    return (x.reshape(len(x), -1) if flatten else x) @ w.T + (0 if no_bias else bias)


def batch_norm(x, gamma, beta, mean, variance, *, eps, axis, fix_gamma, use_global_stats):
    x = np.moveaxis(x, axis, -1)
    if not use_global_stats:
        rows = x.reshape(-1, x.shape[-1])
        mean, variance = rows.mean(axis=0), rows.var(axis=0)
    result = (1 if fix_gamma else gamma) * (x - mean) / np.sqrt(variance + eps) + beta
    return np.moveaxis(result, -1, axis)


def softmax(x, length=None, *, axis=-1, temperature=None, use_length=False):
    weights = np.exp(np.moveaxis(x, axis, -1) / (temperature or 1))
    if use_length:
        weights = weights * (np.arange(x.shape[axis]) < length[..., None])
    return np.moveaxis(weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300), -1, axis)


erf = np.vectorize(math.erf)

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softrelu": lambda x: np.log1p(np.exp(x)),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "log_sigmoid": lambda x: -np.log1p(np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
}


def leaky_relu(x, gamma=None, *, act_type, slope):
    if act_type == "gelu":
        return x * (1 + erf(x / math.sqrt(2))) / 2
    if act_type == "selu":
        return 1.0507009873554805 * leaky_relu(x, act_type="elu", slope=1.6732632423543772)
    if act_type == "prelu":
        slope = gamma.reshape(-1, *[1] * (x.ndim - 2))
    if act_type == "rrelu":
        slope = (0.125 + 0.334) / 2
    return np.where(x > 0, x, slope * (np.expm1(x) if act_type == "elu" else x))
