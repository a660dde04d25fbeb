"""Rows for normalisations and softmax."""

import definitions
import numpy as np
from rows import Call, Row, any_axis, any_shape, between, chosen, never, normal, ones, pick


def _batch_norm(rng):
    data = normal(rng, between(rng, 3, 6, between(rng, 2, 4))) * 2 + 1
    axis = any_axis(rng, data)
    gamma, beta, mean, variance = normal(rng, (4, data.shape[axis]))
    return Call(
        *(data, gamma, beta, mean, variance**2 + 0.5),
        eps=2.0**-7,
        axis=axis,
        fix_gamma=pick(rng, True, False, False),
        use_global_stats=pick(rng, True, False, False),
    )


def _softmax(rng, masked=False):
    data = normal(rng, min_rank=2)
    options = {"axis": any_axis(rng, data), "temperature": pick(rng, None, 0.5, 2.0)}
    if masked and pick(rng, True, False):
        lengths = rng.integers(0, data.shape[options["axis"]] + 1, data.sum(options["axis"]).shape)
        return Call(data, lengths.astype(np.int32), use_length=True, **options)
    return Call(data, **options)


def _cross_entropy(data, label):
    return -np.log(definitions.softmax(data)[np.arange(len(data)), label]).sum(keepdims=True)


def _channels_first(rng):
    data = normal(rng, any_shape(rng, 4)) * 2 + 1
    gamma, beta, mean, variance = normal(rng, (4, data.shape[1]))
    options = chosen(rng, {"fix_gamma": (True, False), "use_global_stats": (False, False, True)})
    return Call(data, gamma, beta, mean, variance**2 + 0.5, eps=0.25, **options)


def _along_channels(*inputs, key=None, **options):
    return definitions.batch_norm(*inputs, axis=1, **options)


def _synchronized(rng):
    call = _channels_first(rng)
    return Call(*call.inputs, **call.attributes, key="layer")


def _standard(data, axis, eps):
    return (data - data.mean(axis, keepdims=True)) / np.sqrt(data.var(axis, keepdims=True) + eps)


def _layer_norm(rng):
    data = normal(rng, min_rank=2)
    if data.size < 1000:  # rows that fill several vectors
        data = normal(rng, (*data.shape[:2], pick(rng, 3, 16, 37, 70)))
    axis = pick(rng, -1, -1, between(rng, 1, data.ndim - 1))
    return Call(data, *normal(rng, (2, data.shape[axis])), axis=axis, eps=0.25)


def _layer_definition(data, gamma, beta, axis, eps):
    return np.moveaxis(_standard(np.moveaxis(data, axis, -1), -1, eps) * gamma + beta, -1, axis)


def _images(rng):
    shape = any_shape(rng, 4)
    return normal(rng, shape if shape[0] > 4 else (shape[0], 6, *pick(rng, (1,), (3, 2), (5, 7))))


def _group_norm(rng, per_channel):
    data, groups = _images(rng), pick(rng, 1, 2, 2)
    parameters = normal(rng, (2, data.shape[1] if per_channel else groups))
    return Call(data, *parameters, num_groups=groups, eps=0.25)


def _instance_norm(rng):
    data = _images(rng)
    return Call(data, *normal(rng, (2, data.shape[1])), eps=0.25)


def _group_definition(data, gamma, beta, eps, num_groups=None):
    def by(count, values):
        return values.reshape(len(data), count, -1)

    standard = _standard(by(num_groups or data.shape[1], data), -1, eps)
    return (by(len(gamma), standard) * gamma[:, None] + beta[:, None]).reshape(data.shape)


def _l2_normalization(data, mode, eps):
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[mode]
    return data / np.sqrt(np.sum(data**2, tuple(axes), keepdims=True) + eps)


def _lrn(data, nsize, beta, alpha):
    channels = np.arange(data.shape[1])
    near = abs(channels[:, None] - channels) <= nsize // 2
    return data / (2 + alpha / nsize * np.einsum("cd,ndhw->nchw", near, data**2)) ** beta


def _masked(rng):
    data = normal(rng, min_rank=3)
    shape = [pick(rng, size, size, 1) for size in data.shape]
    return Call(data, rng.random(shape) < 0.7, axis=any_axis(rng, data), temperature=2.0)


def _masked_softmax(data, mask, axis, temperature):
    weights = np.exp(data / temperature) * mask
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1e-300)


def _unmasked(rng):
    """Finite differences cannot take the -inf of a masked entry."""
    call = _masked(rng)
    return Call(call.inputs[0], np.ones_like(call.inputs[1]), **call.attributes)


_BATCH = {"draws": 3, "training": True, "constants": (3, 4), "mxnet": never}  # float32 only
_STATISTICS = [ones(3)] * 4
_ON_KERNELS = {"on_kernels": True, "batched": True, "draws": 24}

