"""Rows for elementwise functions."""

import numpy as np
from rows import Call, Row, any_shape, between, never, normal, of, ones, pick
from scipy import special

_DOMAINS = {
    (0.3, 3): "gamma gammaln digamma rcbrt sqrt rsqrt cbrt reciprocal log log2 log10 log1p",
    (-0.8, 0.8): "arcsin arccos arctanh tan erfinv",
    (1.3, 3): "arccosh",
}
_DOMAIN_OF = {name: bounds for bounds, names in _DOMAINS.items() for name in names.split()}
_UNARY = (
    "negative abs sign square reciprocal floor ceil trunc round rint sqrt cbrt logical_not exp "
    "expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh "
    "arctanh degrees radians conjugate real imag"
)
_BINARY = "add subtract multiply divide mod power maximum minimum hypot"
_TESTS = "equal not_equal greater greater_equal less less_equal logical_and logical_or logical_xor"
_NEW_HERE = ("conjugate", "real", "imag", "angle", "iscomplex", "isreal")
_ND_NAMES = {"subtract": "sub", "multiply": "mul", "divide": "div"}


def _unary(path, definition=None, **options):
    name = path.split(".")[-1]
    low, high = _DOMAIN_OF.get(name, (-3, 3))

    def sample(rng):
        return Call(rng.uniform(low, high, any_shape(rng)))

    if name in _NEW_HERE or (path[:2] == "nd" and name in ("digamma", "mish", "log_sigmoid")):
        options["mxnet"] = never
    return Row(path, sample, definition or getattr(np, name), draws=3, batched=True, **options)


def _binary(path, name, broadcast=True, **options):
    def sample(rng):
        shape = any_shape(rng)
        shapes = [shape, shape]
        if broadcast:
            shapes = [tuple(pick(rng, size, size, 1) for size in shape) for _ in range(2)]
            shapes[0] = shapes[0][between(rng, 0, len(shape) - 1) :]
        if name in _TESTS.split():
            return Call(*(rng.integers(-1, 2, size) * 1.0 for size in shapes))
        return Call(*(rng.uniform(0.5, 3, size) for size in shapes))

    def large(rng):
        return Call(*rng.uniform(0.5, 3, (2, *any_shape(rng))))

    def definition(x, y):
        result = getattr(np, name)(x, y)
        return result.astype(x.dtype) if path.startswith("nd.") and result.dtype == bool else result

    errors = [(Call(ones(2, 3), ones(2)), r"shapes .*\(2, 3\) and \(2,\)")]
    if path.startswith("nd."):
        errors.append((Call(ones(2), ones(2, dtype="f4")), "rhs is float32 but lhs is float64"))
    return Row(path, sample, definition, tuple(errors), draws=4, large=large, **options)


def _nd_binary(name):
    return _binary(f"nd.broadcast_{_ND_NAMES.get(name, name).replace('less', 'lesser')}", name)


def _where(rng, *condition_shapes):
    condition = rng.integers(0, 2, pick(rng, *condition_shapes)).astype(np.int32)
    return Call(condition, normal(rng, (3, 4)), normal(rng, (3, 4)))


def _clip(rng):
    return Call(normal(rng), a_min=-0.5, a_max=0.75)


def _positive_pair(rng):
    return Call(*rng.uniform(0.5, 3, (2, *any_shape(rng))))


def _on_integers(name):
    function = getattr(np, name.replace("bitwise_l", "l").replace("bitwise_r", "r"))

    def sample(rng):
        return Call(*rng.integers(0, 20, (function.nin, *any_shape(rng)), np.int32))

    errors = ((Call(*[ones(2)] * function.nin), "takes integers"),)
    return Row(f"np.{name}", sample, function, errors, draws=3)


def _smooth_l1(x, scalar):
    return np.where(abs(x) < scalar**-2, (scalar * x) ** 2 / 2, abs(x) - scalar**-2 / 2)


def _large_where(rng):
    x, y, choice = normal(rng, (3, *any_shape(rng)))
    return Call((choice > 0).astype(np.int32), x, y)


