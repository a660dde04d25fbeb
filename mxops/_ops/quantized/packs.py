"""Packed weights as values.

A pack's buffer is its portable form: a header, the scales of an int8 pack, and the weights in their
plain order. What the kernels of this machine make of them hangs from the pack, and goes with it.
"""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mxops._backend.integer import MOST_TERMS
from mxops._base import blocks
from mxops._base.attributes import parse_bool, parse_choice, parse_int, parse_ints
from mxops._base.devices import HOST, Context
from mxops._base.dtypes import FLOAT32, DTypeLike, parse_dtype, require_float
from mxops._base.errors import ArgumentError, ArgumentTypeError, FormatError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec, spec_of, storage_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.storage import allocate, moved
from mxops._core.tape import live_edge, scope, state
from mxops._ops import arrange, convolution, maths
from mxops._ops.copies import as_dtype, copy_as, view
from mxops._ops.creation import filled
from mxops._ops.quantized import layers
from mxops._ops.quantized.layers import UINT8, require_dtype

OPERATORS: dict[str, Callable[..., Array]] = {
    "fully_connected": convolution.fully_connected,
    "convolution": convolution.convolution,
    "deconvolution": convolution.deconvolution,
}
_MAGIC = b"mxops pack 1\n"
_HEADER_BYTES = 1024
_PER_AXIS = ("kernel", "stride", "dilate", "pad", "adj", "target_shape")


class _Header(NamedTuple):
    op: str
    dtype: str
    shape: Shape
    attributes: dict[str, Any]

    @property
    def scales(self) -> int:
        """Count the scales: one for each output channel of an int8 pack."""
        return self.attributes[_units(self.op)] if self.dtype == "int8" else 0

    @property
    def nbytes(self) -> int:
        itemsize = 1 if self.dtype == "int8" else 4
        return _HEADER_BYTES + 4 * self.scales + itemsize * math.prod(self.shape)

    @property
    def channel_axis(self) -> int:
        return len(self.shape) - 1 if str(self.attributes.get("layout")).endswith("C") else 1


def _units(op: str) -> str:
    return "num_hidden" if op == "fully_connected" else "num_filter"


def _parse_attribute(name: str, value: Any, rank: int) -> Any:
    """Give an attribute one spelling, so that it can be saved and compared."""
    if name in _PER_AXIS:
        return parse_ints(name, value, rank)
    if name in ("no_bias", "flatten", "cudnn_off"):
        return parse_bool(name, value)
    return str(value)[:16] if name in ("layout", "cudnn_tune") else parse_int(name, value, 1)


def _merged(known: dict[str, Any], given: dict[str, Any], rank: int) -> dict[str, Any]:
    merged = dict(known)
    for name, value in given.items():
        parsed = () if value is None else _parse_attribute(name, value, rank)
        if parsed != () and merged.setdefault(name, parsed) != parsed:
            raise ArgumentError(f"{name} is {value!r}, but the weight has {merged[name]!r}")
    return merged


def _describe(op: Any, dtype: Any, shape: Shape, attributes: dict[str, Any]) -> _Header:
    """Check a pack's attributes, and add those that follow from its shape."""
    parse_choice("op", op, tuple(OPERATORS))
    parse_choice("dtype", dtype, ("float32", "int8"))
    if len(shape) not in ((2,) if op == "fully_connected" else (3, 4, 5)) or min(shape) < 1:
        raise ArgumentError(f"no weight of {op} has shape {shape}")
    for name in attributes.keys() - list(inspect.signature(OPERATORS[op]).parameters)[3:]:
        raise ArgumentTypeError(f"{op} has no attribute {name!r}")
    header = _Header(op, dtype, shape, _merged({}, attributes, len(shape) - 2))
    implied: dict[str, Any] = {_units(op): shape[0]}
    if op != "fully_connected":
        axis, groups = header.channel_axis, header.attributes.get("num_group", 1)
        if shape[0] % groups:
            raise ArgumentError(f"num_group {groups} must divide the first size of {shape}")
        implied |= {"kernel": shape[1:axis] + shape[axis + 1 :], "num_group": groups}
        implied["layout"] = f"N{'C' * (axis == 1)}{'DHW'[5 - len(shape) :]}{'C' * (axis != 1)}"
        if op == "deconvolution":
            implied["num_filter"] = shape[axis] * groups
    return header._replace(attributes=_merged(implied, attributes, len(shape) - 2))


