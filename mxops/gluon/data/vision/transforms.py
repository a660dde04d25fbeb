"""Blocks that change pictures, of shape (H, W, C) before `ToTensor` and (C, H, W) after it.

Most take a batch too. A size is one number or (width, height). Arguments after the picture, such as
its label, are passed through.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxops import image
from mxops._base.attributes import ShapeLike, parse_fraction, parse_ints
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.array import FrontArray
from mxops.gluon._families import sees_nd
from mxops.gluon.block import Block, HybridBlock
from mxops.gluon.nn import HybridSequential, Sequential

_LUMA = 0.2989, 0.587, 0.114
_CHOSEN_PER_PICTURE = 9, 10  # interpolations that `mx.image` has, and the operators lack


def _parse_size(size: ShapeLike) -> tuple[int, ...]:
    sides = parse_ints("size", size, repeat=2)
    if len(sides) != 2 or min(sides) < 1:
        raise ArgumentError(f"size must be a positive number or (width, height), got {size!r}")
    return sides


def _with(result: Any, rest: tuple[Any, ...]) -> Any:
    return (result, *rest) if rest else result


class Compose(Sequential):
    """Apply transforms one after another."""

    def __init__(self, transforms: Iterable[Block]) -> None:
        super().__init__()
        self.add(*transforms)


class HybridCompose(HybridSequential):
    """A `Compose` that can be part of a graph."""

    def __init__(self, transforms: Iterable[HybridBlock]) -> None:
        super().__init__()
        self.add(*transforms)


class RandomApply(Sequential):
    """Apply a transform, or a list of them, with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms = transforms if callable(transforms) else Compose(transforms)
        self.p = parse_fraction("p", p)

    def forward(self, x: Any, *args: Any) -> Any:
        return self.transforms(x, *args) if random.random() < self.p else _with(x, args)


class _Transform(HybridBlock):
    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return _with(self._apply(F, x), args)

    def _apply(self, F: Any, x: Any) -> Any:
        raise NotImplementedError


class _Operator(_Transform):
    """Calls an operator of `F.image` with fixed attributes."""

    def __init__(self, operator: str, **attributes: Any) -> None:
        super().__init__()
        self._operator, self._attributes = operator, attributes

    def _apply(self, F: Any, x: Any) -> Any:
        return getattr(F.image, self._operator)(x, **self._attributes)


def _either(F: Any, p: float, changed: Any, unchanged: Any) -> Any:
    """Choose `changed` with probability `p`, in a way that a graph draws anew on each run."""
    chosen = F.random.uniform(shape=1) < p
    rows = [F.reshape(x, (1, -1)) for x in (changed, unchanged)]
    return F.reshape_like(F.where(chosen, *rows), unchanged)


class HybridRandomApply(_Transform):
    """A `RandomApply` that can be part of a graph. `transforms` must keep the shape and dtype."""

    def __init__(self, transforms: HybridBlock, p: float = 0.5) -> None:
        super().__init__()
        self.transforms = transforms
        self.p = parse_fraction("p", p)

    def _apply(self, F: Any, x: Any) -> Any:
        return _either(F, self.p, self.transforms(x), x)


