"""Containers, dense layers and normalisation."""

from __future__ import annotations

from typing import Any

from mxops._base.attributes import ShapeLike, parse_fraction, parse_int
from mxops._base.dtypes import DTypeLike, parse_dtype
from mxops.gluon.block import Block as Block
from mxops.gluon.block import HybridBlock as HybridBlock
from mxops.gluon.nn._arguments import deferrable_size, describe_mapping
from mxops.gluon.nn._containers import (
    Concatenate,
    HybridConcatenate,
    HybridLambda,
    HybridSequential,
    Identity,
    Lambda,
    Sequential,
)
from mxops.gluon.nn._norms import (
    BatchNorm,
    BatchNormReLU,
    GroupNorm,
    InstanceNorm,
    LayerNorm,
    SyncBatchNorm,
)
from mxops.gluon.nn._norms import _BatchNorm as _BatchNorm
from mxops.gluon.nn.activations import Activation as Activation
from mxops.gluon.nn.activations import optional_activation

__all__ = ["Dense", "Dropout", "Embedding", "Flatten", "HybridLambda", "Identity", "Lambda"]
__all__ += ["Concatenate", "HybridConcatenate", "HybridSequential", "Sequential"]
__all__ += ["BatchNorm", "BatchNormReLU", "GroupNorm", "InstanceNorm", "LayerNorm", "SyncBatchNorm"]


class Dense(HybridBlock):
    """Give `activation(x @ weight.T + bias)`, per sample or, without `flatten`, per row."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._flatten = flatten
        self._units = parse_int("units", units, minimum=0)
        self._in_units = deferrable_size("in_units", in_units)

        def parameter(name: str, init: Any, *shape: int) -> Any:
            options = {"shape": shape, "init": init, "dtype": dtype}
            return self.params.get(name, allow_deferred_init=True, **options)

        self.weight = parameter("weight", weight_initializer, self._units, self._in_units)
        self.bias = parameter("bias", bias_initializer, self._units) if use_bias else None
        with self.name_scope():
            self.act = optional_activation(activation)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = F.FullyConnected(x, weight, bias, self._units, bias is None, self._flatten, name="fwd")
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({describe_mapping(self.weight)}, {self.act or 'linear'})"


class Dropout(HybridBlock):
    """In training, zero a fraction `rate` of the elements, with one draw along each of `axes`."""

    def __init__(self, rate: float, axes: ShapeLike = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        parse_fraction("rate", rate)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if not self._rate:
            return F.identity(x)
        return F.Dropout(x, p=self._rate, axes=self._axes, cudnn_off=False, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Embedding(HybridBlock):
    """Look up a learnt vector of `output_dim` for each index below `input_dim`."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "input_dim": input_dim,
            "output_dim": output_dim,
            "dtype": dtype,
            "sparse_grad": sparse_grad,
        }
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            init=weight_initializer,
            dtype=dtype,
            allow_deferred_init=True,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._kwargs["dtype"] = parse_dtype(dtype).name

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return F.Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return "{}({input_dim} -> {output_dim}, {dtype})".format(
            type(self).__name__, **self._kwargs
        )


class Flatten(HybridBlock):
    """Make each sample one row."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__
