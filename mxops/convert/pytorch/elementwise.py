"""Arithmetic, comparisons, activations and random masks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxops.convert.pytorch.shapes import expanded
from mxops.convert.pytorch.tensors import Call, Tensor, imports, sym

_SAME_NAME = """
    abs sign ceil floor trunc exp expm1 log log2 log10 log1p sqrt rsqrt square reciprocal erf erfinv
    sin cos tan sinh cosh tanh relu sigmoid log_sigmoid mish
"""
_RENAMED = {"neg": "negative", "sgn": "sign", "absolute": "abs"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def _hard_sigmoid(node: Call, x: Any) -> Any:
    return sym.hard_sigmoid(x, alpha=1 / 6, beta=0.5)


def _gelu(node: Call, x: Any) -> Any:
    if node["approximate"] == "none":
        return sym.LeakyReLU(x, act_type="gelu")
    return x * sym.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))


def _softplus(node: Call, x: Any) -> Any:
    scaled = x * node["beta"]
    soft = sym.Activation(scaled, act_type="softrelu") / node["beta"]
    return sym.where(scaled > node["threshold"], x, soft)


def _elu(x: Any, slope: float, rate: float = 1) -> Any:
    if rate == 1:
        return sym.LeakyReLU(x, act_type="elu", slope=slope)
    return sym.LeakyReLU(x * rate, act_type="elu", slope=slope * rate) / rate


def _times(x: Any, factor: Any) -> Any:
    return x if factor in (None, 1) else x * factor


def _between(x: Any, low: float, high: float) -> Any:
    return sym.clip(x, a_min=low, a_max=high)


_FORMULAS: dict[str, Callable[[Call, Any], Any]] = {
    "relu6": lambda node, x: _between(x, 0, 6),
    "hardtanh": lambda node, x: _between(x, node["min_val"], node["max_val"]),
    "hardsigmoid": _hard_sigmoid,
    "hardswish": lambda node, x: x * _hard_sigmoid(node, x),
    "silu": lambda node, x: x * sym.sigmoid(x),
    "gelu": _gelu,
    "softplus": _softplus,
    "leaky_relu": lambda node, x: sym.LeakyReLU(x, act_type="leaky", slope=node[1]),
    "elu": lambda node, x: _times(_elu(x, node["alpha"], node["input_scale"]), node["scale"]),
    "celu": lambda node, x: _elu(x / node["alpha"], 1) * node["alpha"],
    "selu": lambda node, x: sym.LeakyReLU(x, act_type="selu"),
    "threshold": lambda node, x: sym.where(x <= node[1], sym.ones_like(x) * node[2], x),
    "hardshrink": lambda node, x: x * (sym.abs(x) > node["lambd"]),
    "softshrink": lambda node, x: x - _between(x, -node["lambd"], node["lambd"]),
    "logical_not": lambda node, x: sym.logical_not(x),
}


@imports(" ".join([_SAME_NAME, *_RENAMED, *_FORMULAS]))
def _unary(node: Call, x: Tensor) -> Any:
    data = x.astype(node.result.dtype)
    if node.op in _FORMULAS:
        return _FORMULAS[node.op](node, data)
    return getattr(sym, _RENAMED.get(node.op, node.op))(data)


@imports("prelu")
def _prelu(node: Call, x: Tensor, weight: Tensor) -> Any:
    return sym.LeakyReLU(x.symbol, gamma=weight.symbol, act_type="prelu")


@imports("glu")
def _glu(node: Call, x: Tensor) -> Any:
    values, gates = sym.split(x.symbol, num_outputs=2, axis=x.axis(node["dim"]))
    return values * sym.sigmoid(gates)


def _operand(node: Call, value: Any, dtype: Any) -> Any:
    if isinstance(value, Tensor):
        return value.astype(dtype)
    return node.constant(np.array(value).astype(dtype))


# For each: the operator for two tensors, for a number on the right, and for one on the left.
_BINARY = {
    "add": ("add", "plus", "plus"),
    "sub": ("sub", "minus", "rminus"),
    "mul": ("mul", "mul", "mul"),
    "div true_divide": ("div", "div", "rdiv"),
    "pow": ("power", "power", "rpower"),
    "remainder": ("mod", "mod", "rmod"),
    "maximum": ("maximum",) * 3,
    "minimum": ("minimum",) * 3,
}
_TESTS = {
    "eq": ("equal",) * 3,
    "ne": ("not_equal",) * 3,
    "gt": ("greater", "greater", "lesser"),
    "ge": ("greater_equal", "greater_equal", "lesser_equal"),
    "lt": ("lesser", "lesser", "greater"),
    "le": ("lesser_equal", "lesser_equal", "greater_equal"),
}
_FORMS = {name: forms for names, forms in (_BINARY | _TESTS).items() for name in names.split()}


def combined(op: str, a: Any, b: Any, dtype: Any, alpha: Any = None) -> Any:
    """Apply a binary operator, in `dtype`, to tensors or to a tensor and a number."""
    both, right, left = _FORMS[op]
    x, y = (value.astype(dtype) if isinstance(value, Tensor) else value for value in (a, b))
    y = _times(y, alpha)
    if not isinstance(b, Tensor):
        return getattr(sym._internal, f"_{right}_scalar")(x, scalar=y + 0)
    if not isinstance(a, Tensor):
        return getattr(sym._internal, f"_{left}_scalar")(y, scalar=x + 0)
    alike = a.dims == b.dims and both in ("add", "sub", "mul", "div")
    return getattr(sym, f"{'elemwise' if alike else 'broadcast'}_{both}")(x, y)


def _on_booleans(node: Call) -> str | None:
    if node.result.dtype.kind == "b" and node.op != "mul":
        return "arithmetic on booleans cannot be imported"
    return None


@imports(" ".join([*_BINARY, "rsub floor_divide"]), _on_booleans)
def _binary(node: Call, *tensors: Any) -> Any:
    a, b, dtype = node[0], node[1], node.result.dtype
    if node.op == "rsub":
        return combined("sub", b, a, dtype, node["alpha"])
    rounding = "floor" if node.op == "floor_divide" else node["rounding_mode"]
    if rounding:
        return getattr(sym, rounding)(combined("div", a, b, np.float64)).astype(dtype)
    return combined(node.op, a, b, dtype, node["alpha"])


@imports(" ".join(_TESTS))
def _comparison(node: Call, *tensors: Any) -> Any:
    a, b = node[0], node[1]
    dtype = a.dtype
    if dtype.kind in "biu" or (isinstance(b, Tensor) and b.ndim and b.dtype != dtype):
        same = isinstance(b, Tensor) and b.dtype == dtype and dtype.kind != "b"
        dtype = dtype if same else np.dtype(np.float64)
    return combined(node.op, a, b, dtype).astype(node.result.dtype)


def _not_boolean(node: Call) -> str | None:
    return None if node.result.dtype.kind == "b" else "it must be on booleans"


@imports("bitwise_not", _not_boolean)
def _not(node: Call, x: Tensor) -> Any:
    return sym.logical_not(x.symbol)


@imports("logical_and logical_or logical_xor __and__ __or__ __xor__", _not_boolean)
@imports("bitwise_and bitwise_or bitwise_xor", _not_boolean)
def _logical(node: Call, *tensors: Any) -> Any:
    operator = getattr(sym, f"broadcast_logical_{node.op.strip('_').rpartition('_')[2]}")
    return operator(*(_operand(node, node[at], bool) for at in (0, 1)))


@imports("clamp clip clamp_min clamp_max")
def _clamp(node: Call, x: Tensor, *bounds: Any) -> Any:
    low, high, dtype = node["min"], node["max"], node.result.dtype
    if isinstance(low, (int, float)) and isinstance(high, (int, float)) and low <= high:
        return _between(x.astype(dtype), low, high)
    for op, bound in ("maximum", low), ("minimum", high):
        if bound is not None:
            x = Tensor(dtype, node.result.dims, combined(op, x, bound, dtype))
    return x.symbol


@imports("where masked_fill")
def _where(node: Call, *tensors: Any) -> Any:
    def spread(value: Any, dtype: Any) -> Any:
        dims = value.dims if isinstance(value, Tensor) else ()
        return expanded(node, _operand(node, value, dtype), dims, node.result.dims)

    mask, *choices = (node[at] for at in ((0, 1, 2) if node.op == "where" else (1, 2, 0)))
    return sym.where(spread(mask, bool), *(spread(x, node.result.dtype) for x in choices))


@imports("addcmul addcdiv")
def _add_product(node: Call, x: Tensor, a: Tensor, b: Tensor) -> Any:
    product = combined(node.op.removeprefix("addc"), a, b, node.result.dtype)
    return sym.broadcast_add(x.astype(node.result.dtype), _times(product, node["value"]))


@imports("dropout feature_dropout")
def _dropout(node: Call, x: Tensor) -> Any:
    if not node["p"] or (node.training and not node["train"]):
        return x.symbol
    if node["p"] == 1 and node["train"]:
        return x.symbol * 0
    axes = tuple(range(2, x.ndim)) if node.op == "feature_dropout" else ()
    mode = "always" if node["train"] and not node.training else "training"
    return sym.Dropout(x.symbol, p=node["p"], mode=mode, axes=axes)


@imports(
    "rand rand_like randn randn_like uniform normal_ bernoulli",
    lambda node: node["generator"] and "a torch.Generator cannot be imported",
)
def _random(node: Call, *tensors: Tensor) -> Any:
    result = node.result
    model = expanded(node, node.constant(np.float32(0)), (), result.dims)
    if node.op.startswith(("randn", "normal")):
        scale = 1 if node["std"] is None else node["std"]
        return sym.random.normal_like(model, node["mean"] or 0, scale).astype(result.dtype)
    high = 1 if node["to"] is None else node["to"]
    draws = sym.random.uniform_like(model, node["from"] or 0, high)
    if node.op == "bernoulli":
        chance = node[0] if node["p"] is None else node["p"]
        draws = combined("lt", Tensor(np.dtype(np.float32), result.dims, draws), chance, np.float32)
    return draws.astype(result.dtype)