class Cast(_Transform):
    """Convert every argument to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return _with(F.cast(x, self._dtype), tuple(F.cast(other, self._dtype) for other in args))


class ToTensor(_Operator):
    """Turn (H, W, C) levels from 0 to 255 into (C, H, W) float32 from 0 to 1."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_Operator):
    """Compute `(x - mean) / std` for each channel of a (C, H, W) picture."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        self._mean, self._std = mean, std
        super().__init__("normalize", mean=_per_channel(mean), std=_per_channel(std))


def _per_channel(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(values.asnumpy() if isinstance(values, FrontArray) else values).tolist())


class Resize(_Operator):
    """Resize. With `keep_ratio`, a lone `size` is that of the shorter side."""

    def __init__(self, size: ShapeLike, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size=size, keep_ratio=keep_ratio, interp=interpolation)


class CropResize(_Operator):
    """Cut out the rectangle whose top left is at `x` and `y`, and resize it if given a `size`."""

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: ShapeLike | None = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__("crop", x=x, y=y, width=width, height=height)
        self._size, self._interpolation = size, 1 if interpolation is None else interpolation

    def _apply(self, F: Any, x: Any) -> Any:
        part = super()._apply(F, x)
        return F.image.resize(part, self._size, False, self._interpolation) if self._size else part


class _Crop(_Operator):
    def __init__(
        self, operator: str, size: ShapeLike, interpolation: int, **attributes: Any
    ) -> None:
        width, height = _parse_size(size)
        super().__init__(operator, width=width, height=height, interp=interpolation, **attributes)
        self._size, self._interpolation = (width, height), interpolation


class CenterCrop(_Crop):
    """Cut out the middle. A picture smaller than `size` is enlarged."""

    def __init__(self, size: ShapeLike, interpolation: int = 1) -> None:
        super().__init__("random_crop", size, interpolation, xrange=(0.5, 0.5), yrange=(0.5, 0.5))

    def _apply(self, F: Any, x: Any) -> Any:
        if self._interpolation in _CHOSEN_PER_PICTURE:
            return image.center_crop(x, self._size, self._interpolation)[0]
        return super()._apply(F, x)


class RandomResizedCrop(_Crop):
    """Cut out a share of the area within `scale`, of an aspect within `ratio`, and resize it."""

    def __init__(
        self,
        size: ShapeLike,
        scale: Any = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        area = scale if np.ndim(scale) else (scale, 1.0)
        super().__init__("random_resized_crop", size, interpolation, area=area, ratio=ratio)
        self._ranges = area, ratio

    def _apply(self, F: Any, x: Any) -> Any:
        if self._interpolation in _CHOSEN_PER_PICTURE:
            return image.random_size_crop(x, self._size, *self._ranges, self._interpolation)[0]
        return super()._apply(F, x)


class RandomCrop(_Crop):
    """Cut out a part at a random place, after padding with `pad_value`.

    `pad` is a number for all four sides, or the widths before and after each of the three axes.
    """

    def __init__(
        self, size: ShapeLike, pad: Any = None, pad_value: float = 0, interpolation: int = 1
    ) -> None:
        super().__init__("random_crop", size, interpolation)
        pad = pad or 0
        widths = np.ravel(pad).tolist() if np.ndim(pad) else [pad] * 4 + [0, 0]
        if any(widths) and len(widths) != 6:
            raise ArgumentError(f"pad must be a number, or two for each of H, W and C, got {pad!r}")
        self._widths, self._pad_value = widths, pad_value

    def _apply(self, F: Any, x: Any) -> Any:
        if any(self._widths):
            # The operator pads only the last three of five axes.
            batch = F.reshape(x, (1, -1, 0, 0, 0), reverse=True)
            batch = F.pad(batch, "constant", (0, 0, 0, 0, *self._widths), self._pad_value)
            x = F.reshape_like(batch, x, lhs_begin=0, lhs_end=2, rhs_begin=0, rhs_end=-3)
        return super()._apply(F, x)


class RandomFlipLeftRight(_Operator):
    """Mirror a picture with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_left_right", **_unless_even(p))


class RandomFlipTopBottom(_Operator):
    """Turn a picture upside down with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_top_bottom", **_unless_even(p))


def _unless_even(p: float) -> dict[str, float]:
    """Leave out the default, since MXNet 1.9.1 cannot load a graph with this attribute."""
    return {} if parse_fraction("p", p) == 0.5 else {"p": p}


class _Jitter(_Operator):
    def __init__(self, operator: str, amount: float) -> None:
        super().__init__(operator, min_factor=max(0, 1 - amount), max_factor=1 + amount)


class RandomBrightness(_Jitter):
    """Scale the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", brightness)


class RandomContrast(_Jitter):
    """Scale the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", contrast)


class RandomSaturation(_Jitter):
    """Scale the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", saturation)


class RandomHue(_Jitter):
    """Turn the hue by up to `hue` of the colour circle, either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", hue)


class RandomColorJitter(_Operator):
    """Change each of the four by up to the given amount, in random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__(
            "random_color_jitter",
            brightness=brightness,
            contrast=contrast,
            saturation=saturation,
            hue=hue,
        )


class RandomLighting(_Operator):
    """Add AlexNet's noise along the principal components of colour, with deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha_std=alpha)


class RandomGray(_Transform):
    """Give a float32 picture whose three channels are grey with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = parse_fraction("p", p)

    def _apply(self, F: Any, x: Any) -> Any:
        x = F.cast(x, "float32")
        shares = [weight * part for weight, part in zip(_LUMA, F.split(x, 3, -1), strict=True)]
        return _either(F, self.p, F.repeat(F.add_n(*shares), 3, -1), x)


@sees_nd
def _rotated(x: Any, degrees: float, zooms: tuple[bool, bool]) -> Any:
    if x.dtype != np.float32:
        raise ArgumentTypeError(f"rotation needs float32, as ToTensor gives, got {x._dtype}")
    return image.imrotate(x, degrees, *zooms)


class Rotate(Block):
    """Rotate a (C, H, W) picture. `zoom_in` leaves no empty corner; `zoom_out` keeps all of it."""

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._degrees, self._zooms = rotation_degrees, (zoom_in, zoom_out)

    def forward(self, x: Any, *args: Any) -> Any:
        return _with(_rotated(x, self._degrees, self._zooms), args)


class RandomRotation(Block):
    """As `Rotate`, by an angle within `angle_limits`, with probability `rotate_with_proba`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if len(angle_limits) != 2 or angle_limits[0] >= angle_limits[1]:
            raise ArgumentError(f"angle_limits must be two rising angles, got {angle_limits!r}")
        self._limits, self._zooms = (angle_limits[0], angle_limits[1]), (zoom_in, zoom_out)
        self._probability = parse_fraction("rotate_with_proba", rotate_with_proba)

    def forward(self, x: Any, *args: Any) -> Any:
        if np.random.random() < self._probability:
            x = _rotated(x, np.random.uniform(*self._limits), self._zooms)
        return _with(x, args)
