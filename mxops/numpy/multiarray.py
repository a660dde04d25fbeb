"""The array class of `mx.np`."""

from __future__ import annotations

import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

from mxops._base import modes
from mxops._base.attributes import parse_choice, require_default
from mxops._base.dtypes import BOOL, DType, DTypeLike, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Adapter, Function, export, gathered, method, rename
from mxops._ops import arithmetic, creation, indexing, maths, matrix, reduction, reshape
from mxops._ops.elementwise import Operand, Predicate
from mxops._ops.promotion import np_promote
from mxops.numpy._protocols import array_function, array_ufunc


def _on_masks(function: Predicate) -> Function:
    def body(x: Array, *others: Operand) -> Any:
        for operand in x, *others:
            if not isinstance(operand, bool) and getattr(operand, "_dtype", None) != BOOL:
                raise ArgumentTypeError("&, |, ^ and ~ take boolean arrays only")
        return function(x, *others)

    body.__name__ = function.name
    return method(body)


class ndarray(FrontArray, front_end="np"):
    """A NumPy-style array. It is float32 by default, and a single value has shape ()."""

    __slots__ = ()
    __module__ = "mxops.numpy"

    _promote = staticmethod(np_promote)

    @property
    def dtype(self) -> DType:
        return self._dtype

    def __repr__(self) -> str:
        values = np.array2string(self._host_values(), separator=", ", prefix="array(")
        details = "" if self.size or self.ndim == 1 else f", shape={self.shape}"
        if self._dtype not in (modes.default_float(), BOOL):
            details += f", dtype={self._dtype}"
        if self._device._gpu is not None:
            details += f", device={self._device}"
        return f"array({values}{details})"

    def __str__(self) -> str:
        return str(self._host_values()) + ("" if self._device._gpu is None else f" @{self._device}")

    __array_ufunc__ = array_ufunc
    __array_function__ = array_function

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        if api_version is not None and not re.fullmatch(r"20\d\d\.\d\d", str(api_version)):
            raise ArgumentError(f"api_version must be like '2021.12', got {api_version!r}")
        return sys.modules["mxops.numpy"]

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._data.nbytes

    @property
    def mT(self) -> Any:
        """A copy with the last two axes exchanged."""
        if self.ndim < 2:
            raise ArgumentError(f"mT needs at least two axes, got shape {self.shape}")
        return self.swapaxes(-2, -1)

    def astype(  # type: ignore[override]
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """Convert to `dtype`. Without `copy`, an array that has it already is returned itself."""
        require_default("order", order, "K", "C")
        require_default("subok", subok, True)
        target = parse_dtype(dtype, modes.default_float())
        parse_choice("casting", casting, ("no", "equiv", "safe", "same_kind", "unsafe"))
        if casting != "unsafe" and not np.can_cast(self._dtype, target, casting):
            raise ArgumentTypeError(f"casting={casting!r} forbids {self._dtype} to {target}")
        return super().astype(target, copy)

    def copy(self, order: str = "C") -> Any:
        require_default("order", order, "C")
        return super().copy()

    def _convert_operand(self, other: Any) -> Any:
        if isinstance(other, Array):
            return super()._convert_operand(other)
        return creation.np_array(other, ctx=self._device)

    __matmul__ = method(matrix.matmul)
    __and__ = __rand__ = _on_masks(maths.logical_and)
    __or__ = __ror__ = _on_masks(maths.logical_or)
    __xor__ = __rxor__ = _on_masks(maths.logical_xor)
    __invert__ = _on_masks(maths.logical_not)

    flatten = ravel = method(reshape.ravel)
    squeeze = method(reshape.np_squeeze)
    reshape = method(reshape.np_reshape, gathered)
    take = method(indexing.np_take)
    clip = method(arithmetic.np_clip, rename(min="a_min", max="a_max"))
    dot = method(matrix.np_dot)

    sum = method(reduction.np_sum)
    mean = method(reduction.np_mean)
    prod = method(reduction.np_prod)
    var = method(reduction.np_var)
    std = method(reduction.np_std)
    max = method(reduction.np_max)
    min = method(reduction.np_min)
    any = method(reduction.np_any)
    all = method(reduction.np_all)
    argmax = method(reduction.np_argmax)
    argmin = method(reduction.np_argmin)


def np_function(body: Operator, *adapters: Adapter) -> Function:
    return export(body, ndarray, *adapters)
