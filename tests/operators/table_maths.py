"""Rows for elementwise functions, reductions and matrix products."""

import definitions
import numpy as np
from rows import Call, Row, any_axis, any_shape, between, never, normal, ones, pick

_DOMAINS = {
    (0.3, 3): "sqrt rsqrt cbrt reciprocal log log2 log10 log1p",
    (-0.8, 0.8): "arcsin arccos arctanh tan",
    (1.3, 3): "arccosh",
}
_DOMAIN_OF = {name: bounds for bounds, names in _DOMAINS.items() for name in names.split()}
_UNARY = (
    "negative abs sign square reciprocal floor ceil trunc round rint sqrt cbrt logical_not exp "
    "expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh "
    "arctanh"
)
_BINARY = "add subtract multiply divide mod power maximum minimum"
_TESTS = "equal not_equal greater greater_equal less less_equal logical_and logical_or logical_xor"
_ND_NAMES = {"subtract": "sub", "multiply": "mul", "divide": "div"}


def _unary(path, definition=None, **options):
    name = path.split(".")[1]
    low, high = _DOMAIN_OF.get(name, (-3, 3))

    def sample(rng):
        return Call(rng.uniform(low, high, any_shape(rng)))

    return Row(path, sample, definition or getattr(np, name), draws=3, batched=True, **options)


def _binary(path, name, broadcast=True):
    def sample(rng):
        shape = any_shape(rng)
        shapes = [shape, shape]
        if broadcast:
            shapes = [tuple(pick(rng, size, size, 1) for size in shape) for _ in range(2)]
            shapes[0] = shapes[0][between(rng, 0, len(shape) - 1) :]
        if name in _TESTS.split():
            return Call(*(rng.integers(-1, 2, size) * 1.0 for size in shapes))
        return Call(*(rng.uniform(0.5, 3, size) for size in shapes))

    def definition(x, y):
        result = getattr(np, name)(x, y)
        return result.astype(x.dtype) if path.startswith("nd.") else result

    errors = [(Call(ones(2, 3), ones(2)), r"shapes .*\(2, 3\) and \(2,\)")]
    if path.startswith("nd."):
        errors.append((Call(ones(2), ones(2, dtype="f4")), "rhs is float32 but lhs is float64"))
    return Row(path, sample, definition, tuple(errors), draws=4)


def _nd_binary(name):
    return _binary(f"nd.broadcast_{_ND_NAMES.get(name, name).replace('less', 'lesser')}", name)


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


def _transposes(rng):
    return {"transpose_a": pick(rng, True, False), "transpose_b": pick(rng, True, False)}


def _dot(rng):
    options, inner = _transposes(rng), between(rng, 1, 5)
    rows, columns = (between(rng, 1, 4, between(rng, 1, 2)) for _ in range(2))
    lhs = normal(rng, (inner, *rows) if options["transpose_a"] else (*rows, inner))
    rhs = normal(rng, (*columns, inner) if options["transpose_b"] else (inner, *columns))
    return Call(lhs, rhs, **options)


def _dot_definition(lhs, rhs, transpose_a, transpose_b):
    return np.tensordot(lhs, rhs, (0 if transpose_a else -1, -1 if transpose_b else 0))


def _batch_dot(rng):
    options = _transposes(rng)
    lhs, rhs = normal(rng, (2, 3, 4)), normal(rng, (2, 4, 5))
    return Call(*_oriented(lhs, rhs, **options), **options)


def _oriented(lhs, rhs, transpose_a, transpose_b):
    return lhs.swapaxes(1, 2) if transpose_a else lhs, rhs.swapaxes(1, 2) if transpose_b else rhs


def _stacks(rng):
    lhs = pick(rng, (4,), (3, 4), (2, 3, 4), (5, 1, 3, 4))
    return Call(normal(rng, lhs), normal(rng, pick(rng, (4,), (4, 2), (2, 4, 3))))


def _where(rng, *condition_shapes):
    condition = rng.integers(0, 2, pick(rng, *condition_shapes)).astype(np.int32)
    return Call(condition, normal(rng, (3, 4)), normal(rng, (3, 4)))


def _clip(rng):
    return Call(normal(rng), a_min=-0.5, a_max=0.75)


_MISMATCH = ((Call(ones(2, 3), ones(4, 2)), "differ in size: 3 and 4"),)

ROWS = [
    *(_unary(f"np.{name}") for name in f"{_UNARY} isnan isinf isfinite".split()),
    *(_unary(f"nd.{name}") for name in _UNARY.replace(" logical_not", "").split()),
    _unary("nd.logical_not", lambda x: (x == 0) * 1.0),
    _unary("nd.rsqrt", lambda x: x**-0.5),
    _unary("nd.erf", definitions.erf),
    _unary("npx.erf", definitions.erf),
    *(_binary(f"np.{name}", name) for name in f"{_BINARY} {_TESTS} floor_divide".split()),
    *(_nd_binary(name) for name in f"{_BINARY} {_TESTS}".split()),
    *(
        _binary(f"nd.elemwise_{_ND_NAMES.get(name, name)}", name, broadcast=False)
        for name in ("add", "subtract", "multiply", "divide")
    ),
    Row(
        "nd.add_n",
        lambda rng: Call(*normal(rng, (between(rng, 1, 4), 2, 3))),
        lambda *terms: sum(terms),
        ((Call(), "one or more arrays"), (Call(ones(2), ones(1)), "shapes must be equal")),
    ),
    Row("nd.clip", _clip, np.clip),
    Row("np.clip", _clip, np.clip, ((Call(ones(2)), "one of a_min and a_max"),)),
    Row(
        "nd.where",
        lambda rng: _where(rng, (3, 4), (3,)),
        lambda condition, x, y: np.where(condition.reshape(3, -1), x, y),
        ((Call(ones(4), ones(3, 4), ones(3, 4)), "condition must have shape"),),
    ),
    Row("np.where", lambda rng: _where(rng, (3, 4), (4,), (2, 1, 1)), np.where),
    *(
        _reduction(f"nd.{name}", options=_nd_options)
        for name in ("sum", "mean", "prod", "max", "min")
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
    Row("nd.dot", _dot, _dot_definition, _MISMATCH, draws=12),
    Row(
        "nd.batch_dot",
        _batch_dot,
        lambda lhs, rhs, **options: np.matmul(*_oriented(lhs, rhs, **options)),
        ((Call(ones(2, 3, 4), ones(3, 4, 2)), "equal batches"),),
        npx="batch_dot",
        draws=12,
    ),
    Row("np.dot", _stacks, np.dot, _MISMATCH, draws=16),
    # Where both stacks broadcast, MXNet 2.0's gradient disagrees with finite differences.
    Row(
        "np.matmul",
        _stacks,
        np.matmul,
        _MISMATCH,
        draws=16,
        mxnet=lambda call: call.inputs[0].ndim < 4,
    ),
]
