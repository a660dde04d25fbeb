"""Rows for the sliding-window operators, over random geometry."""

import definitions
import numpy as np
from rows import Call, Row, between, normal, ones, pick

_LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def _draw_window(rng, lowest_pad=-1, dilated=True):
    """Give window attributes, and an image size in which the window fits."""
    rank = pick(rng, 1, 2, 2, 3)
    window = {
        "kernel": between(rng, 1, 6 - rank, rank),
        "stride": pick(rng, (1,) * rank, between(rng, 1, 3, rank)),
        "pad": between(rng, pick(rng, 0, 0, lowest_pad), 2, rank),
    }
    if dilated:
        window["dilate"] = pick(rng, (1,) * rank, between(rng, 1, 3, rank))
    spans = np.array(window.get("dilate", 1)) * (np.array(window["kernel"]) - 1) + 1
    smallest = np.maximum(spans - 2 * np.array(window["pad"]), 1)
    return window, tuple(map(int, smallest + between(rng, 0, 18 // rank, rank)))


def _in_layout(rng, rank, *arrays):
    layout = pick(rng, None, *_LAYOUTS[rank])
    last = layout == _LAYOUTS[rank][1]
    return layout, [np.moveaxis(x, 1, -1) if last else x for x in arrays]


def _filtering(rng, window, size, transposed):
    groups = pick(rng, 1, 1, 2, 3)
    channels, filters = (groups * pick(rng, 1, 2, 3, 9) for _ in range(2))
    lead = (channels, filters // groups) if transposed else (filters, channels // groups)
    data = normal(rng, (between(rng, 1, 3), channels, *size))
    layout, inputs = _in_layout(rng, len(size), data, normal(rng, lead + window["kernel"]))
    no_bias = pick(rng, True, False)
    inputs += [] if no_bias else [normal(rng, filters)]
    return Call(
        *inputs, **window, num_filter=filters, num_group=groups, no_bias=no_bias, layout=layout
    )


def _convolution(rng):
    return _filtering(rng, *_draw_window(rng), transposed=False)


def _deconvolution(rng):
    window, size = _draw_window(rng, lowest_pad=0)
    size = between(rng, 1, 12 // len(size), len(size))
    kernel, stride, dilate = (np.array(window[name]) for name in ("kernel", "stride", "dilate"))
    whole = stride * (np.array(size) - 1) + dilate * (kernel - 1) + 1
    window["pad"] = tuple(map(int, np.minimum(window["pad"], (whole - 1) // 2)))
    window["adj"] = tuple(between(rng, 0, s - 1) for s in stride)
    if rng.random() < 0.3:
        bounds = zip(np.maximum(whole - 4, 1), whole + stride - 1, strict=True)
        window["target_shape"] = tuple(between(rng, low, high) for low, high in bounds)
    return _filtering(rng, window, size, transposed=True)


def _large_filtering(rng):
    inputs = normal(rng, min_rank=4), normal(rng, (16, 16, 3, 3))
    return Call(*inputs, kernel=(3, 3), pad=(1, 1), num_filter=16, no_bias=True)


def _pooling(rng):
    convention = pick(rng, "valid", "valid", "full", "full", "same")
    window, size = _draw_window(rng, dilated=False)
    if convention == "same":
        window["pad"] = (0,) * len(size)
        size = tuple(map(max, size, window["kernel"]))
    options = {
        "pool_type": pick(rng, "max", "avg", "sum", "lp"),
        "pooling_convention": convention,
        "global_pool": rng.random() < 0.15,
        "count_include_pad": pick(rng, None, True, False),
    }
    data = normal(rng, (between(rng, 1, 2), pick(rng, 1, 3, 17), *size))
    if options["pool_type"] == "lp":
        options["p_value"] = between(rng, 1, 4)
        data = (np.abs(data) + 0.5) * pick(rng, 1, -1)  # roots are not smooth near zero
    layout, inputs = _in_layout(rng, len(size), data)
    return Call(*inputs, **window, **options, layout=layout)


def _im2col(rng):
    window, size = _draw_window(rng)
    return Call(normal(rng, (between(rng, 1, 2), between(rng, 1, 3), *size)), **window)


def _col2im(rng):
    call = _im2col(rng)
    (image,) = call.inputs
    shape = definitions.im2col(image, **call.attributes).shape
    return Call(normal(rng, shape), output_size=image.shape[2:], **call.attributes)


def _by_parts(linear):
    """Extend a definition that is linear in its first input to complex values of it."""

    def extended(x, *others, **options):
        if np.isrealobj(x):
            return linear(x, *others, **options)
        return linear(x.real, *others, **options) + 1j * linear(x.imag, *others, **options)

    return extended


def _deconvolve(x, w, bias=None, **options):
    if np.isrealobj(w):
        return definitions.deconvolution(x, w, bias, **options)
    by_weight = _by_parts(lambda part: _by_parts(definitions.deconvolution)(x, part, **options))
    trailing = 0 if (options["layout"] or "").endswith("C") else x.ndim - 2
    return by_weight(w) + (0 if bias is None else bias.reshape(-1, *[1] * trailing))


def _channels_first(call):
    return not (call.attributes["layout"] or "").endswith("C")


def _mxnet_deconvolves(call):
    # Its own kernels stop at 2-D, and when dilated they disagree with its oneDNN ones.
    native = len(call.attributes["kernel"]) < 3 and max(call.attributes["dilate"]) == 1
    return native and _channels_first(call) and "target_shape" not in call.attributes


def _mxnet_pools(call):
    options = call.attributes
    starts_inside = all(  # it refuses, or misreads, a window that holds no input
        p < k and s <= k - max(p, 0) + 1
        for k, s, p in zip(options["kernel"], options["stride"], options["pad"], strict=True)
    )
    return (
        _channels_first(call)
        and options["pooling_convention"] != "same"
        and options.get("p_value", 1) <= 3
        and starts_inside
    )


def _is_2d(call):
    return len(call.attributes["kernel"]) == 2


def _bad_filtering(*inputs, **changes):
    inputs = inputs or (ones(1, 4, 5, 5), ones(4, 4, 3, 3))
    return Call(*inputs, **{"kernel": (3, 3), "num_filter": 4, **changes})


_FILTERING_ERRORS = (
    (
        _bad_filtering(ones(1, 2, 5, 5), ones(4, 4, 3, 3)),
        r"weight must have shape .*\(4, 4, 3, 3\)",
    ),
    (_bad_filtering(num_filter=8), "weight must have shape"),
    (_bad_filtering(kernel=(2, 2)), "weight must have shape"),
    (_bad_filtering(stride=(1, 0)), r"stride must be at least 1, got \(1, 0\)"),
    (_bad_filtering(dilate=0), "dilate must be at least 1"),
    (_bad_filtering(stride=(1.5, 1)), "stride must be an integer"),
    (_bad_filtering(stride=(1, 1, 1)), "stride must have 2 values"),
    (_bad_filtering(kernel=()), "kernel is required"),
    (_bad_filtering(pad=2**63), "pad .* overflows"),
    (_bad_filtering(num_filter=0), "num_filter must be at least 1"),
    (_bad_filtering(num_group=3), "num_group 3 must divide"),
    (_bad_filtering(num_group=0), "num_group must be at least 1"),
    (_bad_filtering(layout="NCW"), "layout"),
    (_bad_filtering(no_bias=False), "no_bias is False, but there is no bias"),
    (_bad_filtering(strides=2), "strides"),
    (_bad_filtering(ones(4, 5), ones(4, 4, 3, 3)), "3, 4 or 5 dimensions"),
    (_bad_filtering(ones(1, 4, 0, 5), ones(4, 4, 3, 3)), "empty spatial axis"),
    (_bad_filtering(ones(1, 4, 5, 5), ones(4, 4, 3, 3), ones(3)), r"bias must have shape \(4,\)"),
    (_bad_filtering(ones(1, 4, 5, 5), ones(4, 4, 3, 3), ones(4), no_bias=True), "there is a bias"),
    (_bad_filtering(ones(1, 4, 5, 5, dtype="f4"), ones(4, 4, 3, 3)), "weight is float64"),
    (_bad_filtering(ones(1, 4, 5, 5, dtype="i4"), ones(4, 4, 3, 3, dtype="i4")), "got int32"),
    (_bad_filtering(ones(1, 4, 5, 5)), "weight is required"),
)
_IMAGE = ones(1, 2, 5, 5)
_ON_KERNELS = {"on_kernels": True, "batched": True}

ROWS = [
    Row(
        "nd.Convolution",
        _convolution,
        definitions.convolution,
        (
            *_FILTERING_ERRORS,
            (_bad_filtering(dilate=3), r"kernel \(3, 3\), which spans \(7, 7\), is larger"),
            (_bad_filtering(pad=-2), "larger than the input"),
            (_bad_filtering(pad=2**40), "overflows 64 bits"),
        ),
        draws=60,
        npx="convolution",
        mxnet=_channels_first,
        large=_large_filtering,
        **_ON_KERNELS,
    ),
    Row(
        "nd.Deconvolution",
        _deconvolution,
        _deconvolve,
        (
            *_FILTERING_ERRORS,
            (_bad_filtering(stride=2, adj=2), r"adj \(2, 2\) must be less than stride"),
            (_bad_filtering(adj=-1), "adj must be at least 0"),
            (_bad_filtering(pad=-1), "pad must be at least 0"),
            (_bad_filtering(pad=4), "crops away the whole output"),
            (_bad_filtering(target_shape=(8, 7)), r"between 1 and \(7, 7\), got \(8, 7\)"),
            (_bad_filtering(target_shape=(0, 7)), "target_shape"),
            (_bad_filtering(stride=2**59), "overflows 64 bits"),
        ),
        draws=60,
        npx="deconvolution",
        mxnet=_mxnet_deconvolves,
        large=_large_filtering,
        **_ON_KERNELS,
    ),
    Row(
        "nd.Pooling",
        _pooling,
        _by_parts(definitions.pooling),
        (
            (Call(_IMAGE), "kernel is required"),
            (Call(_IMAGE, kernel=6), r"kernel \(6, 6\) is larger than the input \(5, 5\)"),
            (Call(_IMAGE, kernel=2, stride=0), "stride must be at least 1"),
            (Call(_IMAGE, kernel=2, pool_type="mean"), "pool_type must be one of .* got 'mean'"),
            (Call(_IMAGE, kernel=2, pool_type="lp"), "p_value is required"),
            (Call(_IMAGE, kernel=2, pool_type="lp", p_value=0), "p_value must be at least 1"),
            (Call(_IMAGE, kernel=2, pooling_convention="ceil"), "pooling_convention"),
            (Call(_IMAGE, kernel=2, pad=1, pooling_convention="same"), "pad must be 0"),
            (Call(_IMAGE, kernel=2, dilate=2), "dilate"),
            (Call(_IMAGE.astype("u1"), kernel=2), "got uint8"),
            (Call(_IMAGE * 1j, kernel=2), "data of max pooling must be real"),
            (Call(_IMAGE * 1j, kernel=2, pool_type="lp", p_value=1), "lp pooling must be real"),
        ),
        draws=100,
        npx="pooling",
        mxnet=_mxnet_pools,
        large=lambda rng: Call(normal(rng, min_rank=4), kernel=(3, 3), stride=(2, 2)),
        **_ON_KERNELS,
    ),
    Row(
        "nd.im2col",
        _im2col,
        definitions.im2col,
        ((Call(_IMAGE, kernel=6), "larger than the input"), (Call(_IMAGE), "kernel")),
        draws=25,
        npx="im2col",
        large=lambda rng: Call(normal(rng, (8, 16, 32, 32)), kernel=(3, 3)),
        mxnet=_is_2d,
        **_ON_KERNELS,
    ),
    Row(
        "nd.col2im",
        _col2im,
        _by_parts(definitions.col2im),
        (
            (Call(ones(1, 8, 15), output_size=(5, 5), kernel=2), "15 columns"),
            (Call(ones(1, 7, 16), output_size=(5, 5), kernel=2), "7 rows"),
            (Call(_IMAGE, output_size=(5, 5), kernel=2), "3 dimensions"),
        ),
        draws=25,
        npx="col2im",
        large=lambda rng: Call(normal(rng, (8, 144, 900)), output_size=(32, 32), kernel=(3, 3)),
        mxnet=_is_2d,
        **_ON_KERNELS,
    ),
]
