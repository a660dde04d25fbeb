"""Rows for the operators that make, reshape, rearrange and index arrays."""

import numpy as np
from rows import Call, Row, any_axis, any_shape, between, never, normal, ones, pick

_CUBE = ones(2, 3, 4)


def _of_any(rng):
    return Call(normal(rng))


def _of(shape, /, **choices):
    """Sample data of one shape, with each attribute drawn from its choices."""
    return lambda rng: Call(normal(rng, shape), **_chosen(rng, choices))


def _without_inputs(**choices):
    return lambda rng: Call(**_chosen(rng, choices))


def _chosen(rng, choices):
    return {name: pick(rng, *options) for name, options in choices.items()}


def _reshape(name, argument, results, errors=(), **row):
    """Check each special shape of `results` on a (2, 3, 4) array."""

    def definition(data, **attributes):
        return data.reshape(results[attributes[argument]])

    bad = tuple((Call(_CUBE, **{argument: shape}), message) for shape, message in errors)
    return Row(name, _of(_CUBE.shape, **{argument: list(results)}), definition, bad, 20, **row)


def _joined(rng, axis_name):
    shape = list(any_shape(rng))
    axis, parts = between(rng, -len(shape), len(shape) - 1), []
    for _ in range(between(rng, 1, 4)):
        shape[axis] = between(rng, 1, 3)
        parts.append(normal(rng, shape))
    return Call(*parts, **{axis_name: axis})


def _stacked(rng):
    return Call(*normal(rng, (between(rng, 1, 3), 2, 3)), axis=between(rng, -3, 2))


def _split(data, num_outputs, axis, squeeze_axis=False):
    return np.split(data, num_outputs, axis)


def _take(rng):
    data = normal(rng)
    indices = rng.integers(-5, 6, between(rng, 1, 3, between(rng, 1, 2)))
    return Call(data, indices, axis=any_axis(rng, data), mode=pick(rng, "clip", "wrap"))


def _pick(rng):
    data = normal(rng, min_rank=2)
    axis = any_axis(rng, data)
    index = rng.integers(-5, 6, data.sum(axis).shape)
    return Call(
        data, index, axis=axis, **_chosen(rng, {"keepdims": (0, 1), "mode": ("clip", "wrap")})
    )


def _pick_definition(data, index, axis, keepdims, mode):
    size = data.shape[axis]
    index = index % size if mode == "wrap" else index.clip(0, size - 1)
    picked = np.take_along_axis(data, np.expand_dims(index, axis), axis)
    return picked if keepdims else picked.squeeze(axis)


def _filled(name, value=None, **choices):
    def definition(shape, dtype=None, **fill):
        return np.full(shape, *fill.values() or [value], dtype or np.float32)

    sample = _without_inputs(shape=[3, (2, 3)], dtype=[None, "int32", "float64"], **choices)
    errors = (
        (Call(shape=(2, -1), **_first(choices)), "shape must not be negative"),
        (Call(shape=2, dtype="complex64", **_first(choices)), "complex64"),
        (Call(shape=(2**40, 2**40), **_first(choices)), "overflows 64 bits"),
    )
    return Row(name, sample, definition, errors)


def _first(choices):
    return {name: options[0] for name, options in choices.items()}


def _unpredictable(name, **choices):
    return Row(name, _without_inputs(**choices), None)


_RANGES = {"start": [0, -2, 0.5], "stop": [5, 7.5], "step": [1, 2, 0.25]}
_UNEQUAL = ((Call(ones(2, 3), ones(3, 2)), r"shapes .* must agree"),)