_INTEGER = (
    "gcd lcm invert bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"
)
_SPECIAL = {
    "erf": special.erf,
    "erfinv": special.erfinv,
    "gamma": special.gamma,
    "gammaln": special.gammaln,
    "digamma": special.digamma,
}

ROWS = [
    *(_unary(f"np.{name}") for name in f"{_UNARY} isnan isinf isfinite".split()),
    *(_unary(f"nd.{name}") for name in _UNARY.replace(" logical_not", "").split()),
    _unary("nd.logical_not", lambda x: (x == 0) * 1.0),
    _unary("nd.rsqrt", lambda x: x**-0.5),
    _unary("nd.rcbrt", lambda x: 1 / np.cbrt(x)),
    *(
        _unary(f"{api}.{name}", definition)
        for name, definition in _SPECIAL.items()
        for api in ("nd", "npx")
    ),
    _unary("nd.angle", np.angle),
    Row("np.angle", of(deg=[False, True]), np.angle, mxnet=never),
    *(_unary(f"np.{name}") for name in ("positive", "isposinf", "isneginf", "iscomplex", "isreal")),
    # MXNet leaves these to NumPy, and cannot record them.
    _unary("np.signbit", mxnet=never),
    _unary("np.i0", mxnet=never, constants=(0,)),
    Row("np.spacing", of(), None, draws=2, constants=(0,)),
    _binary("np.heaviside", "heaviside", mxnet=never),
    _binary("np.float_power", "float_power", mxnet=never, chooses_dtype=True),
    _binary("np.isclose", "isclose", mxnet=never),
    Row("np.divmod", _positive_pair, lambda x, y: list(np.divmod(x, y)), mxnet=never),
    Row("np.modf", of(), lambda x: list(np.modf(x)), mxnet=never),
    Row("np.frexp", of(), lambda x: list(np.frexp(x)), mxnet=never),
    Row("np.nan_to_num", of(nan=[0, 2.5]), np.nan_to_num),
    Row("np.around", of(decimals=[0]), np.around, draws=2),
    *(
        _binary(f"np.{name}", name)
        for name in ("arctan2", "logaddexp", "copysign", "fmax", "fmin", "fmod")
    ),
    Row("np.ldexp", _positive_pair, lambda x, y: x * 2**y),
    *(_on_integers(name) for name in _INTEGER.split()),
    *(
        _unary(f"nd.contrib.{name}", lambda x, name=name: getattr(np, name)(x) * 1.0, mxnet=never)
        for name in ("isnan", "isinf", "isfinite")
    ),
    _unary("nd.contrib.round_ste", np.round, differentiable=False),
    _unary("nd.contrib.sign_ste", np.sign, differentiable=False),
    Row(
        "nd.contrib.gradientmultiplier",
        of(scalar=[2.5, -1]),
        lambda x, scalar: x,
        differentiable=False,
    ),
    Row("nd.contrib.quadratic", of(a=[2], b=[-1.5], c=[3]), lambda x, a, b, c: (a * x + b) * x + c),
    _unary("nd.log_sigmoid", lambda x: -np.logaddexp(0, -x)),
    _unary("nd.mish", lambda x: x * np.tanh(np.logaddexp(0, x))),
    Row(
        "nd.hard_sigmoid",
        of(alpha=[0.25, 1], beta=[0.5, 0]),
        lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    ),
    Row(
        "nd.smooth_l1",
        of(scalar=[1, 2]),
        _smooth_l1,
        ((Call(ones(2), scalar=0), "must not be 0"),),
        npx="smooth_l1",
    ),
    *(_binary(f"np.{name}", name) for name in f"{_BINARY} {_TESTS} floor_divide".split()),
    *(_nd_binary(name) for name in f"{_BINARY} {_TESTS}".split()),
    *(
        _binary(f"nd.elemwise_{_ND_NAMES.get(name, name)}", name, broadcast=False)
        for name in ("add", "subtract", "multiply", "divide")
    ),
    Row(
        "nd.add_n",
        lambda rng: Call(*normal(rng, (pick(rng, 3, 1, 2, 4), *any_shape(rng)))),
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
        large=_large_where,
    ),
    Row("np.where", lambda rng: _where(rng, (3, 4), (4,), (2, 1, 1)), np.where, large=_large_where),
]
