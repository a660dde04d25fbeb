"""The primitive behind the box operators, which runs their kernels on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mxops._backend.cpu.runtime import kernels
from mxops._base.attributes import parse_choice, parse_floats, parse_int
from mxops._base.devices import HOST
from mxops._base.dtypes import DType, accumulator, require_float, require_same_dtype
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Several
from mxops._core.storage import allocate, copy_of, moved

NO_LIMIT = 2**63 - 1
Launch = Callable[..., object]  # called as launch(kernels, *results, *inputs), on buffers


def run_on_host(launch: Launch, specs: Sequence[Spec], inputs: Sequence[Array]) -> list[Array]:
    """Compute results in float32 or float64, on the host, wherever the inputs are."""
    device, wide = inputs[0]._device, accumulator(specs[0][1])
    sources = [moved(x._data, HOST) for x in inputs]
    sources = [x if x.dtype == wide else copy_of(x, wide) for x in sources]
    outs = [allocate(shape, accumulator(dtype), HOST) for shape, dtype in specs]
    launch(kernels("detection", wide), *outs, *sources)
    return [
        Array(moved(out if out.dtype == dtype else copy_of(out, dtype), device), device)
        for out, (_, dtype) in zip(outs, specs, strict=True)
    ]


@dataclass
class BoxKernel(Several):
    """Results of `shapes`. As in MXNet, their gradient in every input is zero."""

    launch: Launch
    dtype: DType
    shapes: Sequence[Shape]

    def infer(self, *inputs: Array) -> list[Spec]:  # type: ignore[override]
        return [(shape, self.dtype) for shape in self.shapes]

    def evaluate(self, *inputs: Array) -> list[Array]:  # type: ignore[override]
        return run_on_host(self.launch, self.infer(), inputs)

    def vjp_of(self, position: int) -> None:
        return None


def float_dtype(**arrays: Array) -> DType:
    """Give the floating dtype that the arrays must share."""
    dtypes = {name: array._dtype for name, array in arrays.items()}
    name, dtype = next(iter(dtypes.items()))
    require_float(name, dtype)
    require_same_dtype(**dtypes)
    return dtype


def require_shape(name: str, array: Array, *sizes: int | str) -> None:
    """Check an array's shape. A word names a size that may be anything."""
    pairs = zip(array.shape, sizes, strict=False)
    if array.ndim != len(sizes) or any(size != x for x, size in pairs if isinstance(size, int)):
        listed = ", ".join(map(str, sizes))
        raise ArgumentError(f"{name} must have shape ({listed}), got {array.shape}")


def is_centered(name: str, value: Any) -> bool:
    return parse_choice(name, value, ("corner", "center")) == "center"


def parse_limit(name: str, value: Any) -> int:
    """Read a greatest count, where none is written as 0 or less."""
    count = parse_int(name, value)
    return min(count, NO_LIMIT) if count > 0 else NO_LIMIT


def parse_numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    numbers = parse_floats(name, value)
    if len(numbers) != count:
        raise ArgumentError(f"{name} must be {count} numbers, got {value!r}")
    return numbers


def parse_positives(name: str, value: Any) -> tuple[float, ...]:
    numbers = parse_floats(name, value)
    if not numbers or not all(0 < number < float("inf") for number in numbers):
        raise ArgumentError(f"{name} must be one or more positive numbers, got {value!r}")
    return numbers