ROWS = [
    _reshape(
        "nd.reshape",
        "shape",
        {
            (4, 0, 2): (4, 3, 2),
            (6, 1, -1): (6, 1, 4),
            (2, -2): (2, 3, 4),
            (-2, 1, 1): (2, 3, 4, 1, 1),
            (0, -3): (2, 12),
            (-3, -2): (6, 4),
            (-4, 1, 2, -2): (1, 2, 3, 4),
            (2, -4, -1, 3, -2): (2, 1, 3, 4),
        },
        [
            ((2, 3), r"cannot reshape \(2, 3, 4\) to \(2, 3\): the sizes differ"),
            ((5, -1), "the sizes differ"),
            ((-1, -1), "only one dimension"),
            ((0, 0, -3), "too few dimensions"),
            ((-7, 2), "-7 is not a size or a code"),
        ],
    ),
    _reshape(
        "npx.reshape",
        "newshape",
        {(-2, -1): (2, 12), (-5, -2): (6, 4), (2, -4): (2, 3, 4), (-5, -6, 2, -1): (6, 2, 2)},
        [((-3, -4), "size 1")],
    ),
    _reshape("np.reshape", "newshape", {(-1, 6): (4, 6), 24: (24,)}, [((0, -1), "sizes differ")]),
    Row("np.ravel", _of_any, np.ravel),
    Row(
        "nd.reshape_like",
        lambda rng: Call(normal(rng, (2, 6)), normal(rng, (3, 4))),
        lambda lhs, rhs: lhs.reshape(rhs.shape),
        constants=(1,),
    ),
    Row("nd.flatten", _of_any, lambda x: x.reshape(len(x), -1), npx="batch_flatten", batched=True),
    Row("nd.expand_dims", _of((2, 3), axis=range(-3, 3)), np.expand_dims),
    Row(
        "nd.squeeze",
        _of((1, 3, 1), axis=[None, 0, -1, (0, 2)]),
        np.squeeze,
        ((Call(_CUBE, axis=1), "does not have size 1"),),
    ),
    Row("np.squeeze", _of((1, 1), axis=[None, 0]), np.squeeze),
    Row("nd.identity", _of_any, np.copy),
    Row("nd.stop_gradient", _of_any, np.copy, constants=(0,)),
    Row(
        "nd.cast",
        _of((3, 4), dtype=["int32", "int8"]),
        lambda x, dtype: x.astype(dtype),
        constants=(0,),
    ),
    Row(
        "nd.broadcast_to",
        _of((2, 1, 1), shape=[(0, 3, 4), (2, 1, 5)]),
        lambda data, shape: np.broadcast_to(data, (2, *shape[1:])),
        ((Call(_CUBE, shape=(2, 3, 1)), "cannot broadcast"),),
    ),
    Row("np.broadcast_to", _of((2, 1), shape=[(2, 3), (4, 2, 3)]), np.broadcast_to),
    Row(
        "nd.broadcast_like",
        lambda rng: Call(normal(rng, (1, 3)), normal(rng, (4, 3))),
        lambda lhs, rhs: np.broadcast_to(lhs, rhs.shape),
        constants=(1,),
    ),
    Row(
        "nd.transpose",
        _of((2, 3, 4), axes=[(), (1, 2, 0), (0, 2, 1)]),
        lambda data, axes: data.transpose(axes or None),
        ((Call(_CUBE, axes=(0, 1)), "all 3 dimensions"), (Call(_CUBE, axes=(0, 1, 1)), "twice")),
    ),
    Row(
        "nd.swapaxes",
        _of((2, 3, 4), dim1=range(3), dim2=range(-3, 0)),
        lambda data, dim1, dim2: data.swapaxes(dim1, dim2),
    ),
    Row("np.moveaxis", _of((2, 3, 4), source=[(0, 1), (2, 0)], destination=[(-1, 0)]), np.moveaxis),
    Row(
        "nd.concat",
        lambda rng: _joined(rng, "dim"),
        lambda *parts, dim: np.concatenate(parts, dim),
        (*_UNEQUAL, (Call(ones(2, 3), ones(2, 3, dtype="f4")), "input 1 is float32")),
    ),
    Row(
        "np.concatenate",
        lambda rng: _joined(rng, "axis"),
        np.concatenate,
        _UNEQUAL,
        takes_list=True,
    ),
    Row("nd.stack", _stacked, lambda *parts, axis: np.stack(parts, axis), _UNEQUAL),
    Row("np.stack", _stacked, np.stack, _UNEQUAL, takes_list=True),
    Row(
        "nd.split",
        _of((6, 6), num_outputs=[1, 2, 3], axis=[0, -1]),
        _split,
        ((Call(_CUBE, num_outputs=2), "size 3 into 2 equal parts"),),
    ),
    Row("np.split", _of((6, 6), indices_or_sections=[3, (1, 4)], axis=[0, 1]), np.split),
    Row("nd.flip", _of((2, 3, 4), axis=[0, 2, (1, 2)]), np.flip),
    Row("nd.tile", _of((2, 3), reps=[(2,), (2, 3), (2, 1, 2)]), lambda x, reps: np.tile(x, reps)),
    Row("nd.repeat", _of((2, 3), repeats=[1, 3], axis=[None, 0, -1]), np.repeat),
    Row(
        "nd.slice",
        _of((4, 5), begin=[(0, 1), (None, -3)], end=[(3, None), (-1, 4)], step=[(1, 1), (2, None)]),
        lambda data, begin, end, step: data[tuple(map(slice, begin, end, step))],
        ((Call(_CUBE, begin=(0, 0), end=(1,)), "differ in length"),),
        npx="slice",
    ),
    Row(
        "nd.slice_axis",
        _of((4, 5), axis=[0, -1], begin=[0, 1, -3], end=[None, 3, -1]),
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
    Row("nd.array", _of_any, np.copy),
    Row("np.array", _of_any, np.copy, mxnet=never),  # 2.0 converts to float32
    Row("nd.zeros_like", _of_any, np.zeros_like),
    Row("nd.ones_like", _of_any, np.ones_like),
    Row("np.full_like", _of((2, 3), fill_value=[2.5]), np.full_like),
    _filled("nd.zeros", 0),
    _filled("np.zeros", 0),
    _filled("nd.ones", 1),
    _filled("np.ones", 1),
    _filled("nd.full", val=[3.0]),
    _filled("np.full", fill_value=[3.0]),
    Row(
        "nd.arange",
        _without_inputs(**_RANGES, repeat=[1, 2]),
        lambda start, stop, step, repeat: np.arange(start, stop, step, np.float32).repeat(repeat),
        ((Call(start=3, step=0), "step must not be 0"), (Call(start=np.inf), "finite")),
    ),
    Row(
        "np.arange",
        _without_inputs(**_RANGES),
        lambda start, stop, step: np.arange(start, stop, step, np.float32),
    ),
    Row(
        "np.linspace",
        _without_inputs(
            start=[-1], stop=[2], num=[1, 7], endpoint=[True, False], dtype=["float64"]
        ),
        np.linspace,
    ),
    Row("np.eye", _without_inputs(N=[3], M=[None, 2, 5], k=[-1, 0, 2], dtype=["int32"]), np.eye),
    _unpredictable("nd.empty", shape=[(0, 3)]),
    _unpredictable("np.empty", shape=[(0, 3)]),
    _unpredictable("nd.random.uniform", shape=[None, (2, 3)]),
    _unpredictable("nd.random.normal", shape=[None, (2, 3)]),
    _unpredictable("nd.random.randint", low=[0], high=[5], shape=[None, (2, 3)]),
    _unpredictable("np.random.uniform", size=[None, (2, 3)]),
    _unpredictable("np.random.normal", size=[None, (2, 3)]),
    _unpredictable("np.random.randint", low=[5], size=[None, (2, 3)]),
    Row("nd.random.shuffle", _of_any, None),
]
