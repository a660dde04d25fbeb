"""Rows for the operators that index arrays."""

import numpy as np
from rows import (
    Call,
    Row,
    any_axis,
    any_shape,
    between,
    chosen,
    never,
    normal,
    of,
    ones,
    pick,
)

_CUBE = ones(2, 3, 4)
_BOX = {"begin": [(0, 1), (None, -3)], "end": [(3, None), (-1, 4)], "step": [(1, 1), (2, None)]}
_LARGE_BOX = {"begin": (8, 8), "end": (1032, 1032), "step": (1, 1)}


def _key(begin, end, step):
    return tuple(map(slice, begin, end, step))


def _with(array, key, values):
    array = array.copy()
    array[key] = values
    return array


def _added(array, key, values):
    array = array.astype(np.result_type(array, values))
    np.add.at(array, key, values)
    return array


def _slice_assign(rng):
    data, box = normal(rng, (4, 5)), chosen(rng, _BOX)
    return Call(data, normal(rng, data[_key(**box)].shape), **box)


def _slice_like(rng):
    data = normal(rng, min_rank=2)
    like = normal(rng, [size - size // 3 for size in data.shape])
    return Call(data, like, axes=pick(rng, (), (0,), (-1, 0)))


def _slice_like_definition(data, like, axes):
    for axis in axes or range(data.ndim):
        data = data.take(range(like.shape[axis]), axis)
    return data


def _take(rng):
    data = normal(rng)
    indices = rng.integers(-5, 6, between(rng, 1, 3, between(rng, 1, 2)))
    return Call(data, indices, axis=any_axis(rng, data), mode=pick(rng, "clip", "wrap"))


def _take_rows(rng):
    return Call(normal(rng, (8192, 128)), rng.integers(0, 8192, 8192), axis=0, mode="clip")


def _take_along_axis(rng):
    data = normal(rng)
    axis = any_axis(rng, data)
    shape = [pick(rng, 1, size, size) for size in data.shape]
    shape[axis] = data.shape[axis] + 1
    return Call(data, rng.integers(-data.shape[axis], data.shape[axis], shape), axis=axis)


def _pick(rng):
    data = normal(rng, min_rank=2)
    axis = any_axis(rng, data)
    index = rng.integers(-5, 6, data.sum(axis).shape)
    return Call(
        data, index, axis=axis, **chosen(rng, {"keepdims": (0, 1), "mode": ("clip", "wrap")})
    )


def _pick_definition(data, index, axis=-1, keepdims=False, mode="clip"):
    size = data.shape[axis]
    index = index % size if mode == "wrap" else index.clip(0, size - 1)
    picked = np.take_along_axis(data, np.expand_dims(index, axis), axis)
    return picked if keepdims else picked.squeeze(axis)


def _batch_take(rng, shape=(4, 3)):
    return Call(normal(rng, shape), rng.integers(-1, 4, shape[0], np.int32))


def _coordinates(rng, repeats=True):
    """Sample an array, coordinates on its leading axes, and a value for each element there."""
    data = normal(rng)
    grid = data.shape[: between(rng, 1, data.ndim)]
    places = rng.choice(np.prod(grid), (np.prod(grid) + 1) // 2 + repeats, repeats)
    indices = np.array(np.unravel_index(places, grid))
    return data, indices, normal(rng, data[tuple(indices)].shape)


def _scatter(repeats):
    def sample(rng):
        data, indices, values = _coordinates(rng, repeats)
        return Call(values, indices, shape=data.shape)

    return sample


def _scatter_definition(data, indices, shape):
    return _added(np.zeros(shape), tuple(indices), data)


def _scatter_set(rng):
    data, indices, values = _coordinates(rng, repeats=False)
    return Call(data, values, indices, shape=data.shape)


def _index_copy(rng):
    data = normal(rng)
    rows = rng.permutation(len(data))[: (len(data) + 1) // 2]
    return Call(data, rows, normal(rng, data[rows].shape))


def _count_sketch(rng):
    bins, signs = rng.integers(0, 3, (1, 5)), rng.choice([-1.0, 1.0], (1, 5))
    return Call(normal(rng, (2, 5)), bins, signs, out_dim=3)


def _ravel(rng):
    count = np.prod(any_shape(rng)) // 3 + 1
    return Call(rng.integers(0, 4, (3, count)), shape=(pick(rng, -1, 4), 5, 6))


def _unravel(rng):
    return Call(rng.integers(0, 120, np.prod(any_shape(rng))), shape=(4, 5, 6))


ROWS = [
    Row(
        "nd.slice",
        of((4, 5), **_BOX),
        lambda data, **box: data[_key(**box)],
        (
            (Call(_CUBE, begin=(0, 0), end=(1,)), "differ in length"),
            (Call(_CUBE, begin=0, end=1, step=0), "step must not hold 0"),
        ),
        npx="slice",
        large=lambda rng: Call(normal(rng, (1040, 1040)), **_LARGE_BOX),
    ),
    Row(
        "nd.slice_axis",
        of((4, 5), axis=[0, -1], begin=[0, 1, -3], end=[None, 3, -1]),
        lambda x, axis, begin, end: x.swapaxes(0, axis)[begin:end].swapaxes(0, axis),
        ((Call(_CUBE, axis=0, begin=0, end=3), "do not fit an axis of size 2"),),
        large=of(None, axis=[1], begin=[16], end=[112]),
    ),
    Row(
        "nd.slice_like",
        _slice_like,
        _slice_like_definition,
        ((Call(ones(2), ones(3)), "cannot cut axis 0"), (Call(_CUBE, ones(2)), "one rank")),
        npx="slice_like",
    ),
    Row(
        "nd._internal._slice_assign",
        _slice_assign,
        lambda data, values, **box: _with(data, _key(**box), values),
        ((Call(ones(3), ones(1), begin=0, end=2), r"rhs must have shape \(2,\)"),),
        mxnet=never,  # it has no gradient
        draws=3,
    ),
    Row(
        "nd._internal._slice_assign_scalar",
        of((4, 5), scalar=[2.5], **_BOX),
        lambda data, scalar, **box: _with(data, _key(**box), scalar),
        mxnet=never,  # it has no gradient
        draws=3,
    ),
    Row(
        "nd.take",
        _take,
        np.take,
        (
            (Call(ones(0, 2), [0]), "size 0"),
            (Call(ones(2), [-1], mode="raise"), "index -1 is out of bounds"),
        ),
        draws=12,
        large=_take_rows,
    ),
    Row(
        "np.take",
        _take,
        np.take,
        ((Call(ones(2), [2]), "index 2 is out of bounds"),),
        large=_take_rows,
    ),
    Row(
        "np.take_along_axis",
        _take_along_axis,
        np.take_along_axis,
        ((Call(_CUBE, [0], axis=0), "indices must be 3-D"),),
        mxnet=never,  # it has no gradient
    ),
    Row(
        "nd.pick",
        _pick,
        _pick_definition,
        ((Call(ones(2, 3), [0, 1, 2]), r"index must have shape \(2,\)"),),
        npx="pick",
        draws=12,
    ),
    Row(
        "nd.batch_take",
        _batch_take,
        _pick_definition,
        ((Call(ones(2, 3), [0]), "must match the rows"),),
        mxnet=never,  # it has no gradient
        draws=2,
        large=lambda rng: _batch_take(rng, (1 << 18, 4)),
    ),
    Row(
        "nd.fill_element_0index",
        lambda rng: Call(normal(rng, (3, 4)), normal(rng, 3), rng.integers(0, 4, 3)),
        lambda lhs, mhs, rhs: _with(lhs, (range(3), rhs), mhs),
        ((Call(ones(1, 2), ones(1), [2]), "index 2 is out of bounds"),),
        mxnet=never,  # it takes only float32, and has no gradient
        draws=2,
    ),
    Row(
        "nd.one_hot",
        lambda rng: Call(rng.integers(-1, 5, any_shape(rng)), depth=4, on_value=8, off_value=1),
        lambda indices, depth, **values: (indices[..., None] == range(depth)) * np.float32(7) + 1,
        npx="one_hot",
    ),
    Row(
        "nd.contrib.index_copy",
        _index_copy,
        _with,
        ((Call(ones(2, 3), [0], ones(3)), r"new_tensor must have shape \(1, 3\)"),),
        draws=3,
    ),
    Row(
        "nd.contrib.count_sketch",
        _count_sketch,
        lambda data, h, s, out_dim: (data * s) @ np.eye(out_dim)[h[0]],
        ((Call(ones(1, 1), [[2]], ones(1, 1), out_dim=2), "index 2 is out of bounds"),),
        mxnet=never,  # it needs a GPU
        draws=2,
    ),
    Row(
        "nd.gather_nd",
        lambda rng: Call(*_coordinates(rng)[:2]),
        lambda data, indices: data[tuple(indices)],
        (
            (Call(_CUBE, [[0], [3]]), "index 3 is out of bounds"),
            (Call(_CUBE, [0, 1]), "a row for each"),
        ),
        npx="gather_nd",
    ),
    Row(
        "nd.scatter_nd",
        _scatter(repeats=False),
        _scatter_definition,
        ((Call(ones(2), [[0]], shape=(3,)), r"data must have shape \(1,\)"),),
    ),
    Row("nd._internal._backward_gather_nd", _scatter(repeats=True), _scatter_definition, draws=3),
    Row(
        "nd._internal._scatter_set_nd",
        _scatter_set,
        lambda lhs, rhs, indices, shape: _with(lhs, tuple(indices), rhs),
        mxnet=never,  # it works only in place
        draws=3,
    ),
    Row(
        "npx.index_add",
        lambda rng: Call(*_coordinates(rng)),
        lambda a, ind, val: _added(a, tuple(ind), val),
        ((Call(ones(2), ones(1), ones(1)), "ind must be a matrix of integers"),),
        draws=4,
    ),
    Row(
        "npx.index_update",
        lambda rng: Call(*_coordinates(rng, repeats=False)),
        lambda a, ind, val: _with(a, tuple(ind), val),
        ((Call(ones(2), [0], ones(3)), "cannot broadcast"),),
        draws=4,
    ),
    Row(
        "nd.ravel_multi_index",
        _ravel,
        lambda data, shape: np.ravel_multi_index(data, (4, *shape[1:])),
        ((Call([[0]], shape=(2, 2)), "a row for each axis"),),
        draws=3,
    ),
    Row(
        "nd.unravel_index",
        _unravel,
        lambda data, shape: np.array(np.unravel_index(data, shape)),
        ((Call([0], shape=(2, 0)), "positive sizes"),),
        draws=3,
    ),
    Row(
        "np.unravel_index",
        lambda rng: Call(rng.integers(0, 20, any_shape(rng)), shape=(4, 5), order=pick(rng, *"CF")),
        lambda indices, **grid: list(np.unravel_index(indices, **grid)),
        mxnet=lambda call: call.attributes["order"] == "C",
        draws=4,
    ),
]
