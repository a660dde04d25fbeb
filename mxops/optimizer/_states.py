"""Optimizer states as MXNet pickles them, read without running anything that a file names.

Unpickling gives inert records. Only arrays, optimizers and schedulers are then made from them.
"""

from __future__ import annotations

import io
import pickle
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FunctionType
from typing import Any, ClassVar

import numpy as np

from mxops._base import modes
from mxops._base.errors import FormatError
from mxops._core.array import Array
from mxops._frontend.export import adopt
from mxops._io import params
from mxops._io.streams import Reader
from mxops.lr_scheduler import LRScheduler
from mxops.ndarray import NDArray
from mxops.numpy import ndarray
from mxops.optimizer._base import Optimizer

_LIBRARIES = ("mxnet", "mxops")
_MXNET_MODULES = {
    NDArray: "mxnet.ndarray.ndarray",
    ndarray: "mxnet.numpy",
    Optimizer: "mxnet.optimizer",
    LRScheduler: "mxnet.lr_scheduler",
}
_FILE_HEAD, _FILE_TAIL = 24, 8  # the bytes around the one array of a parameter file

Maker = Callable[[tuple[Any, ...], Any], Any]  # from a call's arguments and the state after it


def _library(module: str) -> str:
    return module.partition(".")[0]


def _array_maker(cls: type[Array]) -> Maker:
    def make(_: tuple[Any, ...], state: Any) -> Any:
        raw = state["handle"]
        return adopt(params._array(Reader(io.BytesIO(raw), len(raw))), cls)

    return make


def _dtype(args: tuple[Any, ...], state: Any) -> Any:
    dtype = np.dtype(str(args[0])).newbyteorder(state[1])
    if dtype.kind not in "biufc":
        raise FormatError(f"it holds NumPy values of dtype {dtype}, which are not numbers")
    return dtype


def _numpy_array(_: tuple[Any, ...], state: Any) -> Any:
    _, shape, dtype, fortran, raw = state
    return np.frombuffer(raw, dtype).reshape(shape, order="F" if fortran else "C").copy()


_MAKERS: dict[tuple[str, str], Maker] = {
    **{(library, "NDArray"): _array_maker(NDArray) for library in _LIBRARIES},
    **{(library, "ndarray"): _array_maker(ndarray) for library in _LIBRARIES},
    ("builtins", "bytearray"): lambda args, _: b"".join(args),
    ("numpy", "dtype"): _dtype,
    ("numpy", "scalar"): lambda args, _: np.frombuffer(args[1], args[0])[0],
    ("numpy", "_reconstruct"): _numpy_array,
}
# Classes written in C, which a file can neither alter nor do harm with.
_HARMLESS: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct
    **{("builtins", cls.__name__): cls for cls in (set, frozenset, complex)},
    **{("numpy", cls.__name__): cls for cls in (np.float16, np.float32, np.float64)},
}


def _descendants(cls: Any) -> Iterator[type]:
    yield cls
    for subclass in reversed(cls.__subclasses__()):  # the latest definition first
        yield from _descendants(subclass)


def _defined_class(module: str, name: str) -> type | None:
    """Find an optimizer or a scheduler that this process has defined. Nothing is imported."""
    found = [
        cls
        for base in (Optimizer, LRScheduler)
        for cls in _descendants(base)
        if cls.__qualname__ == name
        and (_library(cls.__module__) == "mxops") == (_library(module) in _LIBRARIES)
    ]
    # A script that saved as __main__ may have been imported since.
    return min(found, key=lambda cls: cls.__module__ != module, default=None)


def _instance_maker(cls: Any) -> Maker:
    def make(_: tuple[Any, ...], state: Any) -> Any:
        instance = object.__new__(cls)
        getattr(instance, "__setstate__", vars(instance).update)(state or {})
        return instance

    return make


class _Record:
    """What a pickle asks to have made."""

    make: ClassVar[Maker]
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> _Record:
        record = super().__new__(cls)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _stand_in(module: str, name: str) -> Any:
    """Give what takes the place of a global while a file is read."""
    key = _library(module), name
    if key in _HARMLESS:
        return _HARMLESS[key]
    make = _MAKERS.get(key)
    if make is None and (cls := _defined_class(module, name)):
        make = _instance_maker(cls)
    if make is None:
        raise FormatError(
            f"it refers to {module}.{name}, which is not an array, nor an Optimizer or "
            "an LRScheduler that has been defined"
        )
    return type(name, (_Record,), {"make": staticmethod(make)})


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _stand_in(module, name)


def _revived(value: Any, made: dict[int, Any]) -> Any:
    """Replace records with what they describe. What was shared stays shared."""
    if id(value) not in made:
        if isinstance(value, _Record):
            result = type(value).make(_revived(value.args, made), _revived(value.state, made))
        elif isinstance(value, dict):
            result = type(value)((_revived(k, made), _revived(v, made)) for k, v in value.items())
        elif isinstance(value, (list, tuple, set, frozenset)):
            result = type(value)(_revived(item, made) for item in value)
        else:
            return value
        made[id(value)] = result
    return made[id(value)]


def loads(raw: bytes) -> Any:
    stream = io.BytesIO(raw)
    try:
        return _revived(_Unpickler(stream).load(), {})
    except Exception as error:  # a damaged pickle can raise nearly anything
        place = f"within the first {stream.tell():,} of {len(raw):,} bytes"
        raise FormatError(f"cannot read optimizer states: {error}, {place}") from None


class _Pickler(pickle._Pickler):
    """Writes our classes under MXNet's names, so that it can read them too."""

    write: Callable[[bytes], Any]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (type, FunctionType, BuiltinFunctionType)):
            try:
                _stand_in(value.__module__ or "", value.__qualname__)
            except FormatError as error:
                warnings.warn(f"these optimizer states will not load: {error}", stacklevel=2)
        if not isinstance(value, Array):
            return NotImplemented
        file = io.BytesIO()
        params.write(file, [value], [], modes.current().shape)
        return type(value), (None,), {"handle": bytearray(file.getbuffer()[_FILE_HEAD:-_FILE_TAIL])}

    def save_global(self, cls: Any, name: str | None = None) -> None:
        if isinstance(cls, type) and _library(cls.__module__) == "mxops":
            for base, module in _MXNET_MODULES.items():
                if issubclass(cls, base):
                    module += ".contrib" if cls.__module__.endswith(".contrib") else ""
                    self.write(pickle.GLOBAL + f"{module}\n{cls.__name__}\n".encode())
                    return
        super().save_global(cls, name)  # type: ignore[misc]


def dumps(value: Any) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream, protocol=4).dump(value)
    return stream.getvalue()
