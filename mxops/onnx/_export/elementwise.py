"""Functions of each element, as tables."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxops.onnx._export.graph import Call, Value, exports


def _cube_root(x: Any) -> Any:
    return x.Sign() * x.Abs().Pow(1 / 3)


def _round(x: Any) -> Any:
    """Round halves away from zero. Adding a half first would round twice."""
    whole = x.Abs().Floor()
    return x.Sign() * (whole + (x.Abs() - whole).GreaterOrEqual(0.5).astype(x.dtype))


def _log1p(x: Any) -> Any:
    """Correct for the rounding of 1 + x, which would swamp a small x."""
    near = x + 1
    return near.Equal(near + 1).Where(
        near.Log(), near.Equal(1).Where(x, near.Log() * (x / (near - 1)))
    )


def _expm1(x: Any) -> Any:
    return x.Abs().Less(1).Where((x / 2).Tanh() * (x.Exp() + 1), x.Exp() - 1)


def _truth(x: Any) -> Any:
    return x.astype(bool)


def _modulo(x: Any, y: Any) -> Any:
    """Take the sign of the divisor, as Python does. A divisor of zero gives zero."""
    if x.dtype.kind in "iu":
        return x.Mod(y.Equal(0).Where(1, y))
    rest = x.Mod(y, fmod=1)
    return y.Equal(0).Where(0, (rest.Sign() * y).Less(0).Where(rest + y, rest))


def _plain(op: str) -> Callable[..., Any]:
    return lambda x, *rest: x.graph.add(op, x, *rest)


_SAME_NAME = "abs ceil cos cosh erf exp floor log reciprocal relu sigmoid sign sin sinh softsign"
UNARY: dict[str, Callable[[Any], Any]] = {
    **{name: _plain(name.title()) for name in f"{_SAME_NAME} sqrt tan tanh".split()},
    **{f"arc{x}": _plain(f"A{x}") for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "negative": _plain("Neg"),
    "square": lambda x: x * x,
    "rsqrt": lambda x: x.Sqrt().Reciprocal(),
    "cbrt": _cube_root,
    "rcbrt": lambda x: _cube_root(x).Reciprocal(),
    "log2": lambda x: x.Log() / math.log(2),
    "log10": lambda x: x.Log() / math.log(10),
    "log1p": _log1p,
    "expm1": _expm1,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "round": _round,
    "trunc": lambda x: x.Sign() * x.Abs().Floor(),
    "logical_not": lambda x: _truth(x).Not(),
    "log_sigmoid": lambda x: x.Neg().Softplus().Neg(),
    "mish": lambda x: x * x.Softplus().Tanh(),
}
# By NumPy's name: the names after `broadcast_` and `_`, and the function.
BINARY: dict[str, tuple[str, str, Callable[[Any, Any], Any]]] = {
    "add": ("add", "plus", _plain("Add")),
    "subtract": ("sub", "minus", _plain("Sub")),
    "multiply": ("mul", "mul", _plain("Mul")),
    "divide": ("div", "div", _plain("Div")),
    "power": ("power", "power", _plain("Pow")),
    "mod": ("mod", "mod", _modulo),
    "maximum": ("maximum", "maximum", _plain("Max")),
    "minimum": ("minimum", "minimum", _plain("Min")),
    "hypot": ("hypot", "hypot", lambda x, y: (x * x + y * y).Sqrt()),
    "equal": ("equal", "equal", _plain("Equal")),
    "not_equal": ("not_equal", "not_equal", lambda x, y: x.Equal(y).Not()),
    "greater": ("greater", "greater", _plain("Greater")),
    "greater_equal": ("greater_equal", "greater_equal", _plain("GreaterOrEqual")),
    "less": ("lesser", "lesser", _plain("Less")),
    "less_equal": ("lesser_equal", "lesser_equal", _plain("LessOrEqual")),
    "logical_and": ("logical_and", "logical_and", lambda x, y: _truth(x).And(_truth(y))),
    "logical_or": ("logical_or", "logical_or", lambda x, y: _truth(x).Or(_truth(y))),
    "logical_xor": ("logical_xor", "logical_xor", lambda x, y: _truth(x).Xor(_truth(y))),
}


def _of_arrays(function: Callable[..., Any], node: Call, *inputs: Value) -> Any:
    return function(*inputs)


def _with_scalar(function: Callable[..., Any], node: Call, x: Value) -> Any:
    scalar = node.graph.constant(float(node["scalar"])).astype(x.dtype)
    return function(scalar, x) if node.op.startswith("_r") else function(x, scalar)


def _promoted(function: Callable[..., Any], node: Call, *inputs: Value) -> Any:
    """Apply a function of NumPy's, whose operands may be numbers or differ in dtype."""
    arrays, dtype = list(inputs), node.dtypes[0]
    given = [node.get(key) for key in ("x1", "x2")] if "x2" in node.attributes else [None]
    numbers = [x if isinstance(x, (int, float, str)) else None for x in given]
    if dtype.kind == "b":
        dtype = np.result_type(*(x.dtype for x in inputs), *(x for x in numbers if x is not None))
    operands = [arrays.pop(0) if x is None else node.graph.constant(float(x)) for x in numbers]
    return function(*(x.astype(dtype) for x in operands))


