"""Rows for the operators that make, reshape and rearrange arrays."""

import numpy as np
from rows import (
    Call,
    Row,
    any_shape,
    between,
    never,
    normal,
    of,
    ones,
    pick,
    without_inputs,
)

_CUBE = ones(2, 3, 4)
_MANY = 1 << 20
_BULK = (64, 128, 128)


def _reshape(name, argument, results, errors=(), **row):
    """Check each special shape of `results` on a (2, 3, 4) array."""

    def definition(data, **attributes):
        return data.reshape(results[attributes[argument]])

    bad = tuple((Call(_CUBE, **{argument: shape}), message) for shape, message in errors)
    sample, large = of(_CUBE.shape, **{argument: list(results)}), of(**{argument: [(64, -1)]})
    return Row(name, sample, definition, bad, 20, large=large, **row)


def _joined(rng, axis_name):
    shape = list(any_shape(rng))
    axis, parts = between(rng, -len(shape), len(shape) - 1), []
    for _ in range(between(rng, 1, 4)):
        shape[axis] = between(rng, 1, 3)
        parts.append(normal(rng, shape))
    return Call(*parts, **{axis_name: axis})


def _stacked(rng):
    return Call(*normal(rng, (between(rng, 1, 3), 2, 3)), axis=between(rng, -3, 2))


def _bulky(count, **attributes):
    return lambda rng: Call(*normal(rng, (count, 64, 64, 128)), **attributes)


def _at_least(rank):
    def sample(rng):
        return Call(pick(rng, normal(rng), normal(rng, (3,)), normal(rng, (2, 3))))

    name = f"atleast_{rank}d"
    return Row(f"np.{name}", sample, getattr(np, name), mxnet=never)  # its gradient is zero


def _split(data, num_outputs, axis, squeeze_axis=False):
    return np.split(data, num_outputs, axis)


def _filled(name, value=None, **choices):
    def definition(shape, dtype=None, **fill):
        return np.full(shape, *fill.values() or [value], dtype or np.float32)

    sample = without_inputs(shape=[3, (2, 3)], dtype=[None, "int32", "float64"], **choices)
    errors = (
        (Call(shape=(2, -1), **_first(choices)), "shape must not be negative"),
        (Call(shape=2, dtype="U3", **_first(choices)), "U3"),
        (Call(shape=(2**40, 2**40), **_first(choices)), "overflows 64 bits"),
    )
    return Row(name, sample, definition, errors, large=without_inputs(shape=[_MANY], **choices))


def _first(choices):
    return {name: options[0] for name, options in choices.items()}


def _unpredictable(name, **choices):
    return Row(name, without_inputs(**choices), None)


