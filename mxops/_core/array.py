"""The bare array that operators work on. Front ends subclass it to add methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mxops._backend.interface import Buffer
from mxops._base.devices import Context, require_same_device
from mxops._base.dtypes import DType
from mxops._base.geometry import Shape
from mxops._core.storage import Storage

if TYPE_CHECKING:
    from mxops._core.tape import Edge

Spec = tuple[Shape, DType]


class Array:
    """A C-contiguous buffer, its device, and its place on the tape.

    Underscored members are hidden from users, but shared within the package.
    """

    __slots__ = ("__weakref__", "_data", "_device", "_edge", "_storage")

    def __init__(self, data: Buffer, device: Context) -> None:
        self._data = data
        self._device = device
        self._storage: Storage | None = None  # made on demand: most results never need one
        self._edge: Edge | None = None

    @property
    def shape(self) -> Shape:
        shape: Shape = self._data.shape
        return shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def _dtype(self) -> DType:
        dtype: DType = self._data.dtype
        return dtype


def storage_of(array: Array) -> Storage:
    if array._storage is None:
        fresh = Storage(array._data.size)
        if array._storage is None:  # another thread may have run during the call above
            array._storage = fresh
    return array._storage


def alias(array: Array, view: Buffer | None = None) -> Array:
    """Give an untracked array that shares all of `array`'s memory, or the part in `view`."""
    result = Array(array._data if view is None else view, array._device)
    result._storage = storage = storage_of(array)
    storage.aliased = True
    return result


def spec_of(array: Array) -> Spec:
    data = array._data
    return data.shape, data.dtype


def require_together(**arrays: Array) -> None:
    require_same_device({name: array._device for name, array in arrays.items()})
