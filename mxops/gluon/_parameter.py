"""A parameter: its values and gradient on each device, and the variable that stands for it."""

from __future__ import annotations

import warnings
from typing import Any, NoReturn

import numpy as np

from mxops import initializer, ndarray, numpy, symbol
from mxops._base import modes
from mxops._base.attributes import parse_ints
from mxops._base.devices import HOST, Context, current_context
from mxops._base.dtypes import DTypeLike, parse_dtype
from mxops._base.errors import ArgumentTypeError, DeviceError, MXNetError, UnsupportedError
from mxops._base.geometry import Shape
from mxops._core.tape import Variable, scope
from mxops._frontend.array import FrontArray
from mxops._frontend.export import adopt
from mxops._graph.text import to_text
from mxops._io.params import DTYPES
from mxops._ops.creation import untouched_zeros
from mxops.gluon._common import (
    DeferredInitializationError,
    Devices,
    MismatchError,
    parse_devices,
    takes_device,
)
from mxops.gluon._families import ambient, converted
from mxops.symbol.symbol import Symbol

_STORAGE_TYPES = ("default", "row_sparse", "csr")


def shape_is_known(shape: Shape | None) -> bool:
    """Tell whether no size is open. An open size is 0 or -1."""
    return shape is not None and all(size > 0 for size in shape)


def _as_array(values: Any, dtype: DTypeLike) -> Any:
    if isinstance(values, FrontArray):
        return values
    return ndarray.array(values, ctx=HOST, dtype=dtype)