def _by_output(weight: Array, header: _Header) -> Array:
    """Put a weight's output channels first, and its input channels last."""
    weight = arrange.moveaxis(weight, header.channel_axis, -1)
    if header.op != "deconvolution":
        return weight
    grouped = view(weight, (header.attributes["num_group"], -1, weight.shape[-1]))
    return view(arrange.swapaxes(grouped, 1, 2), (header.scales, -1))


def _as_given(rows: Array, header: _Header) -> Array:
    """Undo `_by_output`."""
    shape, axis = header.shape, header.channel_axis
    if header.op == "deconvolution":
        rows = arrange.swapaxes(view(rows, (header.attributes["num_group"], shape[axis], -1)), 1, 2)
    last = (*shape[:axis], *shape[axis + 1 :], shape[axis])
    return arrange.moveaxis(copy_as(rows, last), -1, axis)


class _StandIn(Primitive):
    """The array `value`, with the place on the tape of `source`, which is about the same."""

    constant_in = ("value",)

    def infer(self, source: Array, value: Array) -> Spec:
        return spec_of(value)

    def evaluate(self, source: Array, value: Array) -> Array:
        return Array(value._data, value._device)

    @vjp("source")
    def grad(self, g: Array) -> Array:
        return g


class PackedWeight(Array):
    """What `npx.pack_weight` gives. It serves only as the `weight` of its operator."""

    __slots__ = ("_floats", "_header", "_scales", "_values")
    __array_ufunc__ = None

    def __init__(self, record: Any, device: Context, header: _Header | None = None) -> None:
        super().__init__(record, device)
        self._header = header = header or _read_header(record)
        end = _HEADER_BYTES + 4 * header.scales
        shape, axis = header.shape, header.channel_axis
        if header.scales:
            shape = (header.scales, *shape[1:axis], *shape[axis + 1 :], shape[axis])
            shape = (header.scales, -1) if header.op == "deconvolution" else shape
        self._floats: Array | None = None
        self._scales = Array(record[_HEADER_BYTES:end].view(FLOAT32), device)
        self._values = Array(record[end:].view(header.dtype).reshape(shape), device)

    @property
    def op(self) -> str:
        return self._header.op

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._values._dtype

    @property
    def device(self) -> Context:
        return self._device

    ctx = context = device

    def __repr__(self) -> str:
        return f"<PackedWeight {self.dtype} {self._header.shape} for {self.op} @{self._device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (moved(self._data, HOST), self._device)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ArgumentTypeError(f"a packed weight is opaque: it serves only as {self.op}'s weight")

    def _unpacked(self) -> Array:
        """Give the float32 weight that it stands for."""
        if not self._header.scales:
            return self._values
        if self._floats is None:
            rows = as_dtype(view(self._values, (self._header.scales, -1)), FLOAT32)
            scaled = maths.multiply(rows, view(self._scales, (-1, 1)))
            self._floats = _as_given(scaled, self._header)
        return self._floats


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]:
    for _prefix in "", "r":
        setattr(PackedWeight, f"__{_prefix}{_name}__", PackedWeight._refuse)
for _name in ["neg", "pos", "abs", "lt", "le", "gt", "ge", "getitem", "setitem", "array", "float"]:
    setattr(PackedWeight, f"__{_name}__", PackedWeight._refuse)


def _unpickled(record: Any, device: Context) -> PackedWeight:
    return PackedWeight(moved(record, device), device)


