"""Rows for the loss outputs. Real MXNet and `test_losses.py` judge their gradients."""

import numpy as np
from rows import Call, Row, any_shape, between, chosen, never, normal, of, ones, pick


def softmax_output(data, label, multi_output=False, preserve_shape=False, **_):
    axes = 1 if multi_output else -1 if preserve_shape else tuple(range(1, data.ndim))
    return np.exp(data) / np.exp(data).sum(axes, keepdims=True)


def classified(rng, data, axis):
    """Draw a class for each position. Some are -1, which is no class."""
    return rng.integers(-1, data.shape[axis], np.delete(data.shape, axis)).astype(float)


def sample_softmax(rng):
    data, layout = normal(rng, min_rank=2), pick(rng, None, "multi_output", "preserve_shape")
    label = classified(rng, data, 1 if layout == "multi_output" else -1)
    choices = {
        "grad_scale": (1, 0.5),
        "ignore_label": (-1, 0),
        "use_ignore": (False, True),
        "normalization": ("null", "batch", "valid"),
        "smooth_alpha": (0, 0.25) if data.shape[-1] > 1 else (0,),
    }
    attributes = chosen(rng, choices) | ({layout: True} if layout else {})
    return Call(data, pick(rng, label, label, label, rng.random(data.shape)), **attributes)


def large_scores(rng):
    data = normal(rng, (1024, 1000))
    return Call(data, classified(rng, data, 1).clip(0))


def sample_regression(rng):
    shape = any_shape(rng)
    label = normal(rng, pick(rng, shape, (*shape, 1)))
    return Call(normal(rng, shape), label, grad_scale=pick(rng, 1, 2.5))


def sample_svm(rng):
    data = normal(rng, between(rng, 1, 4, 2))
    choices = {"margin": (1, 0.5), "regularization_coefficient": (1, 3), "use_linear": (0, 1)}
    return Call(data, classified(rng, data, 1).clip(0), **chosen(rng, choices))


def same(data, *_, **__):
    return data


def loss(name, sample, definition=same, **options):
    return Row(f"nd.{name}", sample, definition, differentiable=False, **options)


BAD_LABEL = (Call(ones(2, 3), ones(3)), r"label must have shape .* got \(3,\)")
ROWS = [
    loss(
        "SoftmaxOutput",
        sample_softmax,
        softmax_output,
        draws=30,
        large=large_scores,
        errors=(BAD_LABEL, (Call(ones(2, 3), ones(2), normalization="all"), "normalization")),
    ),
    loss("LinearRegressionOutput", sample_regression, errors=(BAD_LABEL,)),
    loss("MAERegressionOutput", sample_regression),
    loss("LogisticRegressionOutput", sample_regression, lambda x, *_, **__: 1 / (1 + np.exp(-x))),
    loss("SVMOutput", sample_svm, large=large_scores, errors=(BAD_LABEL,)),
    loss(
        "MakeLoss",
        of(grad_scale=(1, 3), valid_thresh=(0, 0.5), normalization=("null", "batch", "valid")),
        draws=12,
        errors=((Call(ones(2, dtype=np.int32)), "data must be float32"),),
    ),
    loss("make_loss", of()),
    # MXNet's `nd` has no way to pass the moving average that it demands.
    loss("IdentityAttachKLSparseReg", lambda rng: Call(rng.random(any_shape(rng, 2))), mxnet=never),
]
