"""Rows for the other layers of a network."""

import definitions
import numpy as np
from rows import Call, Row, normal, ones, pick


def _fully_connected(rng):
    data, flatten, no_bias = normal(rng, min_rank=2), pick(rng, True, False), pick(rng, True, False)
    outputs, inputs = pick(rng, 1, 5, 37), data[0].size if flatten else data.shape[-1]
    parameters = [normal(rng, (outputs, inputs)), normal(rng, outputs)][: 2 - no_bias]
    return Call(data, *parameters, num_hidden=outputs, flatten=flatten, no_bias=no_bias)


def _leaky_relu(rng):
    data, kind = (
        normal(rng, min_rank=2),
        pick(rng, "leaky", "prelu", "rrelu", "elu", "selu", "gelu"),
    )
    gamma = [normal(rng, pick(rng, 1, data.shape[1]))] if kind == "prelu" else []
    return Call(data, *gamma, act_type=kind, slope=0.375)


def _dropout(rng):
    data = normal(rng, min_rank=2)
    return Call(data, p=0.25, axes=pick(rng, (), (1,)))


def _embedding(rng):
    return Call(rng.integers(0, 7, (3, 4)), normal(rng, (5, 3)), input_dim=5, output_dim=3)


def _large_embedding(rng):
    indices, table = rng.integers(0, 4096, (64, 128)), normal(rng, (4096, 128))
    return Call(indices, table, input_dim=4096, output_dim=128)


def _activation(name, **options):
    return Row(
        f"nd.{name}", lambda rng: Call(normal(rng)), definitions.ACTIVATIONS[name], **options
    )


_ON_KERNELS = {"on_kernels": True, "batched": True, "draws": 24}

ROWS = [
    Row(
        "nd.FullyConnected",
        _fully_connected,
        definitions.fully_connected,
        (
            (Call(ones(2, 3), ones(4, 5), num_hidden=4), r"weight must have shape \(4, 3\)"),
            (Call(ones(2, 3), ones(4, 3)), "num_hidden is required"),
            (Call(ones(2, 3), ones(4, 3), ones(4), num_hidden=4, no_bias=True), "there is a bias"),
        ),
        npx="fully_connected",
        **_ON_KERNELS,
    ),
    Row(
        "nd.Activation",
        lambda rng: Call(normal(rng), act_type=pick(rng, *definitions.ACTIVATIONS)),
        lambda data, act_type: definitions.ACTIVATIONS[act_type](data),
        ((Call(ones(2), act_type="swish"), "got 'swish'"), (Call(ones(2)), "act_type")),
        npx="activation",
        mxnet=lambda call: call.attributes["act_type"] not in ("log_sigmoid", "mish"),
        **_ON_KERNELS,
    ),
    _activation("relu", npx="relu"),
    _activation("sigmoid", npx="sigmoid"),
    _activation("softsign"),
    Row(
        "nd.LeakyReLU",
        _leaky_relu,
        definitions.leaky_relu,
        (
            (Call(ones(2, 3), act_type="prelu"), "gamma"),
            (Call(ones(2, 3), ones(2), act_type="prelu"), "does not fit"),
        ),
        npx="leaky_relu",
        draws=30,
        batched=True,
        # MXNet's rrelu has a second output, and its gradient of selu is wrong.
        mxnet=lambda call: call.attributes["act_type"] not in ("rrelu", "selu"),
    ),
    Row(
        "nd.Dropout",
        _dropout,
        None,
        ((Call(ones(2), p=1.5), "p must be between 0 and 1"), (Call(ones(2), mode="on"), "mode")),
        npx="dropout",
        batched=True,
        training=True,
    ),
    Row(
        "nd.Embedding",
        _embedding,
        lambda data, weight, **sizes: weight[np.minimum(data, 4)],
        (
            (Call(ones(2), ones(5, 3), input_dim=4, output_dim=3), "weight must have shape"),
            (Call(ones(2), ones(5, 3), input_dim=5, output_dim=3, sparse_grad=True), "supported"),
        ),
        npx="embedding",
        large=_large_embedding,
    ),
]
