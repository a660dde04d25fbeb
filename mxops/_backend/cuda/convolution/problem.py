"""A convolution, its adjoint or its weight gradient, in terms that both algorithms take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from mxops._backend.cuda import runtime
from mxops._backend.cuda.launch import BLOCK, Launch, ceil_div, for_each, module_for
from mxops._backend.cuda.teams import Reduction
from mxops._backend.cuda.windows import Windows, strides_of, windows_of
from mxops._backend.interface import Buffer
from mxops._base.dtypes import DType, accumulator
from mxops._base.geometry import ConvGeometry

Role = Literal["forward", "adjoint", "gradient"]
# Takes the image, the weights or the head gradient, the bias, and the result.
Runner = Callable[[Buffer, Buffer, "Buffer | None", Buffer], None]

LONGEST_CHAIN = 4096  # terms that one thread adds in turn, where the workspace allows
LAUNCH_CYCLES = 4000
_WORKSPACE_BYTES = 128 << 20
_FEW_SHARES = 32
_BYTES_PER_CYCLE = 1500


class Problem(NamedTuple):
    """In the adjoint, `channels` and `filters` are the convolution's filters and channels."""

    role: Role
    dtype: DType
    windows: Windows
    groups: int
    channels: int  # of one group, as is the next
    filters: int
    # In the weights.
    group_stride: int
    filter_stride: int
    channel_stride: int

    @property
    def is_gradient(self) -> bool:
        return self.role == "gradient"

    @property
    def weight_count(self) -> int:
        return self.groups * self.group_stride

    @property
    def result_size(self) -> int:
        targets = self.windows.positions * self.groups * self.filters
        return self.weight_count if self.is_gradient else targets

    @property
    def most_shares(self) -> int:
        """Count the partial results that fit the workspace."""
        return max(_WORKSPACE_BYTES // (self.result_size * accumulator(self.dtype).itemsize), 1)

    def adding_cycles(self, shares: int) -> float:
        return LAUNCH_CYCLES + (2 * shares + 1) * 4 * self.result_size / _BYTES_PER_CYCLE


class Offer(NamedTuple):
    """A way to solve a problem."""

    cycles: float  # estimated
    design: tuple[Any, ...]
    prepare: Callable[[], Runner]


def state_problem(geom: ConvGeometry, dtype: DType, role: Role) -> Problem:
    channels, filters = geom.channels // geom.groups, geom.filters // geom.groups
    (filter_stride, channel_stride), tap_strides = strides_of(
        channels, geom.kernel, geom.channels_last
    )
    windows = windows_of(geom, role == "adjoint", geom.filters, tap_strides)
    group_stride = filters * channels * math.prod(geom.kernel)
    if role == "adjoint":
        channels, filters = filters, channels
        filter_stride, channel_stride = channel_stride, filter_stride
    strides = group_stride, filter_stride, channel_stride
    return Problem(role, dtype, windows, geom.groups, channels, filters, *strides)


class Partials:
    """The partial results of a sum that was cut into shares."""

    def __init__(self, problem: Problem, shares: int) -> None:
        size = problem.result_size
        self._spec = (shares * size,), accumulator(problem.dtype)
        module = module_for("partials", problem.dtype, shares * size)
        self.add: Launch | Reduction = (
            for_each(module, "add_few", size, size, shares)
            if shares <= _FEW_SHARES and ceil_div(size, BLOCK) >= shares
            else Reduction(module, "add_many", size, shares, False, size)
        )

    def allocate(self) -> Buffer:
        return runtime.empty(*self._spec)
