"""Rows for elementwise functions."""

import definitions
import numpy as np
from rows import Call, Row, any_shape, between, normal, ones, pick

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


def _where(rng, *condition_shapes):
    condition = rng.integers(0, 2, pick(rng, *condition_shapes)).astype(np.int32)
    return Call(condition, normal(rng, (3, 4)), normal(rng, (3, 4)))


def _clip(rng):
    return Call(normal(rng), a_min=-0.5, a_max=0.75)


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
]
