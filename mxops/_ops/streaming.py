"""Functions of several elementwise steps, run so that no step's result is ever whole.

On the CPU they are compiled. What cannot be runs block by block, unless the tape needs its steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.devices import ABSTRACT, HOST, TRACED, require_same_device
from mxops._base.dtypes import DType
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.destination import allocate_result
from mxops._core.fusion import Formula, formula_of
from mxops._core.primitive import Vjp
from mxops._core.tape import live_edge, scope, state
from mxops._core.writing import mark_written
from mxops._ops.broadcast import Broadcasting, Sum, broadcast_shapes, with_ones

# An elementwise function. Its arrays broadcast together; other arguments are passed as they are.
Steps = Callable[..., Array]


@dataclass
class Fused(Broadcasting):
    formula: Formula
    holomorphic = False  # the steps have seen to that

    def infer(self, *inputs: Array) -> Spec:
        return broadcast_shapes(*[array._data.shape for array in inputs]), self.formula.dtype

    def evaluate(self, *inputs: Array) -> Array:
        out = allocate_result(*self.infer(*inputs), HOST)
        self.formula.program.run([out], [array._data for array in inputs])
        return Array(out, inputs[0]._device)

    def vjp_of(self, position: int) -> Vjp | None:
        gradient = self.formula.gradient(position)
        if gradient is None:
            return None
        saves, formula = gradient
        rule = Fused(formula)
        return Vjp(
            (position,), saves, lambda _, g, *saved: g if formula.is_identity else rule(g, *saved)
        )


def _arrays(inputs: Sequence[object]) -> list[Array]:
    return [value for value in inputs if isinstance(value, Array)]


def _on_cpu(arrays: Sequence[Array]) -> bool:
    for array in arrays:
        device = array._device
        if device._gpu is not None or device is TRACED or device is ABSTRACT:
            return False
    return bool(arrays)


def _streams(arrays: Sequence[Array]) -> bool:
    for array in arrays:
        if blocks.is_large(array._data) and array._device is not ABSTRACT:
            require_same_device({f"input {i}": x._device for i, x in enumerate(arrays)})
            return not (state.recording and any(map(live_edge, arrays)))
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
        result = _compiled(steps, parts, _arrays(parts))
        return (steps(*parts) if result is None else result)._data

    shape = broadcast_shapes(*(array.shape for array in _arrays(inputs)))
    return shape, compute((slice(0, 0),) * len(shape)).dtype, compute


def _compiled(steps: Steps, inputs: Sequence[object], arrays: Sequence[Array]) -> Array | None:
    formula = formula_of(steps, inputs) if _on_cpu(arrays) else None
    if formula is None or formula.is_identity:
        return None
    if state.recording:
        tracked = [position for position, array in enumerate(arrays) if live_edge(array)]
        if not formula.differentiable_in(tracked):
            return None
    return Fused(formula)(*arrays)


def fused(steps: Steps, *inputs: object) -> Array:
    """Compute `steps(*inputs)`. What it does may depend on dtypes, but not on shapes or values."""
    arrays = _arrays(inputs)
    result = _compiled(steps, inputs, arrays)
    if result is not None:
        return result
    if not _streams(arrays):
        return steps(*inputs)
    shape, dtype, compute = _on_blocks(steps, inputs)
    out = allocate_result(shape, dtype, HOST)
    for block in blocks.cover(shape):
        out[block] = compute(block)
    return Array(out, arrays[0]._device)


class Kept:
    """`fused` for one function of arrays alone, which spares small calls the search for it.

    The first array has the result's shape.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._formulas: dict[tuple[DType, ...], Formula | None] = {}

    def __call__(self, *arrays: Array) -> Array:
        device = arrays[0]._device
        if state.recording or device._gpu is not None or device is TRACED:
            return fused(self._steps, *arrays)
        buffers = [array._data for array in arrays]
        dtypes = tuple([buffer.dtype for buffer in buffers])
        if dtypes not in self._formulas:
            formula = formula_of(self._steps, arrays)
            self._formulas[dtypes] = None if formula is None or formula.is_identity else formula
        formula = self._formulas[dtypes]
        if formula is None:
            return self._steps(*arrays)
        out = allocate_result(buffers[0].shape, formula.dtype, device)
        formula.program.run([out], buffers)
        return Array(out, device)


def sum_of(steps: Steps, inputs: Sequence[Array], axes: Shape, divisor: int = 1) -> Array:
    """Sum `steps(*inputs)` over `axes`, which stay with size 1, and divide by `divisor`."""
    if not _streams(inputs):
        terms = fused(steps, *inputs)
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
    arrays = _arrays(inputs)
    for target in targets:
        mark_written(target)
    shapes = {target._data.shape for target in targets}
    if _on_cpu([*arrays, *targets]) and shapes == {broadcast_shapes(*[x.shape for x in arrays])}:
        formula = formula_of(steps, inputs, tuple([target._data.dtype for target in targets]))
        if formula is not None:
            formula.program.run([x._data for x in targets], [x._data for x in arrays])
            return
    with scope(recording=False, training=None):
        for target, value in zip(targets, steps(*inputs), strict=True):
            if target._device is not ABSTRACT:
                blocks.assign(target._data, value._data)
