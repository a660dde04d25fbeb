"""Rows for reductions."""

import numpy as np
from rows import Call, Row, any_axis, between, never, normal, ones, pick


def _some_axes(rng, data):
    axes = rng.permutation(data.ndim)[: between(rng, 1, data.ndim)]
    return pick(rng, None, any_axis(rng, data), tuple(map(int, axes)))


def _reduction(path, choose_axis=_some_axes, options=lambda rng: {}, definition=None, **row):
    function = definition or getattr(np, path.split(".")[1])

    def sample(rng):
        data = normal(rng)
        return Call(data, axis=choose_axis(rng, data), **options(rng))

    def nd_definition(data, axis, exclude=False, **rest):
        if exclude and axis is not None:
            axis = tuple(set(range(data.ndim)) - set(np.ravel(axis) % data.ndim))
        return np.atleast_1d(function(data, axis=axis, **rest))

    errors = ((Call(ones(2, 3), axis=2), "axis 2 is out of range for 2 dimensions"),)
    return Row(path, sample, nd_definition if path[:2] == "nd" else function, errors, 12, **row)


def _keepdims(rng):
    return {"keepdims": pick(rng, True, False)}


def _nd_options(rng):
    return {**_keepdims(rng), "exclude": pick(rng, True, False, False)}


def _one_axis(rng, data):
    return pick(rng, None, any_axis(rng, data), any_axis(rng, data))


def _as_floats(function):
    return lambda *args, **kwargs: np.asarray(function(*args, **kwargs), np.float64)


def _norm(data, ord, **options):
    return np.sum(np.abs(data) ** ord, **options) ** (1 / ord)


ROWS = [
    *(
        _reduction(f"nd.{name}", options=_nd_options)
        for name in ("sum", "mean", "prod", "max", "min", "nansum", "nanprod")
    ),
    *(
        _reduction(f"np.{name}", options=_keepdims)
        for name in ("sum", "prod", "max", "min", "any", "all")
    ),
    # MXNet 2.0 narrows a float64 mean, and gives var and std a zero gradient.
    _reduction("np.mean", options=_keepdims, mxnet=never),
    _reduction("np.var", options=_keepdims, mxnet=never),
    Row(
        "np.std",
        lambda rng: Call(normal(rng, (4, 5)), axis=pick(rng, 0, 1), ddof=1),
        np.std,
        mxnet=never,
    ),
    _reduction("np.argmax", _one_axis),
    _reduction("np.argmin", _one_axis),
    _reduction("nd.argmax", _one_axis, _keepdims, _as_floats(np.argmax), chooses_dtype=True),
    _reduction("nd.argmin", _one_axis, _keepdims, _as_floats(np.argmin), chooses_dtype=True),
    _reduction("nd.norm", _one_axis, lambda rng: {"ord": pick(rng, 1, 2), **_keepdims(rng)}, _norm),
    Row(
        "nd.argmax_channel",
        lambda rng: Call(normal(rng, min_rank=2)),
        lambda data: data.argmax(1).astype(float),
        ((Call(ones(3)), "axis 1 is out of range"),),
        draws=3,
        chooses_dtype=True,
        constants=(0,),
    ),
    Row(
        "nd.moments",
        lambda rng: Call(normal(rng, min_rank=3), axes=pick(rng, (0,), (0, 2)), **_keepdims(rng)),
        lambda data, axes, **rest: [data.mean(axes, **rest), data.var(axes, **rest)],
        draws=4,
    ),
]
