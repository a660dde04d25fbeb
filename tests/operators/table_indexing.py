"""Rows for the operators that index arrays."""

import numpy as np
from rows import (
    Call,
    Row,
    any_axis,
    any_shape,
    between,
    chosen,
    normal,
    of,
    ones,
    pick,
)

_CUBE = ones(2, 3, 4)


def _take(rng):
    data = normal(rng)
    indices = rng.integers(-5, 6, between(rng, 1, 3, between(rng, 1, 2)))
    return Call(data, indices, axis=any_axis(rng, data), mode=pick(rng, "clip", "wrap"))


def _pick(rng):
    data = normal(rng, min_rank=2)
    axis = any_axis(rng, data)
    index = rng.integers(-5, 6, data.sum(axis).shape)
    return Call(
        data, index, axis=axis, **chosen(rng, {"keepdims": (0, 1), "mode": ("clip", "wrap")})
    )


def _pick_definition(data, index, axis, keepdims, mode):
    size = data.shape[axis]
    index = index % size if mode == "wrap" else index.clip(0, size - 1)
    picked = np.take_along_axis(data, np.expand_dims(index, axis), axis)
    return picked if keepdims else picked.squeeze(axis)


ROWS = [
    Row(
        "nd.slice",
        of((4, 5), begin=[(0, 1), (None, -3)], end=[(3, None), (-1, 4)], step=[(1, 1), (2, None)]),
        lambda data, begin, end, step: data[tuple(map(slice, begin, end, step))],
        ((Call(_CUBE, begin=(0, 0), end=(1,)), "differ in length"),),
        npx="slice",
    ),
    Row(
        "nd.slice_axis",
        of((4, 5), axis=[0, -1], begin=[0, 1, -3], end=[None, 3, -1]),
        lambda x, axis, begin, end: x.swapaxes(0, axis)[begin:end].swapaxes(0, axis),
        ((Call(_CUBE, axis=0, begin=0, end=3), "do not fit an axis of size 2"),),
    ),
    Row("nd.take", _take, np.take, ((Call(ones(0, 2), [0]), "size 0"),), draws=12),
    Row("np.take", _take, np.take, ((Call(ones(2), [2]), "index 2 is out of bounds"),)),
    Row(
        "nd.pick",
        _pick,
        _pick_definition,
        ((Call(ones(2, 3), [0, 1, 2]), r"index must have shape \(2,\)"),),
        npx="pick",
        draws=12,
    ),
    Row(
        "nd.one_hot",
        lambda rng: Call(rng.integers(-1, 5, any_shape(rng)), depth=4, on_value=8, off_value=1),
        lambda indices, depth, **values: (indices[..., None] == range(depth)) * np.float32(7) + 1,
        npx="one_hot",
    ),
]
