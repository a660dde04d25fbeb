"""The array class of `mx.nd`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from mxops._base.attributes import ShapeLike
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._core.tape import variable_of
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Adapter, Function, export, gathered, method
from mxops._io.params import DTYPES
from mxops._ops import (
    copies,
    creation,
)
from mxops._ops.indexing import slices
from mxops._ops.promotion import nd_promote
from mxops._ops.reshape import (
    ND_CODES,
    expanded_shape,
    flattened_shape,
    resolve_shape,
    squeezed_shape,
)

# Scripts import these from this module.
py_slice = slice
_DTYPE_MX_TO_NP = {-1: None} | {number: dtype.type for number, dtype in enumerate(DTYPES)}
_DTYPE_NP_TO_MX = {kind: number for number, kind in _DTYPE_MX_TO_NP.items()}
_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, "default": 0, "row_sparse": 1, "csr": 2}
_STORAGE_TYPE_ID_TO_STR = {number: name for name, number in _STORAGE_TYPE_STR_TO_ID.items()}


def _shared_as(data: Array, shape: Shape) -> Array:
    return copies.View(data.shape, shape)(data)


def _reshape(data: Array, shape: ShapeLike, reverse: bool = False) -> Array:
    """Give a view of another shape, with the codes of `nd.reshape`."""
    return _shared_as(data, creation.nd_shape(resolve_shape(data.shape, shape, ND_CODES, reverse)))


def _copy_or_view(name: str, new_shape: Callable[..., Shape]) -> Function:
    def body(data: Array, *args: Any, inplace: bool = False, **kwargs: Any) -> Array:
        """Change the shape in a copy, or with `inplace` in a view."""
        result = _shared_as(data, new_shape(data.shape, *args, **kwargs) or (1,))
        return result if inplace else copies.copy(result)

    body.__name__ = name
    return method(body)


class NDArray(FrontArray, front_end="nd"):
    """MXNet's classic array. Its dtypes never mix, and a single value has shape (1,)."""

    __slots__ = ()
    __module__ = "mxops.ndarray"

    _promote = staticmethod(nd_promote)

    __ipow__ = FrontArray.__pow__  # gives a new array, so it works while recording

    @property
    def _fresh_grad(self) -> bool:
        """Whether backward has set `grad` since a trainer cleared this."""
        variable = variable_of(self)
        return bool(variable and variable.fresh)

    @_fresh_grad.setter
    def _fresh_grad(self, fresh: bool) -> None:
        if variable := variable_of(self):
            variable.fresh = bool(fresh)

    @property
    def dtype(self) -> Any:
        """The scalar type, such as `numpy.float32`."""
        return self._dtype.type

    @property
    def T(self) -> Any:
        """A transposed copy, or this array if it has fewer than two axes."""
        return self if self.ndim < 2 else self.transpose()

    def asscalar(self) -> Any:
        """Give the only element as a NumPy scalar."""
        return self._only_element()

    def __repr__(self) -> str:
        return (
            f"\n{self._host_values()}\n<NDArray {'x'.join(map(str, self.shape))} @{self._device}>"
        )

    @staticmethod
    def _element_shaped(selection: Array) -> Array:
        return copies.view(selection, creation.nd_shape(selection.shape))

    reshape = method(_reshape, gathered)
    flatten = _copy_or_view("flatten", flattened_shape)
    expand_dims = _copy_or_view("expand_dims", expanded_shape)
    squeeze = _copy_or_view("squeeze", squeezed_shape)
    tostype = method(copies.cast_storage)
    _slice_assign = method(slices.slice_assign)
    _slice_assign_scalar = method(slices.slice_assign_scalar)

    def slice_assign(self, rhs: NDArray, begin: Any, end: Any, step: Any) -> Any:
        """Write `rhs` to a slice, and give this array."""
        return self._slice_assign(rhs, begin, end, step, out=self)

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> Any:
        """Write one number to a slice, and give this array."""
        return self._slice_assign_scalar(value, begin, end, step, out=self)


def nd_function(body: Operator, *adapters: Adapter) -> Function:
    return export(body, NDArray, *adapters)


def __getattr__(name: str) -> Any:
    """Give the functions of `nd`, many of which MXNet has in its submodules too."""
    functions = vars(importlib.import_module("mxops.ndarray"))
    if name.startswith("_") or name not in functions:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return functions[name]