_RANGES = {"start": [0, -2, 0.5], "stop": [5, 7.5], "step": [1, 2, 0.25]}
_AXIS_RANGES = ({}, {"lhs_begin": 1, "rhs_begin": -2}, {"lhs_begin": -1, "rhs_end": 2})
_STRETCHES = ({"axis": 0, "size": 3}, {"axis": (2, 0), "size": (4, 3)})
_LIKE_AXES = {"lhs_axes": (0,), "rhs_axes": (-1,)}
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
    Row("np.ravel", of(), np.ravel),
    Row(
        "nd.reshape_like",
        lambda rng: Call(normal(rng, (2, 6)), normal(rng, (2, 3, 2)), **pick(rng, *_AXIS_RANGES)),
        lambda lhs, rhs, rhs_end=None, **_: lhs.reshape((2, 2, 3) if rhs_end else rhs.shape),
        (
            (Call(_CUBE, _CUBE, lhs_begin=1), "the sizes differ"),
            (Call(_CUBE, _CUBE, rhs_end=4), "do not fit 3 axes"),
        ),
        npx="reshape_like",
        constants=(1,),
        large=_bulky(2),
    ),
    *map(_at_least, (1, 2, 3)),
    Row("nd.flatten", of(), lambda x: x.reshape(len(x), -1), npx="batch_flatten", batched=True),
    Row("nd.expand_dims", of(axis=range(-2, 2)), np.expand_dims),
    Row(
        "nd.squeeze",
        of((1, 3, 1), axis=[None, 0, -1, (0, 2)]),
        np.squeeze,
        ((Call(_CUBE, axis=1), "does not have size 1"),),
        large=of((1024, 1, 1024)),
    ),
    Row("np.squeeze", of((1, 1), axis=[None, 0]), np.squeeze, large=of((1024, 1, 1024))),
    Row("nd.identity", of(), np.copy),
    Row("nd.stop_gradient", of(), np.copy, constants=(0,)),
    Row(
        "nd.cast",
        of((3, 4), dtype=["int32", "int8"]),
        lambda x, dtype: x.real.astype(dtype),
        constants=(0,),
        npx="cast",
        large=of(dtype=["float16"]),
    ),
    Row("nd.amp_cast", of(dtype=["float64"]), lambda x, dtype: x, chooses_dtype=True),
    Row(
        "nd.amp_multicast",
        lambda rng: Call(normal(rng), normal(rng), num_outputs=2),
        lambda *data, num_outputs: list(data),
        ((Call(_CUBE, num_outputs=2), "num_outputs is 2 but there are 1"),),
    ),
    Row(
        "nd.cast_storage",
        of(stype=["default"]),
        lambda x, stype: x,
        ((Call(_CUBE, stype="csr"), "no sparse storage"), (Call(_CUBE, stype="c"), "must be one")),
    ),
    Row(
        "nd.broadcast_to",
        of((2, 1, 1), shape=[(0, 3, 4), (2, 1, 5)]),
        lambda data, shape: np.broadcast_to(data, (2, *shape[1:])),
        ((Call(_CUBE, shape=(2, 3, 1)), "cannot broadcast"),),
        large=of((64, 1, 128), shape=[_BULK]),
    ),
    Row(
        "np.broadcast_to",
        of((2, 1), shape=[(2, 3), (4, 2, 3), (1, -2, 2)]),
        lambda array, shape: np.broadcast_to(array, np.abs(shape)),
        large=of((128, 1), shape=[_BULK]),
    ),
    Row(
        "nd.broadcast_axis",
        lambda rng: Call(normal(rng, (1, 2, 1)), **pick(rng, *_STRETCHES)),
        lambda data, axis, size: np.broadcast_to(data, (3, 2, 4) if axis else (3, 2, 1)),
        (
            (Call(_CUBE, axis=0, size=2), "does not have size 1"),
            (Call(ones(1), axis=0, size=(2, 2)), "differ in length"),
        ),
        large=of((64, 1, 128), axis=[1], size=[128]),
    ),
    Row(
        "nd.broadcast_like",
        lambda rng: Call(normal(rng, (1, 3)), normal(rng, (4, 3)), **pick(rng, {}, _LIKE_AXES)),
        lambda lhs, rhs, **axes: np.broadcast_to(lhs, (3, 3) if axes else rhs.shape),
        ((Call(_CUBE, _CUBE, lhs_axes=(), rhs_axes=()), "must name an axis"),),
        npx="broadcast_like",
        constants=(1,),
        large=lambda rng: Call(normal(rng, (64, 1, 128)), normal(rng)),
    ),
    Row(
        "nd.transpose",
        of((2, 3, 4), axes=[(), (1, 2, 0), (0, 2, 1)]),
        lambda data, axes: data.transpose(axes or None),
        ((Call(_CUBE, axes=(0, 1)), "all 3 dimensions"), (Call(_CUBE, axes=(0, 1, 1)), "twice")),
        large=of(axes=[(2, 0, 1)]),
    ),
    Row(
        "nd.swapaxes",
        of((2, 3, 4), dim1=range(3), dim2=range(-3, 0)),
        lambda data, dim1, dim2: data.swapaxes(dim1, dim2),
        large=of(dim1=[1], dim2=[2]),
    ),
    Row(
        "np.moveaxis",
        of((2, 3, 4), source=[(0, 1), (2, 0)], destination=[(-1, 0)]),
        np.moveaxis,
        large=of(source=[0], destination=[2]),
    ),
    Row(
        "nd.concat",
        lambda rng: _joined(rng, "dim"),
        lambda *parts, dim: np.concatenate(parts, dim),
        (*_UNEQUAL, (Call(ones(2, 3), ones(2, 3, dtype="f4")), "input 1 is float32")),
        large=_bulky(2, dim=1),
    ),
    Row(
        "np.concatenate",
        lambda rng: _joined(rng, "axis"),
        np.concatenate,
        _UNEQUAL,
        takes_list=True,
        large=_bulky(2, axis=2),
    ),
    Row(
        "nd.stack", _stacked, lambda *parts, axis: np.stack(parts, axis), _UNEQUAL, large=_bulky(2)
    ),
    Row("np.stack", _stacked, np.stack, _UNEQUAL, takes_list=True, large=_bulky(2, axis=-1)),
    Row(
        "nd.split",
        of((6, 6), num_outputs=[1, 2, 3], axis=[0, -1]),
        _split,
        ((Call(_CUBE, num_outputs=2), "size 3 into 2 equal parts"),),
        npx="slice_channel",
        large=of(num_outputs=[4]),
    ),
    Row(
        "nd.split_v2",
        of((6, 6), indices_or_sections=[1, 3, (1, 4)], axis=[0, 1]),
        lambda ary, **cuts: np.split(ary, **cuts),
        ((Call(_CUBE, indices_or_sections=2, axis=2, squeeze_axis=True), "not have size 1"),),
        large=of(indices_or_sections=[(10, 40)]),
    ),
    Row(
        "np.split",
        of((6, 6), indices_or_sections=[3, (1, 4)], axis=[0, 1]),
        np.split,
        ((Call(_CUBE, indices_or_sections=(2, 1)), "must not decrease"),),
        large=of(indices_or_sections=[4], axis=[2]),
    ),
    Row("nd.flip", of((2, 3, 4), axis=[0, 2, (1, 2)]), np.flip, large=of(axis=[2])),
    Row(
        "nd.tile",
        of((2, 3), reps=[(2,), (2, 3), (2, 1, 2)]),
        lambda x, reps: np.tile(x, reps),
        large=of((512, 512), reps=[(2, 2)]),
    ),
    Row(
        "nd.repeat",
        of((2, 3), repeats=[1, 3], axis=[None, 0, -1]),
        np.repeat,
        large=of((512, 512), repeats=[4], axis=[1]),
    ),
    Row("nd.array", of(), np.copy),
    Row("np.array", of(), np.copy, mxnet=never),  # 2.0 converts to float32
    Row("nd.zeros_like", of(), np.zeros_like),
    Row("nd.ones_like", of(), np.ones_like),
    Row("np.full_like", of((2, 3), fill_value=[2.5]), np.full_like),
    _filled("nd.zeros", 0),
    _filled("np.zeros", 0),
    _filled("nd.ones", 1),
    _filled("np.ones", 1),
    _filled("nd.full", val=[3.0]),
    _filled("np.full", fill_value=[3.0]),
    Row(
        "nd.arange",
        without_inputs(**_RANGES, repeat=[1, 2]),
        lambda start, stop, step, repeat: np.arange(start, stop, step, np.float32).repeat(repeat),
        ((Call(start=3, step=0), "step must not be 0"), (Call(start=np.inf), "finite")),
        large=without_inputs(start=[_MANY]),
    ),
    Row(
        "np.arange",
        without_inputs(**_RANGES),
        lambda start, stop, step: np.arange(start, stop, step, np.float32),
        large=without_inputs(start=[_MANY]),
    ),
    Row(
        "np.eye",
        without_inputs(N=[3], M=[None, 2, 5], k=[-1, 0, 2], dtype=["int32"]),
        np.eye,
        large=without_inputs(N=[1024]),
    ),
    Row(
        "nd.eye",
        without_inputs(N=[3], M=[0, 2, 5], k=[-1, 0, 1]),
        lambda N, M, k: np.eye(N, M or N, k, np.float32),
        large=without_inputs(N=[1024]),
    ),
    Row("np.identity", without_inputs(n=[1, 3], dtype=["int32", "float64"]), np.identity),
    _unpredictable("nd.empty", shape=[(0, 3)]),
    _unpredictable("np.empty", shape=[(0, 3)]),
]
