"""What a back end provides. A back end is a module that satisfies `Backend`.

Kernels trust their callers: buffers are C-contiguous, not empty, of one floating dtype (float32,
float64, float16 or bfloat16) unless noted, and shaped as the geometry says. The caller owns `out`,
which overlaps no input and is overwritten in full.

One exception spares a default head gradient its memory: on the CPU, `x` and `y` of the three
convolutions may be a broadcast scalar, with every stride zero.
"""

from __future__ import annotations

from typing import Any, Literal, Protocol

import numpy as np

from mxops._base.geometry import ColumnGeometry, ConvGeometry, PoolGeometry, Shape

Buffer = np.ndarray[Any, Any]  # or on a GPU a `cupy.ndarray`, which NumPy's functions pass to CuPy
# Holds whatever a back end derives from one weight array. Its owner drops it when the values
# change, and passes None for storage that can change unseen.
WeightCache = dict[Any, Any]
ActivationType = Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]


class Backend(Protocol):
    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Buffer:
        """Allocate a buffer of any dtype and size, or raise MemoryError."""

    def empty_cache(self) -> None:
        """Return idle buffers to the system."""

    def conv(
        self,
        geom: ConvGeometry,
        x: Buffer,
        w: Buffer,
        bias: Buffer | None,
        out: Buffer,
        cache: WeightCache | None,
    ) -> None:
        """Cross-correlate `x` with `w`, and add one bias per filter."""

    def conv_data(
        self,
        geom: ConvGeometry,
        y: Buffer,
        w: Buffer,
        bias: Buffer | None,
        out: Buffer,
        cache: WeightCache | None,
    ) -> None:
        """Apply the adjoint of `conv` in its data to `y`, and add one bias per channel."""

    def conv_weight(self, geom: ConvGeometry, x: Buffer, y: Buffer, out: Buffer) -> None:
        """Apply the adjoint of `conv` in its weight to `y`."""

    def pool(self, geom: PoolGeometry, x: Buffer, out: Buffer) -> None:
        """Reduce each window of `x`."""

    def pool_grad(self, geom: PoolGeometry, x: Buffer | None, dy: Buffer, out: Buffer) -> None:
        """Give the gradient of `pool` at `x`, which is None for avg and sum."""

    def pool_select(self, geom: PoolGeometry, x: Buffer, values: Buffer, out: Buffer) -> None:
        """Read `values` where each window of `x` has its maximum: the adjoint of max's gradient."""

    def im2col(self, geom: ColumnGeometry, x: Buffer, out: Buffer) -> None:
        """Copy each window to a column."""

    def col2im(self, geom: ColumnGeometry, columns: Buffer, out: Buffer) -> None:
        """Apply the adjoint of `im2col`."""

    # From here on, data arrives as (outer, channels, inner). Per-channel vectors are float64 for
    # float64 data, and otherwise float32.

    def channel_sum(self, x: Buffer, out: Buffer) -> None:
        """Sum each channel."""

    def channel_moments(self, x: Buffer, mean: Buffer, variance: Buffer) -> None:
        """Write each channel's mean and biased variance."""

    def normalize(self, x: Buffer, mean: Buffer, scale: Buffer, shift: Buffer, out: Buffer) -> None:
        """Compute `(x - mean) * scale + shift`."""

    def batch_norm_grad(
        self,
        x: Buffer,
        dy: Buffer,
        mean: Buffer,
        inverse_std: Buffer,
        gamma: Buffer,
        batch_stats: bool,
        dx: Buffer,
        dgamma: Buffer,
        dbeta: Buffer,
    ) -> None:
        """Write batch norm's gradients. With `batch_stats`, the moments are functions of `x`."""

    def softmax(self, x: Buffer, scale: float, log: bool, out: Buffer) -> None:
        """Take the softmax of `x * scale` along the middle axis, or its logarithm."""

    def softmax_grad(self, y: Buffer, dy: Buffer, scale: float, log: bool, out: Buffer) -> None:
        """Give the gradient of `softmax` from its result `y`."""

    def activation(self, act_type: ActivationType, x: Buffer, out: Buffer) -> None:
        """Apply an activation to a buffer of any shape."""

    def activation_grad(
        self, act_type: ActivationType, saved: Buffer, dy: Buffer, out: Buffer
    ) -> None:
        """Give an activation's gradient. `saved` is the input of softsign, the result of others."""
