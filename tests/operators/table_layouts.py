"""Rows for ranges and grids, for NumPy's ways to join, cut and edit, and for reordering."""

import numpy as np
from rows import Call, Row, any_axis, between, never, normal, of, ones, pick, without_inputs

_CUBE, _IMAGES = ones(2, 3, 4), ones(1, 4, 3, 3)
_MANY = 1 << 20
_SPACINGS = {"start": [-1], "stop": [2], "num": [1, 7], "endpoint": [True, False]}


def _spaced(name, definition, **choices):
    return Row(
        name,
        without_inputs(**_SPACINGS, dtype=["float64"], **choices),
        definition,
        ((Call(start=0, stop=np.nan, num=2), "stop must be finite"),),
        large=without_inputs(start=[0], stop=[1], num=[_MANY]),
    )


def _window(name):
    return Row(
        f"np.{name}",
        without_inputs(M=[1, 2, 7], dtype=["float64"]),
        lambda M, dtype: getattr(np, name)(M),
        large=without_inputs(M=[_MANY]),
    )


def _arange_like(data, start, step, repeat, axis):
    shape = data.shape if axis is None else data.shape[axis]
    return (start + np.arange(np.prod(shape)) // repeat * float(step)).reshape(shape)


def _index_array(data, axes=None):
    return np.moveaxis(np.indices(data.shape), 0, -1)[..., axes or slice(None)]


def _stacking(name):
    def sample(rng):
        return Call(*normal(rng, (2, *pick(rng, (3,), (2, 3), (2, 1, 3)))))

    return Row(
        f"np.{name}",
        sample,
        getattr(np, name),
        ((Call(_CUBE, ones(3, 4, 5)), "must agree"),),
        takes_list=True,
        large=lambda rng: Call(*normal(rng, (2, 64, 64, 128))),
    )


def _splitting(name, least):
    return Row(
        f"np.{name}",
        of((4, 4, 4), indices_or_sections=[2, (1, 3)]),
        getattr(np, name),
        ((Call(ones(*[2] * (least - 1)), indices_or_sections=2), f"{least} or more dimensions"),),
        large=of(indices_or_sections=[4]),
    )


def _rolled(rng):
    a = normal(rng, min_rank=2)
    shift, axis = pick(rng, (5, None), (-1, any_axis(rng, a)), (2, (0, 1)), ((1, -7), (-1, 0)))
    return Call(a, shift=shift, axis=axis)


def _depth_to_space(data, block_size):
    batch, channels, height, width = data.shape
    shape = batch, channels // block_size**2, height * block_size, width * block_size
    out = np.empty(shape, data.dtype)
    for block, group in enumerate(np.split(data, block_size**2, 1)):
        out[..., block // block_size :: block_size, block % block_size :: block_size] = group
    return out


def _space_to_depth(data, block_size):
    corners = np.ndindex(block_size, block_size)
    return np.concatenate([data[..., y::block_size, x::block_size] for y, x in corners], 1)


def _cropped(rng):
    place = pick(rng, {"center_crop": True}, {"offset": between(rng, 0, 2, 2)})
    if between(rng, 0, 1):
        return Call(normal(rng, (2, 2, 5, 6)), np.zeros((1, 1, 2, 3)), **place)
    return Call(normal(rng, (2, 2, 5, 6)), h_w=(2, 3), **place)


def _crop(data, like=None, h_w=None, offset=(1, 1), center_crop=False):
    return data[..., offset[0] : offset[0] + 2, offset[1] : offset[1] + 3]


def _inserted(rng):
    obj = pick(rng, 1, -3, [2], [3, 0, 0], slice(None, None, -1))
    return Call(normal(rng, (3, 3)), obj=obj, values=pick(rng, 7.0, [1.0, 2.0, 3.0]), axis=1)


ROWS = [
    _spaced("nd.linspace", np.linspace),
    _spaced("np.linspace", np.linspace),
    _spaced("np.logspace", np.logspace, base=[2.0, 10.0]),
    *map(_window, ["hanning", "hamming", "blackman"]),
    Row(
        "nd.contrib.arange_like",
        of(start=[0, -1.5], step=[1, 0.25], repeat=[1, 2], axis=[None, 0, -1]),
        _arange_like,
        ((Call(_CUBE, repeat=0), "repeat must be at least 1"),),
        npx="arange_like",
    ),
    Row(
        "nd.contrib.index_array",
        of((2, 3), axes=[None, (1,), (-1, 0, 0)]),
        _index_array,
        large=of(),
    ),
    Row("nd.shape_array", of(), lambda x: np.array(x.shape), npx="shape_array"),
    Row("nd.size_array", of(), lambda x: np.array([x.size])),
    Row(
        "np.indices",
        without_inputs(dimensions=[(3,), (2, 3), (2, 1, 3)], dtype=["int32", "int64", "float32"]),
        np.indices,
        large=without_inputs(dimensions=[(512, 1024)]),
    ),
    *map(_stacking, ["vstack", "hstack", "dstack", "column_stack"]),
    *map(_splitting, ["hsplit", "vsplit", "dsplit"], [1, 2, 3]),
    Row(
        "np.array_split",
        of((5, 7), indices_or_sections=[2, 3, (1, 4)], axis=[0, 1]),
        np.array_split,
    ),
    Row("np.roll", _rolled, np.roll, ((Call(_CUBE, shift=(1, 1)), "differ in length"),), draws=10),
    Row(
        "np.rollaxis",
        of((2, 3, 4), axis=range(-3, 3), start=range(4)),
        np.rollaxis,
        ((Call(_CUBE, axis=0, start=4), "start 4 is out of range"),),
        large=of(axis=[2]),
    ),
    Row(
        "np.rot90",
        of((2, 3, 4), k=range(-1, 5), axes=[(0, 1), (2, 0)]),
        np.rot90,
        ((Call(_CUBE, axes=(0,)), "must name 2 axes"),),
        draws=10,
        mxnet=lambda call: call.attributes["k"] % 2 == 0,  # else its gradient turns the wrong way
        large=of((1024, 1024)),
    ),
    Row(
        "nd.depth_to_space",
        of((2, 36, 1, 2), block_size=[1, 2, 3]),
        _depth_to_space,
        ((Call(_IMAGES, block_size=3), "must divide"), (Call(_CUBE, block_size=1), "4 dimensions")),
        batched=True,
        large=of((16, 16, 64, 64), block_size=[2]),
    ),
    Row(
        "nd.space_to_depth",
        of((2, 2, 6, 6), block_size=[1, 2, 3]),
        _space_to_depth,
        ((Call(_IMAGES, block_size=2), "must divide"),),
        batched=True,
        large=of((16, 16, 64, 64), block_size=[2]),
    ),
    Row(
        "nd.Crop",
        _cropped,
        _crop,
        (
            (Call(_IMAGES, h_w=(4, 1)), r"cannot crop images of size \(3, 3\)"),
            (Call(_IMAGES, h_w=(2, 2), offset=(2, 0)), "offset must be"),
        ),
        mxnet=never,  # it takes float32 only
        large=of((16, 16, 64, 64), h_w=[(60, 60)]),
    ),
    Row(
        "np.delete",
        of((4, 5), obj=[1, -1, slice(1, None, 2), [0, -1, 0]], axis=[None, 0, -1]),
        np.delete,
        ((Call(_CUBE, obj=3, axis=1), "index 3 is out of range"),),
        mxnet=never,  # it has no gradient
        large=of(obj=[3], axis=[1]),
    ),
    Row(
        "np.insert",
        _inserted,
        np.insert,
        (
            (Call(_CUBE, obj=4, values=0, axis=1), "index 4 is out of range"),
            (Call(ones(3), obj=[0, 1], values=[1, 2, 3]), "cannot be broadcast"),
        ),
        draws=12,
        mxnet=never,  # it has no gradient
        large=of(obj=[3], values=[0.0], axis=[1]),
    ),
    Row(
        "np.repeat",
        of((3, 3), repeats=[2, [2], [1, 3, 2]], axis=[0, 1]),
        np.repeat,
        ((Call(_CUBE, repeats=[1, -1], axis=0), "must be 1 or 2 counts"),),
        mxnet=never,  # its gradient is zero
        large=of((512, 512), repeats=[4], axis=[0]),
    ),
]