ROWS = [
    Row(
        "nd.BatchNorm",
        _batch_norm,
        definitions.batch_norm,
        (
            (Call(ones(2, 4), *_STATISTICS), r"gamma must have shape \(4,\), got \(3,\)"),
            (Call(ones(2, 3), *_STATISTICS, axis=2), "axis 2 is out of range"),
            (Call(ones(2, 3, dtype="f4"), *_STATISTICS), "gamma must be float32"),
            (Call(ones(2, 3), *_STATISTICS, eps=-1), "eps must not be negative"),
            (Call(ones(2, 3), *_STATISTICS, min_calib_range=0.0), "not supported"),
        ),
        npx="batch_norm",
        on_kernels=True,
        draws=24,
        training=True,
        constants=(3, 4),
        large=_channels_first,
    ),
    Row("nd.BatchNorm_v1", _channels_first, _along_channels, **_BATCH),
    Row(
        "nd.contrib.SyncBatchNorm", _synchronized, _along_channels, npx="sync_batch_norm", **_BATCH
    ),
    Row(
        "nd.contrib.BatchNormWithReLU",
        _channels_first,
        lambda *inputs, **options: np.maximum(_along_channels(*inputs, **options), 0),
        npx="batch_norm_with_relu",
        **_BATCH,
    ),
    Row(
        "nd.LayerNorm",
        _layer_norm,
        _layer_definition,
        (
            (Call(ones(2, 4), ones(3), ones(4)), r"gamma must have shape \(4,\), got \(3,\)"),
            (Call(ones(2, 4), ones(4), ones(4), axis=2), "axis 2 is out of range"),
        ),
        npx="layer_norm",
        on_kernels=True,
        batched=True,
    ),
    Row(
        "nd.GroupNorm",
        lambda rng: _group_norm(rng, per_channel=False),
        _group_definition,
        (
            (Call(ones(2, 4, 3), ones(3), ones(3), num_groups=3), "must divide the 4 channels"),
            (Call(ones(2, 4), ones(1), ones(1)), "at least 3 dimensions"),
        ),
        draws=4,
        batched=True,
    ),
    Row(
        "npx.group_norm",
        lambda rng: _group_norm(rng, per_channel=True),
        _group_definition,
        on_kernels=True,
    ),
    Row(
        "nd.InstanceNorm",
        _instance_norm,
        _group_definition,
        ((Call(ones(2, 4, 3), ones(4), ones(3)), r"beta must have shape \(4,\)"),),
        draws=4,
        npx="instance_norm",
        batched=True,
        mxnet=never,  # float32 only
    ),
    Row(
        "nd.L2Normalization",
        lambda rng: Call(
            normal(rng, min_rank=3), mode=pick(rng, "instance", "channel", "spatial"), eps=0.25
        ),
        _l2_normalization,
        ((Call(ones(2, 3), mode="spatial"), "at least 3 dimensions"),),
        batched=True,
    ),
    Row(
        "nd.LRN",
        lambda rng: Call(
            normal(rng, min_rank=4), alpha=0.5, **chosen(rng, {"nsize": (3, 5), "beta": (0.75, 2)})
        ),
        _lrn,
        (
            (Call(ones(1, 3, 2, 2), nsize=2), "nsize must be odd"),
            (Call(ones(1, 3, 2, 2)), "nsize is required"),
        ),
        draws=4,
        batched=True,
        mxnet=never,  # float32 only
    ),
    Row("nd.softmin", _softmax, lambda data, **options: definitions.softmax(-data, **options)),
    Row(
        "nd.SoftmaxActivation",
        lambda rng: Call(normal(rng, min_rank=3), mode="channel"),
        lambda data, mode: definitions.softmax(data, axis=1),
        ((Call(ones(2, 3), mode="channel"), "at least 3 dimensions"),),
        draws=3,
        mxnet=never,  # float32 only
    ),
    Row(
        "npx.masked_softmax",
        _masked,
        _masked_softmax,
        ((Call(ones(2, 3), ones(3, dtype=bool)), "mask must broadcast"),),
    ),
    Row(
        "npx.masked_log_softmax",
        _unmasked,
        lambda *inputs, **options: np.log(_masked_softmax(*inputs, **options)),
        draws=3,
    ),
    Row(
        "nd.softmax",
        lambda rng: _softmax(rng, masked=True),
        definitions.softmax,
        (
            (Call(ones(2, 3), axis=2), "axis 2 is out of range"),
            (Call(ones(2, 3), temperature=0), "temperature must be positive"),
            (Call(ones(2, 3), use_length=True), "there is no length"),
            (Call(ones(2, 3), ones(3, dtype="i4")), r"length must have shape \(2,\)"),
        ),
        npx="softmax",
        mxnet=lambda call: len(call.inputs) == 1 or call.attributes["axis"] >= -1,
        on_kernels=True,
        draws=24,
    ),
    Row(
        "nd.log_softmax",
        _softmax,
        lambda data, **options: np.log(definitions.softmax(data, **options)),
        npx="log_softmax",
        **_ON_KERNELS,
    ),
    Row(
        "nd.softmax_cross_entropy",
        lambda rng: Call(normal(rng, (4, 5)), rng.integers(0, 5, 4)),
        _cross_entropy,
        ((Call(ones(4, 5), ones(5)), "one label per row"),),
        mxnet=never,  # it needs labels of the data's dtype
    ),
]