def _read_header(record: Any) -> _Header:
    text = moved(record[:_HEADER_BYTES], HOST).tobytes()
    try:
        op, dtype, shape, attributes = json.loads(text.removeprefix(_MAGIC))
        header = _describe(op, dtype, parse_ints("shape", shape), dict(attributes))
    except (ValueError, TypeError, RecursionError) as error:
        raise FormatError(f"the packed weight's header is damaged: {error}") from None
    if header.nbytes != record.size:
        raise FormatError(f"the packed weight must have {header.nbytes} bytes, got {record.size}")
    return header


def revived(array: Array) -> Array:
    """Give the pack whose saved form an array is, or else the array itself."""
    data = array._data
    if data.ndim != 1 or data.dtype != UINT8 or data.size <= _HEADER_BYTES:
        return array
    if moved(data[: len(_MAGIC)], HOST).tobytes() != _MAGIC:
        return array
    cache = storage_of(array).weight_cache(data)
    cache = {} if cache is None else cache
    if PackedWeight not in cache:
        cache[PackedWeight] = PackedWeight(data, array._device)
    return cache[PackedWeight]  # type: ignore[no-any-return]


def make_pack(weight: Array, op: Any, dtype: DTypeLike, attrs: dict[str, Any]) -> PackedWeight:
    require_float("weight", weight._dtype)
    name = getattr(op, "__name__", op)
    header, device = _describe(name, str(parse_dtype(dtype)), weight.shape, attrs), weight._device
    record = allocate((header.nbytes,), UINT8, device)
    text = (_MAGIC + json.dumps(header).encode()).ljust(_HEADER_BYTES)
    blocks.assign(record[:_HEADER_BYTES], moved(np.frombuffer(text, UINT8), device))
    pack, source = PackedWeight(record, device, header), as_dtype(weight, FLOAT32)
    if header.scales:
        parts = layers.rounded_filters(moved(_by_output(source, header)._data, HOST))
        for target, values in zip((pack._values, pack._scales), parts, strict=True):
            blocks.assign(target._data, moved(values, device))
    else:
        blocks.assign(pack._values._data, source._data)
        pack._values = _StandIn()(source, pack._values)
    storage_of(pack).read_only = True
    return pack


def _in_integers(data: Array, pack: PackedWeight, bias: Array | None, a: dict[str, Any]) -> Array:
    header = pack._header
    if a.get("no_bias", bias is None) != (bias is None):
        raise ArgumentError(f"no_bias={a['no_bias']} contradicts the number of inputs")
    shifts = filled((header.scales,), 0, FLOAT32, data._device) if bias is None else bias
    weights = pack._values, pack._scales, shifts
    if header.op == "fully_connected":
        return layers.int8_dense(data, *weights, None, header.scales, a.get("flatten", True))
    if data.ndim != len(header.shape):
        raise ArgumentError(f"data must have {len(header.shape)} dimensions, got {data.shape}")
    window = {key: a[key] for key in (*_PER_AXIS[:4], "num_filter", "num_group") if key in a}
    if header.channel_axis != 1:
        return layers.int8_conv(data, *weights, **window)
    result = layers.int8_conv(arrange.moveaxis(data, 1, -1), *weights, **window)
    return arrange.moveaxis(result, -1, 1)


def apply_pack(op: str, data: Array, pack: PackedWeight, bias: Array | None, given: Any) -> Array:
    """Run an operator with a pack for its weight, and with the attributes that the call gives."""
    header = pack._header
    if op != header.op:
        raise ArgumentError(f"weight was packed for {header.op}")
    require_dtype("data", data._dtype, FLOAT32)
    attributes = _merged(header.attributes, given, len(header.shape) - 2)
    on_kernels = header.scales and op != "deconvolution" and data._device._gpu is None
    if not on_kernels or pack._values.size > MOST_TERMS * header.scales:
        return OPERATORS[op](data, pack._unpacked(), bias, **attributes)
    with scope(recording=False, training=None):
        result = _in_integers(data, pack, bias, attributes)
    if state.recording and any(live_edge(x) for x in (data, bias) if x is not None):
        return _StandIn()(OPERATORS[op](data, pack._unpacked(), bias, **attributes), result)
    return result
