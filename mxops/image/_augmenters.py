"""Steps that change a picture, and MXNet's usual list of them."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.errors import ArgumentError, UnsupportedError
from mxops._ops.image.colour import _LUMA
from mxops.image import _pixels
from mxops.image._pixels import constant_like, on_host

IMAGENET_MEAN, IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
_EIGENVALUES = (55.46, 4.794, 1.148)
_EIGENVECTORS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))
_TO_YIQ = np.array([_LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])
_GREY = (0.21, 0.72, 0.07)


class Described:
    """Keeps its arguments for `dumps`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = {
            name: on_host(value).tolist() if hasattr(value, "shape") else value
            for name, value in kwargs.items()
        }

    def dumps(self) -> Any:
        """Give the class's name and arguments as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])


class Augmenter(Described):
    """Base of the steps. Each is called with a picture, and gives the changed one."""

    def __call__(self, src: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define __call__")


class _Several(Augmenter):
    def __init__(self, ts: list[Any]) -> None:
        super().__init__()
        self.ts = ts

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [step.dumps() for step in self.ts]]

    def __call__(self, src: Any) -> Any:
        for step in self.ts:
            src = step(src)
        return src


class SequentialAug(_Several):
    """Apply steps in order."""


class RandomOrderAug(_Several):
    """Apply steps in random order."""

    def __call__(self, src: Any) -> Any:
        random.shuffle(self.ts)
        return super().__call__(src)


class _ToSize(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp


class ResizeAug(_ToSize):
    """Resize so that the shorter side is `size`."""

    def __call__(self, src: Any) -> Any:
        return _pixels.resize_short(src, self.size, self.interp)


class ForceResizeAug(_ToSize):
    """Resize to a width and height."""

    def __call__(self, src: Any) -> Any:
        return _pixels.resized(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_ToSize):
    """Crop to a width and height, at a random place."""

    def __call__(self, src: Any) -> Any:
        return _pixels.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_ToSize):
    """Crop to a width and height, at the centre."""

    def __call__(self, src: Any) -> Any:
        return _pixels.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Resize a crop of random area and aspect ratio."""

    def __init__(self, size: Any, area: Any, ratio: Any, interp: int = 2, **kwargs: Any) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)
        self.size, self.ratio, self.interp = size, ratio, interp
        self.area = _pixels.area_argument(area, kwargs)

    def __call__(self, src: Any) -> Any:
        return _pixels.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _gain(amount: float) -> float:
    return 1 + random.uniform(-amount, amount)


def _as_float(src: Any) -> Any:
    return src if np.dtype(src.dtype).kind == "f" else src.astype(np.float32)


def _mixed(src: Any, matrix: Any) -> Any:
    """Multiply each pixel, as a row, by a matrix."""
    pixels = _as_float(src).reshape((-1, src.shape[-1]))
    return pixels.dot(constant_like(pixels, matrix)).reshape(src.shape)


class BrightnessJitterAug(Augmenter):
    """Multiply by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: Any) -> Any:
        return _as_float(src) * _gain(self.brightness)


class ContrastJitterAug(Augmenter):
    """Scale the distance from the mean grey by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: Any) -> Any:
        gain = _gain(self.contrast)
        grey = _mixed(src, np.outer(_LUMA, np.ones(3))).mean()
        return _as_float(src) * gain + grey * (1 - gain)


class SaturationJitterAug(Augmenter):
    """Scale each pixel's distance from its grey by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: Any) -> Any:
        gain = _gain(self.saturation)
        return _mixed(src, gain * np.eye(3) + (1 - gain) * _LUMA[:, None])


class HueJitterAug(Augmenter):
    """Rotate the hue by up to `hue` half turns either way."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: Any) -> Any:
        angle = math.pi * random.uniform(-self.hue, self.hue)
        cos, sin = math.cos(angle), math.sin(angle)
        return _mixed(src, (_FROM_YIQ @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ _TO_YIQ).T)


class ColorJitterAug(RandomOrderAug):
    """Change brightness, contrast and saturation, in random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        amounts = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(amount) for kind, amount in amounts if amount > 0])


class LightingAug(Augmenter):
    """Add a normally distributed amount of each principal component of colour."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)
        self.alphastd, self.eigval, self.eigvec = alphastd, eigval, eigvec

    def __call__(self, src: Any) -> Any:
        amounts = np.random.normal(0, self.alphastd, 3) * on_host(self.eigval)
        src = _as_float(src)
        return src + constant_like(src, on_host(self.eigvec) @ amounts)


class ColorNormalizeAug(Augmenter):
    """Subtract `mean` and divide by `std`. Either may be None."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = mean, std

    def __call__(self, src: Any) -> Any:
        return _pixels.color_normalize(_as_float(src), self.mean, self.std)


class _ByChance(Augmenter):
    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p


class RandomGrayAug(_ByChance):
    """Turn all three channels to grey, with probability `p`."""

    def __call__(self, src: Any) -> Any:
        return _mixed(src, np.outer(_GREY, np.ones(3))) if random.random() < self.p else src


class HorizontalFlipAug(_ByChance):
    """Mirror, with probability `p`."""

    def __call__(self, src: Any) -> Any:
        return src[:, ::-1] if random.random() < self.p else src


class CastAug(Augmenter):
    """Convert to a dtype."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=typ if isinstance(typ, str) else np.dtype(typ).name)
        self.typ = typ

    def __call__(self, src: Any) -> Any:
        return src.astype(self.typ)


def channel_values(name: str, given: Any, imagenet: Sequence[float]) -> Any:
    """Read a mean or a deviation. True stands for ImageNet's."""
    if given is None or isinstance(given, bool):
        return np.array(imagenet) if given else None
    if np.shape(given)[:1] not in ((1,), (3,)):
        raise ArgumentError(f"{name} must be True, or have 1 or 3 values, got {given!r:.80}")
    return given


def colour_steps(
    mean: Any, std: Any, jitter: Sequence[float], hue: float, pca_noise: float, rand_gray: float
) -> list[Augmenter]:
    """Give the steps that follow the geometric ones."""
    mean = channel_values("mean", mean, IMAGENET_MEAN)
    std = channel_values("std", std, IMAGENET_STD)
    candidates = [
        (True, CastAug()),
        (any(jitter), ColorJitterAug(*jitter)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, np.array(_EIGENVALUES), np.array(_EIGENVECTORS))),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for wanted, step in candidates if wanted]


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """List the steps that resize, crop to `data_shape`, mirror, recolour and normalize."""
    if rand_resize and not rand_crop:
        raise ArgumentError("rand_resize needs rand_crop")
    size = data_shape[2], data_shape[1]
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    jitter = brightness, contrast, saturation
    return steps + colour_steps(mean, std, jitter, hue, pca_noise, rand_gray)
