"""Functions of each element, and reductions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxops._base.errors import UnsupportedError
from mxops.onnx._import.tensors import Call, Tensor, imports, one_output, sym
from mxops.onnx._library import library
from mxops.symbol.symbol import apply, combine

_SAME_NAME = """Abs Ceil Cos Cosh Erf Exp Floor Log Reciprocal Relu Sigmoid Sign Sin Sinh Softsign
Sqrt Tan Tanh Mish"""
_RENAMED = {
    **{name: name.lower() for name in _SAME_NAME.split()},
    **{f"A{x}": f"arc{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "Neg": "negative",
    "Not": "logical_not",
}
# The names after `broadcast_` and `_`.
_BINARY = {
    "Add": ("add", "plus"),
    "Sum": ("add", "plus"),
    "Mean": ("add", "plus"),
    "Sub": ("sub", "minus"),
    "Mul": ("mul", "mul"),
    "Div": ("div", "div"),
    "Pow": ("power", "power"),
    "Max": ("maximum", "maximum"),
    "Min": ("minimum", "minimum"),
}
_TESTS = {
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "lesser",
    "LessOrEqual": "lesser_equal",
    "And": "logical_and",
    "Or": "logical_or",
    "Xor": "logical_xor",
}


def _gelu(node: Call, x: Any) -> Any:
    if node["approximate"] != "tanh":
        return sym.LeakyReLU(x, act_type="gelu")
    return x * 0.5 * (sym.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)


def _elu(x: Any, alpha: float) -> Any:
    return sym.LeakyReLU(x, act_type="elu", slope=alpha)


_ACTIVATIONS: dict[str, Callable[[Call, Any], Any]] = {
    "Identity": lambda node, x: x,
    "Softplus": lambda node, x: sym.Activation(x, act_type="softrelu"),
    "LeakyRelu": lambda node, x: sym.LeakyReLU(x, slope=node["alpha"]),
    "Elu": lambda node, x: _elu(x, node["alpha"]),
    "Selu": lambda node, x: _elu(x, node["alpha"]) * node["gamma"],
    "Celu": lambda node, x: _elu(x / node["alpha"], 1) * node["alpha"],
    "Gelu": _gelu,
    "HardSigmoid": lambda node, x: sym.hard_sigmoid(x, alpha=node["alpha"], beta=node["beta"]),
    "HardSwish": lambda node, x: x * sym.hard_sigmoid(x, alpha=1 / 6, beta=0.5),
    "ThresholdedRelu": lambda node, x: sym.where(x > node["alpha"], x, sym.zeros_like(x)),
}


@imports(" ".join(_RENAMED))
def _function(node: Call, x: Tensor) -> Any:
    return apply(_RENAMED[node.op], _RENAMED[node.op], x.symbol)


@imports(" ".join(_ACTIVATIONS))
def _activation(node: Call, x: Tensor) -> Any:
    return _ACTIVATIONS[node.op](node, x.symbol)


@imports("Dropout", one_output)
def _dropout(node: Call, x: Tensor, ratio: Tensor | None = None, mode: Tensor | None = None) -> Any:
    share = ratio.numbers()[0] if ratio else 0.5 if node["ratio"] is None else node["ratio"]
    always = mode and mode.numbers()[0]
    return sym.Dropout(x.symbol, p=share, mode="always" if always else "training")


@imports("Cast CastLike")
def _cast(node: Call, x: Tensor, like: Tensor | None = None) -> Any:
    dtype = like.dtype if like else library().helper.tensor_dtype_to_np_dtype(node["to"])
    return x.symbol if dtype == x.dtype else x.symbol.astype(dtype)


def _operand(x: Tensor, dtype: Any) -> Any:
    """Give a number for a scalar constant, so that it does not become a trainable parameter."""
    if x.is_constant and x.ndim == 0 and dtype.kind == "f":
        return float(x.array)
    return x.symbol if x.dtype == dtype else x.symbol.astype(dtype)


@imports(" ".join(_BINARY))
def _arithmetic(node: Call, first: Tensor, *rest: Tensor) -> Any:
    broadcast, short = _BINARY[node.op]
    if node.op == "Pow" and first.dtype != rest[0].dtype and np.dtype(first.dtype).kind != "f":
        raise UnsupportedError("an integer base needs an exponent of its own type")

    def pair(x: Any, y: Any) -> Any:
        if isinstance(x, float) and isinstance(y, float):
            x = sym.full((1,), x, first.dtype)
        if isinstance(x, float) or isinstance(y, float):
            return combine(short, x, y)
        return apply(f"broadcast_{broadcast}", broadcast, x, y)

    result = functools.reduce(pair, (_operand(x, first.dtype) for x in (first, *rest)))
    return result / (1 + len(rest)) if node.op == "Mean" else result


@imports(" ".join(_TESTS))
def _test(node: Call, x: Tensor, y: Tensor) -> Any:
    return apply(f"broadcast_{_TESTS[node.op]}", "test", x.symbol, y.symbol).astype(bool)


@imports("Where")
def _where(node: Call, *inputs: Tensor) -> Any:
    symbols = [x.symbol for x in inputs]
    if len({x.shape for x in inputs}) > 1:
        zeros = (sym.zeros_like(x).astype(inputs[1].dtype) for x in symbols)
        canvas = functools.reduce(sym.broadcast_add, zeros)
        symbols = [sym.broadcast_add(x.astype(inputs[1].dtype), canvas) for x in symbols]
    return sym.where(*symbols)


@imports("Clip")
def _clip(node: Call, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Any:
    bounds = [y.numbers()[0] if y else node[key] for key, y in (("min", low), ("max", high))]
    if None not in bounds and bounds[0] <= bounds[1]:
        return sym.clip(x.symbol, *bounds)
    result = x.symbol if bounds[0] is None else sym.maximum(x.symbol, bounds[0])
    return result if bounds[1] is None else sym.minimum(result, bounds[1])


@imports("PRelu")
def _prelu(node: Call, x: Tensor, slope: Tensor) -> Any:
    aligned = (1,) * (x.ndim - slope.ndim) + slope.shape
    if x.ndim > 1 and {aligned[0], *aligned[2:]} == {1}:
        return sym.LeakyReLU(x.symbol, slope.symbol.reshape(-1), act_type="prelu")
    return sym.relu(x.symbol) + sym.broadcast_mul(sym.minimum(x.symbol, 0), slope.symbol)


def _log_sum_exp(x: Any, axis: Any, keepdims: bool) -> Any:
    peak = sym.clip(sym.BlockGrad(sym.max(x, axis=axis, keepdims=True)), -1e38, 1e38)
    total = sym.sum(sym.exp(sym.broadcast_sub(x, peak)), axis=axis, keepdims=True)
    return sym.sum(sym.log(total) + peak, axis=axis, keepdims=keepdims)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{f"Reduce{x.title()}": getattr(sym, x) for x in ("sum", "mean", "max", "min", "prod")},
    "ReduceL1": lambda x, **options: sym.sum(sym.abs(x), **options),
    "ReduceL2": lambda x, **options: sym.sqrt(sym.sum(x * x, **options)),
    "ReduceSumSquare": lambda x, **options: sym.sum(x * x, **options),
    "ReduceLogSum": lambda x, **options: sym.log(sym.sum(x, **options)),
    "ReduceLogSumExp": _log_sum_exp,
}


@imports(" ".join(_REDUCTIONS))
def _reduction(node: Call, x: Tensor, axes: Tensor | None = None) -> Any:
    listed, reduce = node.listed("axes", axes), _REDUCTIONS[node.op]
    if not listed and node["noop_with_empty_axes"]:
        return reduce(sym.expand_dims(x.symbol, axis=0), axis=0, keepdims=False)
    if 0 in x.shape:
        raise UnsupportedError("its input must not be empty")
    options = {"axis": tuple(listed or ()), "keepdims": bool(node["keepdims"])}
    if x.dtype == np.float16:  # which steps in between would overflow
        return reduce(x.symbol.astype(np.float32), **options).astype(x.dtype)
    return reduce(x.symbol, **options)


@imports("ArgMax ArgMin", lambda node: node["select_last_index"] and "select_last_index must be 0")
def _position_of_extreme(node: Call, x: Tensor) -> Any:
    find = sym.argmax if node.op == "ArgMax" else sym.argmin
    return find(x.symbol, axis=node["axis"], keepdims=bool(node["keepdims"])).astype(np.int64)
