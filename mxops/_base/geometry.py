"""Validated shapes of the sliding-window operators, shared by every back end.

Per spatial axis, tap `t` of window `i` reads `image[i * stride + t * dilate - pad]`. `pad` is the
low side only and may be negative; `grid`, the number of windows, settles the high side. They are
named tuples because plans are looked up by them on every call, and tuples hash in C.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

Shape = tuple[int, ...]
PoolType = Literal["max", "avg", "sum", "lp"]


def arrange(lead: int, channels: int, spatial: Shape, channels_last: bool) -> Shape:
    """Order the axes of an image or weight for a layout."""
    return (lead, *spatial, channels) if channels_last else (lead, channels, *spatial)


class ConvGeometry(NamedTuple):
    """A convolution from `image` to `grid`. A deconvolution runs the same one backwards."""

    batch: int
    channels: int
    filters: int
    groups: int
    image: Shape
    grid: Shape
    kernel: Shape
    stride: Shape
    dilate: Shape
    pad: Shape
    channels_last: bool = False

    @property
    def data_shape(self) -> Shape:
        return arrange(self.batch, self.channels, self.image, self.channels_last)

    @property
    def weight_shape(self) -> Shape:
        return arrange(self.filters, self.channels // self.groups, self.kernel, self.channels_last)

    @property
    def output_shape(self) -> Shape:
        return arrange(self.batch, self.filters, self.grid, self.channels_last)


class PoolGeometry(NamedTuple):
    """A pooling from `image` to `grid`. Global pooling is a kernel as large as the image."""

    batch: int
    channels: int
    image: Shape
    grid: Shape
    kernel: Shape
    stride: Shape
    pad: Shape
    pool_type: PoolType
    count_include_pad: bool = True
    p_value: int = 1
    channels_last: bool = False

    @property
    def data_shape(self) -> Shape:
        return arrange(self.batch, self.channels, self.image, self.channels_last)

    @property
    def output_shape(self) -> Shape:
        return arrange(self.batch, self.channels, self.grid, self.channels_last)


class ColumnGeometry(NamedTuple):
    """The windows that im2col lays out as columns. Always channels first."""

    batch: int
    channels: int
    image: Shape
    grid: Shape
    kernel: Shape
    stride: Shape
    dilate: Shape
    pad: Shape