class Parameter:
    """An array that a block learns, with a copy and a gradient on each of its devices.

    Sizes of 0 or -1 in `shape` are open. With `allow_deferred_init`, the first batch settles them.
    """

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: Any = None,
        dtype: DTypeLike = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        for key, kind in {"stype": stype, "grad_stype": grad_stype}.items():
            if kind not in _STORAGE_TYPES:
                raise MismatchError(f"{key} must be one of {_STORAGE_TYPES}, got {kind!r}")
            if kind != "default":
                raise UnsupportedError(f"{name}: sparse storage is not supported, got {key}={kind}")
        self.name = name
        self.lr_mult, self.wd_mult, self.init = lr_mult, wd_mult, init
        self._key: str | None = None  # its name in collections, graphs and files, once it has one
        self._shape = None if shape is None else parse_ints("shape", shape)
        self._dtype = dtype
        self._stype = self._grad_stype = "default"
        self._allow_deferred_init = allow_deferred_init
        self._differentiable = differentiable
        self._deferred_init: tuple[Any, ...] = ()  # the arguments of `_fill`
        self._data: Any = None
        self._grad: Any = None
        self._ctx_list: Any = None
        self._var: Symbol | None = None
        self._trainer: Any = None  # a weak reference
        self._grad_req = "null"
        self.grad_req = grad_req

    def __repr__(self) -> str:
        return f"Parameter {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_var": None, "_trainer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._grad is not None:
            self._mark()

    # Description

    @property
    def grad_req(self) -> str:
        """Whether backward writes the gradient ("write"), adds to it ("add") or not ("null")."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if request not in ("write", "add", "null"):
            raise MismatchError(f"grad_req must be 'write', 'add' or 'null', got {request!r}")
        request = request if self._differentiable else "null"
        if request != self._grad_req:
            self._grad_req = request
            if self._data is not None:
                self._init_grad()

    @property
    def dtype(self) -> DTypeLike:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    @property
    def shape(self) -> Any:
        """The shape. Setting it may only settle open sizes."""
        if self._shape is not None and modes.current().shape:
            return tuple(size or -1 for size in self._shape)
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        new, old = parse_ints("shape", shape), self._shape
        if old is not None and not (
            len(old) == len(new) and all(a <= 0 or a == b for a, b in zip(old, new, strict=True))
        ):
            raise MismatchError(f"parameter {self.name!r} has shape {old}, which {new} cannot fit")
        self._shape = new
        self._describe_var()

    def var(self) -> Any:
        """Give the symbol that stands for this parameter in graphs."""
        if self._var is None:
            self._var = symbol.var(
                self._key or self.name,
                lr_mult=self.lr_mult,
                wd_mult=self.wd_mult,
                init=self.init,
                stype=self._stype,
            )
            self._describe_var()
        return self._var if ambient.family is None else converted(self._var, ambient.family)

    def _describe_var(self) -> None:
        if self._var is None:
            return
        if self._shape is not None:
            self._var._set_attr(__shape__=to_text(self.shape))
        if self._dtype is not None:
            dtype = parse_dtype(self._dtype)
            self._var._set_attr(__dtype__=str(DTYPES.index(dtype) if dtype in DTYPES else dtype))

    # Getting values

    @takes_device
    def initialize(
        self,
        init: Any = None,
        ctx: Devices = None,
        default_init: Any = None,
        force_reinit: bool = False,
    ) -> None:
        """Draw values with `init`, or else its own initializer, or else `default_init`."""
        if self._data is not None and not force_reinit:
            warnings.warn(
                f"Parameter '{self.name}' is already initialized, ignoring. "
                "Set force_reinit=True to re-initialize.",
                stacklevel=3,
            )
            return
        if not (shape_is_known(self._shape) or self._allow_deferred_init):
            raise MismatchError(f"cannot initialize {self.name!r}: its shape is {self._shape}")
        self._data = self._grad = None
        self._deferred_init = (
            self.init if init is None else init,
            parse_devices(ctx),
            default_init,
        )
        if shape_is_known(self._shape):
            self._finish_deferred_init()

    def _finish_deferred_init(self) -> None:
        if not self._deferred_init:
            return
        if not shape_is_known(self._shape):
            raise MismatchError(
                f"cannot initialize {self.name!r}: its shape {self._shape} is still open; "
                "give the layer in_units or in_channels, or define infer_shape"
            )
        self._fill(*self._deferred_init)

    def _fill(self, init: Any, devices: list[Context], default_init: Any) -> None:
        default_init = initializer.Uniform() if default_init is None else default_init
        with scope(recording=False, training=False), HOST:
            values = numpy.zeros(self._shape, dtype=self._dtype or np.float32)
            adopt(values, FrontArray._default_class())
            overall = default_init if callable(default_init) else initializer.create(default_init)
            if init is None and isinstance(overall, initializer.Initializer):
                init = overall
            overall(
                initializer.InitDesc(self.name, {} if init is None else {"__init__": init}), values
            )
        self._init_impl(values, devices)

    def _init_impl(self, data: Any, ctx_list: list[Context]) -> None:
        """Become copies of `data` on these devices."""
        with scope(recording=False, training=None):
            self._data = [data.copyto(device) for device in ctx_list]
        self._ctx_list, self._deferred_init = list(ctx_list), ()
        self._init_grad()

    def _init_grad(self) -> None:
        if self._grad_req == "null":
            self._grad = None
            for array in self._data:
                array.drop_grad()
        else:
            self._grad = [adopt(untouched_zeros(array), type(array)) for array in self._data]
            self._mark()

    def _mark(self) -> None:
        for array, grad in zip(self._data, self._grad, strict=True):
            array._edge = Variable(grad, self._grad_req), 0

    def _load_init(
        self, data: Any, ctx: Devices, cast_dtype: bool = False, dtype_source: str = "current"
    ) -> None:
        """Take values from a file, whether or not it has been initialized."""
        if dtype_source not in ("current", "saved"):
            raise MismatchError(f"dtype_source must be 'current' or 'saved', got {dtype_source!r}")
        data = _as_array(data, getattr(data, "dtype", self._dtype))
        self.shape = data.shape
        if self._dtype is None or (cast_dtype and dtype_source == "saved"):
            self.cast(data.dtype)
        elif not cast_dtype and data._dtype != parse_dtype(self._dtype):
            raise MismatchError(
                f"parameter {self.name!r} is {parse_dtype(self._dtype)}, but the saved one is "
                f"{data._dtype}; pass cast_dtype=True to convert it"
            )
        placed = self._data is not None or self._deferred_init
        devices = self.list_ctx() if placed else parse_devices(ctx or HOST)
        if ctx is not None and set(parse_devices(ctx)) != set(devices):
            raise MismatchError(f"cannot load {self.name!r} on {ctx}: it is on {devices}")
        self._assign(data, devices)

    def set_data(self, data: Any) -> None:
        """Set the values on every device."""
        data = _as_array(data, self._dtype)
        self.shape = data.shape
        if self._data is None and not self._deferred_init:
            raise MismatchError(f"parameter {self.name!r} has not been initialized")
        self._assign(data, self.list_ctx())

    def _assign(self, data: Any, devices: list[Context]) -> None:
        if trainer := self._trainer and self._trainer():
            trainer._values_were_set()
        with scope(recording=False, training=None):
            data = data.astype(self._dtype or data._dtype, copy=False)
            if self._data is None:
                self._init_impl(data._as_class(FrontArray._default_class()), devices)
            else:
                for array in self._data:
                    data._as_class(type(array)).copyto(array)

    def _reduce(self) -> Any:
        """Give the mean of the copies, on the CPU."""
        with scope(recording=False, training=None):
            first, *others = (array.copyto(HOST) for array in self.list_data())
            if all(np.array_equal(first._data, other._data) for other in others):
                return first
            return (sum(others, first) / (len(others) + 1)).astype(first._dtype, copy=False)

    @takes_device
    def reset_ctx(self, ctx: Devices) -> None:
        """Move to other devices."""
        devices = parse_devices(ctx)
        if self._data is not None:
            self._init_impl(self._reduce(), devices)
        elif self._deferred_init:
            init, _, default_init = self._deferred_init
            self._deferred_init = init, devices, default_init
        else:
            raise MismatchError(f"cannot move {self.name!r}: it has not been initialized")

    reset_device = reset_ctx

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the values, and the gradients, to another dtype."""
        parse_dtype(dtype)
        self._dtype = dtype
        self._describe_var()
        if self._data is not None:
            with scope(recording=False, training=None):
                self._data = [array.astype(dtype) for array in self._data]
                if self._grad is not None:
                    self._grad = [array.astype(dtype) for array in self._grad]
                    self._mark()

    # Reading values

    def _refuse_reading(self) -> NoReturn:
        if self._deferred_init:
            raise DeferredInitializationError(
                f"Parameter '{self.name}' has not been initialized yet, because its shape "
                f"{self._shape} is open. Run a batch through the network first, or give the "
                "layer in_units or in_channels."
            )
        raise MXNetError(
            f"Parameter '{self.name}' has not been initialized. Call initialize() on its block, "
            "and check that the block is registered as a child of the network."
        )

    def _position(self, ctx: Context | None) -> int:
        if self._data is None:
            self._refuse_reading()
        if ctx is None and len(self._data) == 1:
            return 0
        ctx = ctx or current_context()
        if ctx not in self._ctx_list and ctx.device_type in ("cpu_pinned", "cpu_shared"):
            ctx = HOST
        try:
            return int(self._ctx_list.index(ctx))
        except ValueError:
            raise DeviceError(
                f"Parameter '{self.name}' was not initialized on context {ctx}. "
                f"It was only initialized on {self._ctx_list}."
            ) from None

    def data(self, ctx: Context | None = None, *, device: Context | None = None) -> Any:
        """Give the values on a device: by default the only one, or else the current one."""
        array, family = self._on(ctx or device), ambient.family
        return array if family is None else array._as_class(family)

    def _on(self, ctx: Context | None) -> Any:
        arrays = self._data
        if arrays and ctx is not None:
            own = arrays[0]._device
            if own.device_id == ctx.device_id and own.device_type == ctx.device_type:
                return arrays[0]
        position = self._position(ctx)
        return arrays[position]

    def list_data(self) -> list[Any]:
        if self._data is None:
            self._refuse_reading()
        return list(self._data)

    @takes_device
    def grad(self, ctx: Context | None = None) -> Any:
        """Give the gradient on a device, which is chosen as in `data`."""
        return self.list_grad()[self._position(ctx)]

    def list_grad(self) -> list[Any]:
        if self._data is None:
            self._refuse_reading()
        if self._grad is None:
            raise MXNetError(f"Parameter '{self.name}' has no gradient, because grad_req='null'")
        return list(self._grad)

    def list_ctx(self) -> list[Context]:
        """List the devices that it is on, or will be on once its shape is known."""
        if self._data is None and not self._deferred_init:
            self._refuse_reading()
        return list(self._ctx_list if self._data is not None else self._deferred_init[1])

    list_device = list_ctx

    def zero_grad(self) -> None:
        with scope(recording=False, training=None):
            for array in self._grad or ():
                array[...] = 0

    def row_sparse_data(self, row_id: Any) -> NoReturn:
        raise UnsupportedError(f"parameter {self.name!r} is dense; use data() or list_data()")

    list_row_sparse_data = row_sparse_data


class Constant(Parameter):
    """A parameter that keeps the values it is given: `Constant(name, value)`, or just the value."""

    def __init__(self, name: Any = None, value: Any = None) -> None:
        if not isinstance(name, str):
            name, value = "const", value if name is None else name
        if value is None:
            raise ArgumentTypeError("Constant: value is required")
        self.value = _as_array(value, None)
        super().__init__(name, "null", self.value.shape, self.value.dtype, differentiable=False)

    def __repr__(self) -> str:
        return f"Constant {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "grad_req" and value != "null":
            message = f"Constant parameter {self.name!r} keeps grad_req 'null', not {value!r}"
            warnings.warn(message, stacklevel=2)
        super().__setattr__(name, value)

    def _fill(self, init: Any, devices: list[Context], default_init: Any) -> None:
        self._assign(self.value, devices)
