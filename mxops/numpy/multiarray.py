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
from mxops._frontend.export import (
    CASTING_RULES,
    Adapter,
    Function,
    adopt,
    export,
    gathered,
    method,
    positionals,
    rename,
)
from mxops._frontend.operators import general, unary
from mxops._ops import arithmetic, creation, maths, matrix, reshape
from mxops._ops.promotion import np_promote
from mxops.numpy._protocols import array_function, array_ufunc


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

    def __format__(self, spec: str) -> str:
        if not self.ndim:
            return format(self.item(), spec)
        if spec:
            raise ArgumentTypeError(f"format {spec!r} needs shape (), got {self.shape}")
        return str(self)

    def _only_element(self) -> Any:
        if self.size != 1:
            raise ArgumentTypeError(f"an array of shape {self.shape} is not a single value")
        return super()._only_element()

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
        parse_choice("casting", casting, CASTING_RULES)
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
    __and__ = __rand__ = general(maths.bitwise_and)
    __or__ = __ror__ = general(maths.bitwise_or)
    __xor__ = __rxor__ = general(maths.bitwise_xor)
    __lshift__, __rlshift__ = general(maths.left_shift), general(maths.left_shift, reflected=True)
    __rshift__, __rrshift__ = general(maths.right_shift), general(maths.right_shift, reflected=True)
    __iand__ = general(maths.bitwise_and, in_place=True)
    __ior__ = general(maths.bitwise_or, in_place=True)
    __ixor__ = general(maths.bitwise_xor, in_place=True)
    __ilshift__ = general(maths.left_shift, in_place=True)
    __irshift__ = general(maths.right_shift, in_place=True)
    __invert__ = unary(maths.invert)
    __floor__, __ceil__, __trunc__ = unary(maths.floor), unary(maths.ceil), unary(maths.trunc)

    def __rmatmul__(self, other: Any) -> Any:
        lhs = other if isinstance(other, ndarray) else adopt(self._convert_operand(other), ndarray)
        return lhs @ self

    def __imatmul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self.__matmul__(other, out=self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __round__(self, ndigits: int = 0) -> Any:
        return self.round(ndigits)

    flatten = method(reshape.ravel)
    reshape = method(reshape.np_reshape, gathered)
    clip = method(arithmetic.np_clip, positionals("out", after=3), rename(min="a_min", max="a_max"))

    def slice_assign(self, rhs: ndarray, begin: Any, end: Any, step: Any) -> Any:
        """Write `rhs` over a slice, and give this array."""
        self.as_nd_ndarray().slice_assign(rhs.as_nd_ndarray(), begin, end, step)
        return self

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> Any:
        """Fill a slice with a number, and give this array."""
        self.as_nd_ndarray().slice_assign_scalar(value, begin, end, step)
        return self

    def reshape_view(self, *shape: Any, **options: Any) -> Any:
        """Give a view of another shape, with the codes of `nd.reshape`."""
        return self.as_nd_ndarray().reshape(*shape, **options).as_np_ndarray()


def np_function(body: Operator, *adapters: Adapter) -> Function:
    return export(body, ndarray, *adapters)
