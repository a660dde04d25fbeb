"""The methods that `nd.NDArray` and `np.ndarray` have in common."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeVar, cast

from mxops._backend.cuda import runtime
from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import parse_ints, require_default
from mxops._base.devices import HOST, Context, parse_device
from mxops._base.dtypes import INTEGERS, DTypeLike, parse_dtype
from mxops._base.errors import (
    ArgumentError,
    ArgumentTypeError,
    IndexingError,
    MXNetError,
    UnsupportedError,
    blame,
)
from mxops._core.array import Array, alias
from mxops._core.storage import moved
from mxops._core.tape import variable_of
from mxops._frontend import gradients
from mxops._frontend.export import adopt, gathered, method, require_array
from mxops._frontend.operators import Arithmetic
from mxops._ops import arrange, copies, exchange, indexing, maths
from mxops._ops.creation import untouched_zeros

Self = TypeVar("Self", bound="FrontArray")


def _unpickled(cls: type[Array], values: Buffer, device: Context) -> Array:
    return cls(moved(values, device), device)


def _is_within(index: int, size: int) -> bool:
    return -size <= index < size


class _NoHandleError(UnsupportedError, AttributeError):
    """An `AttributeError` too, for code that looks at every attribute."""


class FrontArray(Arithmetic):
    """An array as users see it. On the CPU, operations are complete when they return."""

    __slots__ = ()

    _classes: ClassVar[dict[str, type[FrontArray]]] = {}

    def __init_subclass__(cls, front_end: str | None = None) -> None:
        if front_end:  # so that each can convert to the other without importing it
            cls._classes[front_end] = cls

    @classmethod
    def _default_class(cls) -> type[FrontArray]:
        """Give the class that code serving both front ends should use."""
        return cls._classes["np" if modes.current().array else "nd"]

    stype = "default"

    @property
    def writable(self) -> bool:
        return not (self._storage and self._storage.read_only)

    @property
    def handle(self) -> NoReturn:
        raise _NoHandleError("handle belongs to MXNet's C API, which mxops does not have")

    if TYPE_CHECKING:  # each front end adds many of its functions as methods

        def __getattr__(self, name: str) -> Any: ...

    # Values

    def asnumpy(self) -> Buffer:
        """Copy the values to a NumPy array."""
        return self._as_numpy(self._dtype)

    def _as_numpy(self, dtype: DTypeLike) -> Buffer:
        try:
            values = self._host_values()
            return (
                blocks.converted(values, dtype)
                if values is self._data
                else values.astype(dtype, copy=False)
            )
        except MemoryError as error:
            raise blame("asnumpy", error) from None

    def _host_values(self) -> Buffer:
        return moved(self._data, HOST)

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Buffer:
        if copy is False:
            raise ArgumentError("an mxops array cannot become a NumPy array without a copy")
        return self._as_numpy(self._dtype if dtype is None else dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self.asnumpy(), self._device)

    def _only_element(self) -> Any:
        if self.size != 1:
            raise ArgumentError(f"an array of shape {self.shape} is not a single value")
        return self._host_values().flat[0]

    def item(self, *index: Any) -> Any:
        """Give the only element as a Python number, or the one at a flat or a full index."""
        if not index:
            return self._only_element().item()
        key = parse_ints("index", index[0] if len(index) == 1 else index)
        values = self._data.reshape(self.size) if len(key) == 1 else self._data
        if len(key) != values.ndim or not all(map(_is_within, key, values.shape)):
            raise IndexingError(f"item: an array of shape {self.shape} has no element {key}")
        return moved(values[cast(Any, (*key, ...))], HOST).item()

    def tolist(self) -> Any:
        return self._host_values().tolist()

    def __bool__(self) -> bool:
        return bool(self.size and self._only_element())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self._dtype not in INTEGERS or self.size != 1:
            raise ArgumentTypeError(f"a {self._dtype} array of shape {self.shape} is not an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def wait_to_read(self) -> None:
        """Wait for the work of the array's GPU. The CPU never has any pending."""
        if self._device._gpu is not None:
            runtime.synchronize(self._device._gpu)

    wait_to_write = wait_to_read

    # Other libraries

    __dlpack__ = exchange.to_dlpack
    __dlpack_device__ = exchange.dlpack_device
    __cuda_array_interface__ = property(exchange.cuda_array_interface)

    def to_dlpack_for_read(self) -> Any:
        """Give a DLPack capsule of the same memory."""
        return exchange.to_dlpack(self)

    to_dlpack_for_write = to_dlpack_for_read

    # Indexing

    def __len__(self) -> int:
        if not self.ndim:
            raise ArgumentTypeError("an array of shape () has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value)._data.any())

    def __getitem__(self, key: Any) -> Any:
        try:
            return adopt(self._element_shaped(indexing.get_item(self, key)), type(self))
        except (MXNetError, MemoryError) as error:
            raise blame("indexing", error) from None

    @staticmethod
    def _element_shaped(selection: Array) -> Array:
        return selection

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            indexing.set_item(self, key, value)
        except (MXNetError, MemoryError) as error:
            raise blame("assignment", error) from None

    # Copies, conversions and devices

    copy = method(copies.copy)
    transpose = method(arrange.transpose, gathered)
    _cast = method(copies.cast)
    _copy_to = method(copies.copyto)

    @property
    def real(self) -> Any:
        """A copy of the real parts."""
        return adopt(maths.real(self), type(self))

    @property
    def imag(self) -> Any:
        """A copy of the imaginary parts."""
        return adopt(maths.imag(self), type(self))

    @property
    def T(self) -> Any:
        return self.transpose()

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Any:
        """Convert to `dtype`. Without `copy`, an array that has it already is returned itself."""
        return self if not copy and parse_dtype(dtype) == self._dtype else self._cast(dtype)

    def tostype(self, stype: str) -> Any:
        """Copy the array. The only storage type is "default"."""
        if stype != "default":
            raise UnsupportedError(f"tostype: sparse storage is not supported, got {stype!r}")
        return self.copy()

    def copyto(self, other: FrontArray | Context) -> Any:
        """Copy into an array of the same shape, or to a new array on a device."""
        if isinstance(other, Context):
            return self._copy_to(other)
        require_array("other", other, Array)
        if other.shape != self.shape:
            raise ArgumentError(f"cannot copy shape {self.shape} to shape {other.shape}")
        other[...] = self
        return other

    @property
    def context(self) -> Context:
        return self._device

    ctx = device = context

    def as_in_context(self, context: Context) -> Any:
        """Give this array if it is on that device, and otherwise a copy there."""
        return self if parse_device(context) == self._device else self.copyto(context)

    def as_in_ctx(self, ctx: Context) -> Any:
        return self.as_in_context(ctx)

    def to_device(self, device: Context) -> Any:
        return self.as_in_context(device)

    def _as_class(self, cls: type[FrontArray]) -> Any:
        if isinstance(self, cls):
            return self
        twin = alias(self)
        twin._edge = self._edge
        return adopt(twin, cls)

    def as_nd_ndarray(self) -> Any:
        """Give an `nd.NDArray` with the same memory and history."""
        return self._as_class(self._classes["nd"])

    def as_np_ndarray(self) -> Any:
        """Give an `np.ndarray` with the same memory and history."""
        return self._as_class(self._classes["np"])

    # Gradients

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this a variable with a zero `.grad`, which backward writes, adds to or skips."""
        require_default("stype", stype, None, "default")
        try:
            zeros = untouched_zeros(self)
        except MemoryError as error:
            raise blame("attach_grad", error) from None
        gradients.mark_variables(self, adopt(zeros, type(self)), grad_req)

    def drop_grad(self) -> None:
        """Undo `attach_grad`."""
        if variable_of(self):
            self._edge = None

    @property
    def grad(self) -> Any:
        """The gradient, or None if `attach_grad` has not been called."""
        variable = variable_of(self)
        return variable and FrontArray._as_class(variable.grad, type(self))  # type: ignore[arg-type]

    def detach(self: Self) -> Self:
        """Give an array with the same memory and no history."""
        detached: Self = adopt(alias(self), type(self))
        return detached

    def backward(
        self, out_grad: Array | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute this array's gradients, as `autograd.backward` does."""
        gradients.backward(self, [out_grad], retain_graph, train_mode)
