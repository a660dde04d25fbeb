"""Parameters by name, and moving their values to and from files."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import numpy as np

from mxops import ndarray
from mxops._base.attributes import parse_ints
from mxops._base.devices import Context
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, FormatError, MXNetError
from mxops._frontend import files
from mxops.gluon._common import Devices, MismatchError, briefly, indented, takes_device
from mxops.gluon._parameter import Constant, Parameter


class MissingKeyError(MXNetError, KeyError):
    """There is no parameter of that name."""


def save_arrays(filename: files.PathLike, arrays: Mapping[str, Any]) -> None:
    ndarray.save(filename, dict(arrays))


def read_arrays(filename: files.PathLike) -> dict[str, Any]:
    arrays = files.load(filename, ndarray.NDArray)
    if not isinstance(arrays, dict) and len(arrays):
        raise FormatError(f"{filename}: its arrays have no names, so it holds no parameters")
    return dict(arrays)


def without_kinds(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the `arg:` and `aux:` that checkpoints put before names."""
    return {
        key[4:] if key.startswith(("arg:", "aux:")) else key: array for key, array in arrays.items()
    }


def load_arrays(
    params: Mapping[str, Parameter],
    arrays: Mapping[str, Any],
    source: object,
    ctx: Devices = None,
    allow_missing: bool = False,
    ignore_extra: bool = False,
    cast_dtype: bool = False,
    dtype_source: str = "current",
) -> None:
    """Give each parameter the array of its key. One with several keys needs only one array."""
    where = f"file '{source}'" if source else "the given dict"
    covered = {params[key] for key in arrays if key in params}
    missing = [key for key, param in params.items() if param not in covered]
    if missing and not allow_missing:
        raise MismatchError(
            f"Parameter {briefly(missing)} is missing in {where}, which holds {briefly(arrays)}. "
            "Check the network and its prefix, or set allow_missing=True."
        )
    extra = [key for key in arrays if key not in params]
    if extra and not ignore_extra:
        raise MismatchError(
            f"Parameter {briefly(extra)} in {where} is not in the network, which has "
            f"{briefly(params)}. Check the network and its prefix, or set ignore_extra=True."
        )
    for key, array in arrays.items():
        if key in params:
            params[key]._load_init(array, ctx, cast_dtype, dtype_source)


def _merged_shape(param: Parameter, shape: Any) -> tuple[int, ...]:
    new, old = parse_ints("shape", shape), param._shape or ()
    if len(new) != len(old):
        return new
    return tuple(a if a > 0 else b for a, b in zip(new, old, strict=True))


class ParameterDict:
    """Parameters by name, in order. `get` makes them, unless `shared` has one of that name."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix = prefix
        self._shared = shared
        self._params: dict[str, Parameter] = {}
        self._structural: dict[str, Parameter] = {}  # the same, by the keys that 2.0 uses

    def __repr__(self) -> str:
        lines = "\n".join(indented(f"  {param}", 2) for param in self.values())
        return f"{self._prefix + ' ' if self._prefix else ''}(\n{lines}\n)"

    @property
    def prefix(self) -> str:
        return self._prefix

    def _find(self, key: str) -> Parameter | None:
        return self._params.get(key) or self._structural.get(key)

    def __getitem__(self, key: str) -> Parameter:
        param = self._find(key)
        if param is None:
            raise MissingKeyError(f"there is no parameter {key!r} among {briefly(self)}")
        return param

    def __contains__(self, key: str) -> bool:
        return self._find(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __bool__(self) -> bool:
        return True  # so that `params or ...` keeps an empty one

    def items(self) -> ItemsView[str, Parameter]:
        return self._params.items()

    def keys(self) -> KeysView[str]:
        return self._params.keys()

    def values(self) -> ValuesView[Parameter]:
        return self._params.values()

    def _get_impl(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared._params:
            self._params[name] = self._shared._params[name]
        return self._params.get(name)

    def _add(self, param: Parameter) -> Parameter:
        param._key = param.name
        self._params[param.name] = param
        return param

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """Give the parameter `prefix + name`, which must agree with `kwargs`, or else make it."""
        param = self._get_impl(self._prefix + name)
        if param is None:
            return self._add(Parameter(self._prefix + name, **kwargs))
        for key, value in kwargs.items():
            stored = getattr(param, key, None)
            if value is None:
                continue
            if key == "shape":
                param.shape = _merged_shape(param, value)
            elif stored is None:
                setattr(param, key, value)
            elif parse_dtype(value) != parse_dtype(stored) if key == "dtype" else value != stored:
                raise MismatchError(f"parameter {param.name!r} has {key}={stored}, not {value}")
        return param

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """Give the constant `prefix + name`, which must equal `value`, or else make it."""
        name = self._prefix + name
        param = self._get_impl(name)
        if param is None:
            if value is None:
                raise MissingKeyError(f"there is no constant {name!r}; give a value to make one")
            return self._add(Constant(name, value))
        if value is not None and not (
            isinstance(param, Constant)
            and np.array_equal(param.value.asnumpy(), np.asarray(value, param.value.dtype))
        ):
            raise MismatchError(f"parameter {name!r} exists, and is not a constant of that value")
        return param

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        """Add another collection's parameters. A name must not stand for two."""
        for key, param in other.items():
            if self._params.setdefault(key, param) is not param:
                raise MismatchError(f"two different parameters are named {key!r}")

    @takes_device
    def initialize(
        self,
        init: Any = None,
        ctx: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize every parameter. `init` serves those without their own, and is uniform."""
        if isinstance(init, (Context, list, tuple)):
            raise ArgumentTypeError(f"init must be an initializer, got {init}; pass it as ctx=")
        if verbose and init is not None:
            init.set_verbosity(verbose=verbose)
        for param in self.values():
            param.initialize(None, ctx, init, force_reinit)

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    @takes_device
    def reset_ctx(self, ctx: Devices) -> None:
        for param in self.values():
            param.reset_ctx(ctx)

    reset_device = reset_ctx

    def list_ctx(self) -> list[Context]:
        """List the devices that any parameter is on."""
        return list(dict.fromkeys(ctx for param in self.values() for ctx in param.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as `grad_req` or `lr_mult`, of every parameter."""
        for param in self.values():
            setattr(param, name, value)

    def save(self, filename: files.PathLike, strip_prefix: str = "") -> None:
        """Write the values by name, less a prefix that all the names must have."""
        for key in self:
            if not key.startswith(strip_prefix):
                raise ArgumentError(f"parameter {key!r} lacks the prefix {strip_prefix!r}")
        arrays = {key[len(strip_prefix) :]: param._reduce() for key, param in self.items()}
        save_arrays(filename, arrays)

    @takes_device
    def load(
        self,
        filename: files.PathLike,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read values by name, with `restore_prefix` before the names in the file."""
        options = allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source
        self.load_dict(read_arrays(filename), ctx, *options)

    @takes_device
    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: files.PathLike | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Do what `load` does with arrays by name. `filename` is only for errors."""
        arrays = {restore_prefix + key: x for key, x in without_kinds(param_dict).items()}
        options = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_arrays(self._params, arrays, filename, ctx, *options)
