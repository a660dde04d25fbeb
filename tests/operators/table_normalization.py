"""Rows for normalisations and softmax."""

import definitions
import numpy as np
from rows import Call, Row, any_axis, between, never, normal, ones, pick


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
