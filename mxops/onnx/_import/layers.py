"""Products, normalisation and softmax."""

from __future__ import annotations

from typing import Any

from mxops._base.errors import UnsupportedError
from mxops.onnx._import.tensors import Call, Tensor, imports, one_output, sym
from mxops.symbol.symbol import apply


@imports("Gemm")
def _gemm(node: Call, a: Tensor, b: Tensor, c: Tensor | None = None) -> Any:
    if a.ndim != 2:
        raise UnsupportedError("its first input must be a matrix")
    x = sym.transpose(a.symbol) if node["transA"] else a.symbol
    weight = b.symbol if node["transB"] else sym.transpose(b.symbol)
    units = b.fixed(0 if node["transB"] else 1)
    if c and c.shape == (units,) and node["alpha"] == node["beta"] == 1:
        return sym.FullyConnected(x, weight, c.symbol, num_hidden=units)
    y = sym.FullyConnected(x, weight, num_hidden=units, no_bias=True)
    y = y if node["alpha"] == 1 else y * node["alpha"]
    return sym.broadcast_add(y, c.symbol * node["beta"]) if c else y


@imports("MatMul")
def _matmul(node: Call, a: Tensor, b: Tensor) -> Any:
    if b.ndim <= 2:
        return sym.dot(a.symbol, b.symbol)
    if a.ndim == b.ndim and a.shape[:-2] == b.shape[:-2]:
        return sym.linalg.gemm2(a.symbol, b.symbol)
    return apply("_npi_matmul", "matmul", a.symbol, b.symbol)


def _trains(node: Call) -> str | None:
    if node["training_mode"] or node["spatial"] == 0:
        return "training_mode must be 0, and spatial 1"
    return one_output(node)


@imports("BatchNormalization", _trains)
def _batch_norm(node: Call, *inputs: Tensor) -> Any:
    options = {"eps": node["epsilon"], "momentum": node["momentum"], "fix_gamma": False}
    return sym.BatchNorm(*(x.symbol for x in inputs), **options)


@imports("InstanceNormalization")
def _instance_norm(node: Call, *inputs: Tensor) -> Any:
    return sym.InstanceNorm(*(x.symbol for x in inputs), eps=node["epsilon"])


@imports("GroupNormalization")
def _group_norm(node: Call, *inputs: Tensor) -> Any:
    x, gamma, beta = (x.symbol for x in inputs)
    groups, dtype = node["num_groups"], inputs[0].dtype
    if inputs[1].shape == (groups,):
        return sym.GroupNorm(x, gamma, beta, num_groups=groups, eps=node["epsilon"])
    plain = sym.ones(groups, dtype=dtype), sym.zeros(groups, dtype=dtype)
    y = sym.GroupNorm(x, *plain, num_groups=groups, eps=node["epsilon"])
    channels = (-1,) + (1,) * (inputs[0].ndim - 2)
    return sym.broadcast_add(sym.broadcast_mul(y, gamma.reshape(channels)), beta.reshape(channels))


def _over_trailing_axes(x: Tensor, axis: int, function: Any) -> Any:
    """Apply a function of the last axis to all those from `axis` on, as if they were one."""
    if axis % x.ndim == x.ndim - 1:
        return function(x.symbol)
    return sym.reshape_like(function(x.symbol.reshape((0,) * (axis % x.ndim) + (-1,))), x.symbol)


@imports("LayerNormalization", one_output)
def _layer_norm(node: Call, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Any:
    if any(y and y.shape != x.shape[node["axis"] :] for y in (scale, bias)):
        raise UnsupportedError("its scale and bias must have the shape of the normalised axes")
    gamma = scale.symbol.reshape(-1)
    beta = bias.symbol.reshape(-1) if bias else sym.zeros_like(gamma)
    return _over_trailing_axes(
        x, node["axis"], lambda y: sym.LayerNorm(y, gamma, beta, eps=node["epsilon"])
    )


@imports("LRN", lambda node: None if node["size"] % 2 else "size must be odd")
def _lrn(node: Call, x: Tensor) -> Any:
    options = {"alpha": node["alpha"], "beta": node["beta"], "knorm": node["bias"]}
    y = sym.LRN(x.symbol.reshape((0, 0, 1, -1)), nsize=node["size"], **options)
    return sym.reshape_like(y, x.symbol)


@imports("LpNormalization")
def _lp_normalization(node: Call, x: Tensor) -> Any:
    norm = sym.norm(x.symbol, ord=node["p"], axis=node["axis"], keepdims=True)
    return sym.broadcast_div(x.symbol, norm + (norm == 0))


@imports("Softmax LogSoftmax")
def _softmax(node: Call, x: Tensor) -> Any:
    softmax = sym.softmax if node.op == "Softmax" else sym.log_softmax
    if node.opset >= 13:
        return softmax(x.symbol, axis=node["axis"])
    return _over_trailing_axes(x, node["axis"], softmax)
