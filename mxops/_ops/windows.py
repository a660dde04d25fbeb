"""Validation that the sliding-window operators share."""

from __future__ import annotations

from typing import Any, NamedTuple

from mxops._base.attributes import parse_choice, parse_ints
from mxops._base.errors import ArgumentError, SizeOverflowError
from mxops._base.geometry import Shape

_LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_MAX_EXTENT = 2**60  # leaves kernels room to add a few offsets in 64 bits


class Images(NamedTuple):
    """A batch of images, whatever its layout."""

    batch: int
    channels: int
    spatial: Shape
    channels_last: bool


class Window(NamedTuple):
    kernel: Shape
    stride: Shape
    dilate: Shape
    pad: Shape

    @property
    def extent(self) -> Shape:
        """The number of pixels from the first tap to the last."""
        return tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilate, strict=True))

    def slack(self, image: Shape) -> Shape:
        """Give the distance that the window can slide in a padded image. It must fit."""
        padded = tuple(n + 2 * p for n, p in zip(image, self.pad, strict=True))
        if max(padded) > _MAX_EXTENT:
            raise SizeOverflowError(f"the padded size {padded} overflows 64 bits")
        slack = tuple(n - k for n, k in zip(padded, self.extent, strict=True))
        if min(slack) < 0:
            dilated = f", which spans {self.extent}," if self.extent != self.kernel else ""
            raise ArgumentError(
                f"kernel {self.kernel}{dilated} is larger than the input {image} "
                f"with pad {self.pad}"
            )
        return slack

    def grid(self, image: Shape) -> Shape:
        """Count the whole windows along each axis."""
        return tuple(room // s + 1 for room, s in zip(self.slack(image), self.stride, strict=True))

    def tamed(self, image: Shape, grid: Shape) -> Window:
        """Shrink strides and dilations that are never stepped, which kernels would plan for."""
        stride = tuple(
            s if count > 1 else min(s, room + 1)
            for s, count, room in zip(self.stride, grid, self.slack(image), strict=True)
        )
        dilate = tuple(d if k > 1 else 1 for k, d in zip(self.kernel, self.dilate, strict=True))
        return self._replace(stride=stride, dilate=dilate)


def parse_images(shape: Shape, layout: str | None) -> Images:
    if len(shape) - 2 not in _LAYOUTS:
        raise ArgumentError(f"data must have 3, 4 or 5 dimensions, got shape {shape}")
    layouts = _LAYOUTS[len(shape) - 2]
    channels_last = layout not in (None, "None") and (
        parse_choice(f"layout of {len(shape)}-dimensional data", layout, layouts) == layouts[1]
    )
    channels, spatial = (shape[-1], shape[1:-1]) if channels_last else (shape[1], shape[2:])
    if 0 in spatial:
        raise ArgumentError(f"data must not have an empty spatial axis, got shape {shape}")
    return Images(shape[0], channels, spatial, channels_last)


def parse_per_axis(
    name: str, value: Any, rank: int, default: int | None = None, minimum: int | None = None
) -> Shape:
    """Read one integer per spatial axis. A scalar serves all, and () is the default."""
    values = parse_ints(name, value, repeat=rank)
    if not values:
        if default is None:
            raise ArgumentError(f"{name} is required, got {value!r}")
        return (default,) * rank
    if len(values) != rank:
        raise ArgumentError(f"{name} must have {rank} values, one per spatial axis, got {values}")
    if minimum is not None and min(values) < minimum:
        raise ArgumentError(f"{name} must be at least {minimum}, got {values}")
    if max(map(abs, values)) > _MAX_EXTENT:
        raise SizeOverflowError(f"{name} {values} overflows 64 bits")
    return values


def parse_window(rank: int, kernel: Any, stride: Any, dilate: Any, pad: Any) -> Window:
    return Window(
        parse_per_axis("kernel", kernel, rank, minimum=1),
        parse_per_axis("stride", stride, rank, default=1, minimum=1),
        parse_per_axis("dilate", dilate, rank, default=1, minimum=1),
        parse_per_axis("pad", pad, rank, default=0),
    )
