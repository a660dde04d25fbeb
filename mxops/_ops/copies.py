"""Copies, casts and reshapes: the primitives that keep every element in its order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mxops._backend import arithmetic, strided
from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_choice, parse_int
from mxops._base.devices import Context
from mxops._base.dtypes import (
    BOOL,
    COMPLEXES,
    FLOAT32,
    HALVES,
    DType,
    DTypeLike,
    parse_dtype,
)
from mxops._base.errors import ArgumentError, UnsupportedError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, alias
from mxops._core.primitive import Primitive, Vjp, vjp
from mxops._core.registry import operator
from mxops._core.storage import moved, require_addressable
from mxops._core.tape import Node, depend, live_edge, state

_MIXED_PRECISION = HALVES | {FLOAT32}  # the dtypes that automatic mixed precision converts


def _convert(out: Buffer, x: Buffer) -> None:
    narrows = x.dtype in COMPLEXES and out.dtype not in COMPLEXES and out.dtype != BOOL
    np.copyto(out, x.real if narrows else x, casting="unsafe")


def copy_into(out: Buffer, x: Buffer) -> None:
    """Broadcast and convert `x` into `out`. They may be on any device, or be traced."""
    if not strided.copy(out, x, False):
        arithmetic.apply(_convert, out, x)


@dataclass
class View(Primitive):
    """The same memory under another shape."""

    source: Shape
    shape: Shape

    def infer(self, x: Array) -> Spec:
        return self.shape, x._dtype

    def evaluate(self, x: Array) -> Array:
        if not x.size:
            require_addressable(*self.infer(x))
        return alias(x, x._data.reshape(self.shape))

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return view(g, self.source)


class Reshape(View):
    """The same values in new memory, under another shape."""

    evaluate = Primitive.evaluate

    def forward(self, out: Buffer, x: Buffer) -> None:
        strided.assign(out, x.reshape(self.shape))


@dataclass
class Copy(Primitive):
    """The same values in new memory, converted. A real dtype takes the real part."""

    source: DType
    dtype: DType

    def infer(self, x: Array) -> Spec:
        return x.shape, self.dtype

    def forward(self, out: Buffer, x: Buffer) -> None:
        copy_into(out, x)

    def vjp_of(self, position: int) -> Vjp | None:
        return None if BOOL in (self.source, self.dtype) else super().vjp_of(position)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return as_dtype(g, self.source)


@dataclass
class Transfer(Primitive):
    """The same values in the memory of another device."""

    source: Context
    device: Context

    def infer(self, x: Array) -> Spec:
        return x.shape, x._dtype

    def evaluate(self, x: Array) -> Array:
        return Array(moved(x._data, self.device), self.device)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return on_device(g, self.source)


def on_device(x: Array, device: Context) -> Array:
    """Copy `x` to a device, unless it is in that memory already."""
    return x if x._device._gpu == device._gpu else Transfer(x._device, device)(x)


def copyto(data: Array, device: Context, dtype: DType | None = None) -> Array:
    """Copy an array to a device, which may be its own."""
    result = as_dtype(on_device(data, device), data._dtype if dtype is None else dtype)
    result = copy(data) if result is data else result
    result._device = device
    return result


def view(x: Array, shape: Shape) -> Array:
    """Give `x` another shape of the same size, without copying."""
    data = x._data
    if data.shape == shape:
        return x
    if not data.size:
        return View(data.shape, shape)(x)
    result = alias(x, data.reshape(shape))
    if state.recording and (edge := live_edge(x)):
        result._edge = _Viewed([(shape, data.dtype)], [edge]), 0
    return result


class _Viewed(Node):
    """A recorded `View`. Operators make so many that it spares them a primitive's fixed cost."""

    __slots__ = ()

    def backward(
        self, gradients: Sequence[Array | None], wanted: Sequence[int]
    ) -> Sequence[Array | None]:
        (g,), (edge,) = gradients, self.parents
        assert g is not None and edge
        return [view(g, edge[0].outputs[edge[1]][0])]


def copy_as(x: Array, shape: Shape) -> Array:
    """Copy `x` to another shape of the same size."""
    return Reshape(x.shape, shape)(x)


def as_dtype(x: Array, dtype: DType) -> Array:
    """Convert `x`, unless it has that dtype already."""
    return x if x._dtype == dtype else Copy(x._dtype, dtype)(x)


@operator("_copy")
def copy(data: Array) -> Array:
    """Copy an array."""
    return Copy(data._dtype, data._dtype)(data)


@operator("Cast")
def cast(data: Array, dtype: DTypeLike) -> Array:
    """Copy an array to another dtype. Floats become integers by truncation."""
    return Copy(data._dtype, parse_dtype(dtype))(data)


@operator("amp_cast")
def amp_cast(data: Array, dtype: DTypeLike) -> Array:
    """Cast float32 or half precision to `dtype`. Anything else is copied as it is."""
    wanted = parse_dtype(dtype)
    return cast(data, wanted if data._dtype in _MIXED_PRECISION else data._dtype)


def require_count(name: str, count: int | None, inputs: Sequence[Array]) -> None:
    """Check the attribute that repeats how many inputs there are, if it is given."""
    if count is not None and parse_int(name, count) != len(inputs):
        raise ArgumentError(f"{name} is {count} but there are {len(inputs)} inputs")


@operator("amp_multicast")
def amp_multicast(
    *data: Array, num_outputs: int | None = None, cast_narrow: bool = False
) -> Array | list[Array]:
    """Do `amp_cast` on each array, to the widest dtype among those converted, or the narrowest."""
    require_count("num_outputs", num_outputs, data)
    dtypes = {array._dtype for array in data} & _MIXED_PRECISION
    if parse_bool("cast_narrow", cast_narrow):
        dtypes.discard(FLOAT32)
    dtype = dtypes.pop() if len(dtypes) == 1 else FLOAT32
    results = [amp_cast(array, dtype) for array in data]
    return results if len(results) > 1 else results[0]


@operator("cast_storage")
def cast_storage(data: Array, stype: str) -> Array:
    """Copy an array. The only storage type is 'default'."""
    if parse_choice("stype", stype, ("default", "csr", "row_sparse")) != "default":
        raise UnsupportedError(f"stype={stype!r} is not supported: mxops has no sparse storage")
    return copy(data)


@operator("BlockGrad")
def stop_gradient(data: Array) -> Array:
    """Copy an array, and pass no gradient back."""
    return depend(copy(alias(data)), [data])
