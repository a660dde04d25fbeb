"""The array class of `mx.nd`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mxops._base.attributes import ShapeLike
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._frontend.array import FrontArray
from mxops._frontend.export import Adapter, Function, export, gathered, method
from mxops._ops import (
    activation,
    arithmetic,
    arrange,
    broadcast,
    copies,
    creation,
    indexing,
    matrix,
    reduction,
    reshape,
    softmax,
)
from mxops._ops.promotion import nd_promote
from mxops._ops.reshape import (
    ND_CODES,
    expanded_shape,
    flattened_shape,
    resolve_shape,
    squeezed_shape,
)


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

    stype = "default"
    _promote = staticmethod(nd_promote)

    @property
    def dtype(self) -> Any:
        """The scalar type, such as `numpy.float32`."""
        return self._dtype.type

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

    reshape_like = method(reshape.reshape_like)
    reshape = method(_reshape, gathered)
    flatten = _copy_or_view("flatten", flattened_shape)
    expand_dims = _copy_or_view("expand_dims", expanded_shape)
    squeeze = _copy_or_view("squeeze", squeezed_shape)
    broadcast_to = method(broadcast.broadcast_to)
    broadcast_like = method(broadcast.broadcast_like)
    split = method(arrange.split)

    slice = method(indexing.slice_)
    slice_axis = method(indexing.slice_axis)
    take = method(indexing.take)
    pick = method(indexing.pick)
    one_hot = method(indexing.one_hot)
    zeros_like = method(creation.zeros_like)
    ones_like = method(creation.ones_like)

    sum = method(reduction.nd_sum)
    mean = method(reduction.nd_mean)
    prod = method(reduction.nd_prod)
    max = method(reduction.nd_max)
    min = method(reduction.nd_min)
    argmax = method(reduction.nd_argmax)
    argmin = method(reduction.nd_argmin)
    norm = method(reduction.norm)

    clip = method(arithmetic.clip)
    dot = method(matrix.dot)
    relu = method(activation.relu)
    sigmoid = method(activation.sigmoid)
    log_softmax = method(softmax.log_softmax)
    softmax = method(softmax.softmax)


def nd_function(body: Operator, *adapters: Adapter) -> Function:
    return export(body, NDArray, *adapters)
