"""Products, normalisation and softmax."""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._base.dtypes import INT64
from mxops._base.errors import UnsupportedError
from mxops.onnx._export.graph import Call, Value, exports, without


@exports("FullyConnected")
def _fully_connected(node: Call, x: Value, weight: Value, bias: Value | None = None) -> Any:
    biases = [bias] if bias else []
    if x.ndim == 2 or node["flatten"]:
        return (x if x.ndim == 2 else x.Flatten(axis=1)).Gemm(weight, *biases, transB=1)
    return sum(biases, x.MatMul(weight.Transpose(perm=[1, 0])))


def _swapped(x: Value, wanted: bool) -> Any:
    order = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    return x.Transpose(perm=order) if wanted and x.ndim > 1 else x


def _rows_elsewhere(node: Call) -> str | None:
    return "axis must be -2" if node.get("axis", -2) != -2 else None


@exports("dot batch_dot _linalg_gemm2 _npi_matmul _np_dot", _rows_elsewhere)
def _product(node: Call, a: Value, b: Value) -> Any:
    if node.op in ("dot", "_np_dot") and not 0 < min(a.ndim, b.ndim) <= max(a.ndim, b.ndim) <= 2:
        raise UnsupportedError("the operands must have 1 or 2 dimensions")
    result = _swapped(a, node.get("transpose_a")).MatMul(_swapped(b, node.get("transpose_b")))
    if a.ndim == b.ndim == len(node.shapes[0]) == 1:
        return result.Reshape([1])
    return result if node.get("alpha", 1) == 1 else result * node["alpha"]


@exports("Embedding")
def _embedding(node: Call, indices: Value, weight: Value) -> Any:
    return weight.Gather(indices.astype(INT64).Max(0).Min(weight.fixed(0) - 1), axis=0)


@exports(
    "BatchNorm BatchNorm_v1 _contrib_SyncBatchNorm _contrib_BatchNormWithReLU",
    without("output_mean_var"),
)
def _batch_norm(node: Call, x: Value, gamma: Value, *rest: Value) -> Any:
    if node["fix_gamma"]:
        gamma = node.graph.constant(np.ones(gamma.fixed(0)), gamma.dtype)
    axis, order = node.get("axis", 1) % x.ndim, list(range(max(x.ndim, 2)))
    y = x.Unsqueeze([1]) if x.ndim == 1 else x
    order[1], order[axis] = axis, 1
    y = y if axis == 1 else y.Transpose(perm=order)
    y = y.astype(gamma.dtype).BatchNormalization(gamma, *rest, epsilon=float(node["eps"]))
    y = y if axis == 1 else y.Transpose(perm=order)
    y = y.Squeeze([1]) if x.ndim == 1 else y
    return y.Relu() if node.op.endswith("ReLU") else y


@exports("InstanceNorm")
def _instance_norm(node: Call, x: Value, gamma: Value, beta: Value) -> Any:
    return x.InstanceNormalization(gamma, beta, epsilon=float(node["eps"]))


@exports("LayerNorm", without("output_mean_var"))
def _layer_norm(node: Call, x: Value, gamma: Value, beta: Value) -> Any:
    axis, order = node["axis"] % x.ndim, list(range(x.ndim))
    order[-1], order[axis] = axis, order[-1]
    is_last = axis == x.ndim - 1
    y = x if is_last else x.Transpose(perm=order)
    y = y.LayerNormalization(gamma, beta, axis=-1, epsilon=float(node["eps"]))
    return y if is_last else y.Transpose(perm=order)


@exports("GroupNorm", without("output_mean_var"))
def _group_norm(node: Call, x: Value, gamma: Value, beta: Value) -> Any:
    groups, eps = node["num_groups"], float(node["eps"])
    per_group = gamma.fixed(0) == groups
    plain = np.ones(groups, x.dtype), np.zeros(groups, x.dtype)
    y = x.Reshape([0, groups, -1])
    y = y.InstanceNormalization(*((gamma, beta) if per_group else plain), epsilon=eps)
    y, channels = y.Reshape(x.sizes), (-1,) + (1,) * (x.ndim - 2)
    return y if per_group else y * gamma.reshape(channels) + beta.reshape(channels)


@exports("L2Normalization")
def _l2_normalization(node: Call, x: Value) -> Any:
    axes = {"instance": range(1, x.ndim), "channel": [1], "spatial": range(2, x.ndim)}
    return x / ((x * x).ReduceSum(list(axes[node["mode"]])) + node["eps"]).Sqrt()


@exports("LRN")
def _lrn(node: Call, x: Value) -> Any:
    alpha, beta, bias = (float(node[key]) for key in ("alpha", "beta", "knorm"))
    return x.LRN(alpha=alpha, beta=beta, bias=bias, size=node["nsize"])


@exports("softmax log_softmax softmin", without("use_length"))
def _softmax(node: Call, x: Value, *length: Value) -> Any:
    if length:
        raise UnsupportedError("a length cannot be exported")
    scale = (-1 if node.op == "softmin" else 1) * (node["temperature"] or 1)
    y = x.astype(node.dtypes[0])
    y = y if scale == 1 else y / scale
    return (y.LogSoftmax if node.op == "log_softmax" else y.Softmax)(axis=node["axis"])


@exports("SoftmaxOutput SoftmaxActivation")
def _class_softmax(node: Call, x: Value, *label: Value) -> Any:
    if node.get("multi_output") or node.get("mode") == "channel":
        return x.Softmax(axis=1)
    if x.ndim == 2 or node.get("preserve_shape", True):
        return x.Softmax(axis=-1)
    return x.Flatten(axis=1).Softmax(axis=1).Reshape(x.sizes)


@exports("_image_normalize")
def _normalize_image(node: Call, x: Value) -> Any:
    mean, std = (np.reshape(node[key], (-1, 1, 1)).astype(x.dtype) for key in ("mean", "std"))
    return (x - mean) / std


@exports("_image_to_tensor")
def _image_to_tensor(node: Call, x: Value) -> Any:
    order = [0, 3, 1, 2] if x.ndim == 4 else [2, 0, 1]
    return x.astype(node.dtypes[0]).Transpose(perm=order) / 255