def _register() -> None:
    bind = functools.partial
    for name, unary in UNARY.items():
        exports(name)(bind(_of_arrays, unary))
        exports(f"_npi_{name}")(bind(_promoted, unary))
    for name, (broadcast, short, binary) in BINARY.items():
        exports(f"broadcast_{broadcast} elemwise_{broadcast} _{short}")(bind(_of_arrays, binary))
        exports(f"_{short}_scalar _r{short}_scalar")(bind(_with_scalar, binary))
        exports(f"_npi_{name}")(bind(_promoted, binary))


_register()


@exports(
    "_copy BlockGrad MakeLoss make_loss Cast amp_cast LinearRegressionOutput MAERegressionOutput "
    "SVMOutput IdentityAttachKLSparseReg _contrib_gradientmultiplier"
)
def _unchanged(node: Call, x: Value, *unread: Value) -> Value:
    """Every result is cast to its dtype after its converter."""
    return x


@exports("amp_multicast")
def _each_unchanged(node: Call, *inputs: Value) -> Any:
    return inputs


@exports("Dropout", lambda node: "it drops at inference too" if node["mode"] == "always" else None)
def _dropout(node: Call, x: Value) -> Value:
    return x


@exports("LogisticRegressionOutput")
def _logistic(node: Call, x: Value, label: Value) -> Any:
    return x.Sigmoid()


@exports("Activation")
def _activation(node: Call, x: Value) -> Any:
    return x.Softplus() if node["act_type"] == "softrelu" else UNARY[node["act_type"]](x)


@exports("LeakyReLU")
def _leaky(node: Call, x: Value, gamma: Value | None = None) -> Any:
    kind = node["act_type"]
    if gamma is not None:
        per_channel = gamma.ndim == 1 and x.ndim > 2
        return x.PRelu(gamma.reshape((-1,) + (1,) * (x.ndim - 2)) if per_channel else gamma)
    if kind == "gelu":
        return x * 0.5 * ((x * math.sqrt(0.5)).Erf() + 1)
    if kind == "rrelu":
        return x.LeakyRelu(alpha=(node["lower_bound"] + node["upper_bound"]) / 2)
    if kind == "selu":
        return x.Selu()
    return (x.Elu if kind == "elu" else x.LeakyRelu)(alpha=float(node["slope"]))


@exports("hard_sigmoid")
def _hard_sigmoid(node: Call, x: Value) -> Any:
    return x.HardSigmoid(alpha=float(node["alpha"]), beta=float(node["beta"]))


@exports("clip")
def _clip(node: Call, x: Value) -> Any:
    return x.Clip(float(node["a_min"]), float(node["a_max"]))


@exports("smooth_l1")
def _smooth_l1(node: Call, x: Value) -> Any:
    square = node["scalar"] ** 2
    return x.Abs().Less(1 / square).Where(x * x * (square / 2), x.Abs() - 0.5 / square)


@exports("add_n")
def _add_n(node: Call, *inputs: Value) -> Any:
    return functools.reduce(lambda x, y: x + y, inputs)


@exports("where")
def _where(node: Call, condition: Value, x: Value, y: Value) -> Any:
    chosen = _truth(condition)
    if condition.ndim < x.ndim:  # it picks rows
        chosen = chosen.Unsqueeze(list(range(1, x.ndim)))
    return chosen.Where(x, y)


@exports("zeros_like ones_like")
def _filled_like(node: Call, x: Value) -> Any:
    return node.filled(x.sizes, node.op == "ones_like", node.dtypes[0])


@exports("_contrib_div_sqrt_dim")
def _div_sqrt_dim(node: Call, x: Value) -> Any:
    return x / math.sqrt(x.fixed(-1))


@exports("one_hot")
def _one_hot(node: Call, indices: Value) -> Any:
    hot = indices.astype(np.int64).Unsqueeze([-1]).Equal(node.positions(node["depth"]))
    return hot.Where(node.graph.constant(node["on_value"], node.dtypes[0]), node["off_value"])
