"""Dense layers, embeddings and norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops.convert.pytorch.reductions import centred
from mxops.convert.pytorch.tensors import Call, Tensor, imports, sym


@imports("linear", lambda node: None if node["weight"].ndim == 2 else "weight must be a matrix")
def _linear(node: Call, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    options = {"num_hidden": weight.size(0), "flatten": False}
    if bias and bias.dims == weight.dims[:1]:
        return sym.FullyConnected(x.symbol, weight.symbol, bias.symbol, **options)
    y = sym.FullyConnected(x.symbol, weight.symbol, no_bias=True, **options)
    return sym.broadcast_add(y, bias.symbol) if bias else y


@imports("embedding", lambda node: node["scale_grad_by_freq"] and "scale_grad_by_freq is set")
def _embedding(node: Call, weight: Tensor, index: Tensor) -> Any:
    table = weight.symbol
    if node["padding_idx"] >= 0:  # that row does not learn
        frozen = sym.BlockGrad(table)
        learns = node.constant(np.arange(weight.size(0)) != node["padding_idx"])
        table = sym.where(learns, table, frozen)
    y = sym.take(table, index.symbol, mode="raise")
    return y if index.ndim else y.reshape((-1,))


def _affine(node: Call, size: int, weight: Tensor | None, bias: Tensor | None) -> list[Any]:
    return [
        x.symbol if x else node.constant(np.full(size, neutral, node.result.dtype))
        for x, neutral in ((weight, 1), (bias, 0))
    ]


def _normalized(x: Any, axes: Sequence[int], eps: float, *affine: Any) -> Any:
    """Divide by the root of the mean square. Then scale and shift, by what is not None."""
    power = sym.mean(sym.square(x), axis=tuple(axes), keepdims=True)
    y = sym.broadcast_mul(x, sym.rsqrt(power + eps))
    for apply, operand in zip((sym.broadcast_mul, sym.broadcast_add), affine, strict=False):
        y = y if operand is None else apply(y, operand)
    return y


def _unusual_statistics(node: Call) -> str | None:
    if not node["running_mean"]:
        return None
    if node["use_input_stats"]:
        return "running statistics can be updated only by batch norm"
    if node["training"] and not node.training:
        return "running statistics can be updated only in training mode"
    return None


@imports("batch_norm instance_norm", _unusual_statistics)
def _batch_norm(
    node: Call, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Any:
    eps = node["eps"]
    if not mean and node.op == "instance_norm":
        return sym.InstanceNorm(x.symbol, *_affine(node, x.size(1), weight, bias), eps=eps)
    if not mean:
        axes, shape = (0, *range(2, x.ndim)), (-1,) + (1,) * (x.ndim - 2)
        affine = (y and y.symbol.reshape(shape) for y in (weight, bias))
        return _normalized(centred(x.symbol, axes), axes, eps, *affine)
    if node["training"]:
        node.variances.append((variance.symbol.name, math.prod(x.present_shape) // mean.size(0)))
    return sym.BatchNorm(
        x.symbol,
        *_affine(node, mean.size(0), weight, bias),
        mean.symbol,
        variance.symbol,
        eps=eps,
        momentum=1 - node["momentum"],
        fix_gamma=False,
        # A graph for inference keeps the layer able to train, for the sake of its export.
        use_global_stats=node.op == "instance_norm" or (node.training and not node["training"]),
    )


@imports("group_norm")
def _group_norm(node: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Any:
    affine = _affine(node, x.size(1), weight, bias)
    return sym.GroupNorm(x.symbol, *affine, num_groups=node["num_groups"], eps=node["eps"])


@imports("layer_norm rms_norm")
def _layer_norm(node: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None = None) -> Any:
    axes = tuple(range(x.ndim - len(node["normalized_shape"]), x.ndim))
    eps = node["eps"]
    if node.op == "layer_norm" and len(axes) == 1:
        return sym.LayerNorm(x.symbol, *_affine(node, x.size(-1), weight, bias), eps=eps)
    if eps is None:
        eps = float(np.finfo(np.float64 if x.dtype == np.float64 else np.float32).eps)
    data = centred(x.symbol, axes) if node.op == "layer_norm" else x.symbol
    return _normalized(data, axes, eps, *(y and y.symbol for y in (weight, bias)))


@imports("_weight_norm")
def _weight_norm(node: Call, direction: Tensor, length: Tensor) -> Any:
    axes = tuple(axis for axis in range(direction.ndim) if axis != node["dim"])
    norm = sym.sqrt(sym.sum(sym.square(direction.symbol), axis=axes, keepdims=True))
    return sym.broadcast_mul(direction.symbol, sym.broadcast_div(length.symbol, norm))
