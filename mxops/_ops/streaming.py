"""Functions of several steps, run block by block so that no step's result is ever whole.

That is possible where the tape has no use for those results.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import HOST, require_same_device
from mxops._base.dtypes import DType
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.destination import allocate_result
from mxops._core.tape import live_edge, scope, state
from mxops._core.writing import mark_written
from mxops._ops.broadcast import Sum, broadcast_shapes, with_ones

# An elementwise function. Its arrays broadcast together; other arguments are passed as they are.
Steps = Callable[..., Array]


def _arrays(inputs: Sequence[object]) -> list[Array]:
    return [value for value in inputs if isinstance(value, Array)]


def _streams(inputs: Sequence[object]) -> bool:
    for value in inputs:
        if isinstance(value, Array) and blocks.is_large(value._data):
            require_same_device({f"input {i}": x._device for i, x in enumerate(_arrays(inputs))})
            return not (state.recording and any(map(live_edge, _arrays(inputs))))
    return False


def _on_blocks(
    steps: Steps, inputs: Sequence[object]
) -> tuple[Shape, DType, Callable[[blocks.Block], Buffer]]:
    """Give the result's shape and dtype, and a function that computes one block of it."""

    def compute(block: blocks.Block) -> Buffer:
        parts = [
            Array(blocks.part(x._data, block), x._device) if isinstance(x, Array) else x
            for x in inputs
        ]
        return steps(*parts)._data

    shape = broadcast_shapes(*(array.shape for array in _arrays(inputs)))
    return shape, compute((slice(0, 0),) * len(shape)).dtype, compute


def fused(steps: Steps, *inputs: object) -> Array:
    """Compute `steps(*inputs)`."""
    if not _streams(inputs):
        return steps(*inputs)
    shape, dtype, compute = _on_blocks(steps, inputs)
    out = allocate_result(shape, dtype, HOST)
    for block in blocks.cover(shape):
        out[block] = compute(block)
    return Array(out, _arrays(inputs)[0]._device)


def sum_of(steps: Steps, inputs: Sequence[Array], axes: Shape, divisor: int = 1) -> Array:
    """Sum `steps(*inputs)` over `axes`, which stay with size 1, and divide by `divisor`."""
    if not _streams(inputs):
        terms = steps(*inputs)
        return Sum(terms.shape, axes, divisor)(terms)
    shape, dtype, compute = _on_blocks(steps, inputs)
    out = allocate_result(with_ones(shape, axes), dtype, HOST)
    with np.errstate(all="ignore"):
        Sum(shape, axes, divisor).add_blocks(out, compute)
    return Array(out, inputs[0]._device)


def update(
    steps: Callable[..., Sequence[Array]], targets: Sequence[Array], *inputs: object
) -> None:
    """Write the results of `steps(*inputs)` to `targets`, which may be among the inputs."""
    with scope(recording=False, training=None):
        for target, value in zip(targets, steps(*inputs), strict=True):
            mark_written(target)
            blocks.assign(target._data, value._data)
