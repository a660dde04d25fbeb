"""The random changes that `ImageRecordIter` makes to a decoded picture, which is BGR and uint8."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np

from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._io.pictures import Pixels, interpolation, opencv, with_short_side
from mxops._ops.image.colour import _LIGHTS
from mxops.io._options import Floats, Natural

_ANY_SIZE = 1e10
_CROP_TRIALS = 10
_HLS_LIMITS = (180, 255, 255, 0)


def _shifted(image: Pixels, shifts: Iterable[float]) -> Pixels:
    shifted: Pixels = opencv().add(image, (*map(math.floor, shifts), 0))
    return shifted


def shifted_hls(image: Pixels, shifts: Sequence[int]) -> Pixels:
    """Add to hue, lightness and saturation."""
    cv2 = opencv()
    hls = cv2.min(_shifted(cv2.cvtColor(image, cv2.COLOR_BGR2HLS), shifts), _HLS_LIMITS)
    shifted: Pixels = cv2.cvtColor(hls, cv2.COLOR_HLS2BGR)
    return shifted


def rescaled(image: Pixels, gain: float, shift: float = 0) -> Pixels:
    levels: Pixels = opencv().addWeighted(image, gain, image, 0, shift)
    return levels


@dataclasses.dataclass
class Resizing:
    resize: int = -1
    inter_method: int = 1
    fill_value: int = 255

    def __post_init__(self) -> None:
        interpolation(self.inter_method, (1, 1), (1, 1), Random(0))

    def resized(self, image: Pixels, size: Sequence[int], rng: Random) -> Pixels:
        if image.shape[:2] == size:
            return image
        method = interpolation(self.inter_method, image.shape, size, rng)
        result: Pixels = opencv().resize(image, size[::-1], interpolation=method)
        return result

    def at_first_size(self, image: Pixels, rng: Random) -> Pixels:
        if self.resize <= 0:
            return image
        return self.resized(image, with_short_side(image.shape, self.resize), rng)

    def bordered(self, image: Pixels, top: int, bottom: int, left: int, right: int) -> Pixels:
        cv2, fill = opencv(), (self.fill_value,) * 3
        result: Pixels = cv2.copyMakeBorder(
            image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=fill
        )
        return result


def _cut(image: Pixels, size: Sequence[int], rng: Random | None) -> Pixels:
    """Take a part from a random place, or without `rng` from the centre."""
    down, across = image.shape[0] - size[0], image.shape[1] - size[1]
    if rng is None:
        top, left = down // 2, across // 2
    else:
        top, left = int(rng.random() * (down + 1)), int(rng.random() * (across + 1))
    return image[top : top + size[0], left : left + size[1]]


@dataclasses.dataclass
class Augmentation(Resizing):
    """In order: resize, warp, pad, crop, and change the colours."""

    rand_crop: bool = False
    random_resized_crop: bool = False
    max_rotate_angle: Natural = 0
    rotate: int = -1
    rotate_list: Floats = ()
    max_aspect_ratio: float = 0
    min_aspect_ratio: float | None = None
    max_shear_ratio: float = 0
    max_crop_size: int = -1
    min_crop_size: int = -1
    max_random_scale: float = 1
    min_random_scale: float = 1
    max_random_area: float = 1
    min_random_area: float = 1
    max_img_size: float = _ANY_SIZE
    min_img_size: float = 0
    pad: Natural = 0
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    pca_noise: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = self.min_aspect_ratio, self.max_aspect_ratio
        self._aspects = (1 - high, 1 + high) if low is None else (low, high)
        self._scales = self.min_random_scale, self.max_random_scale
        self._areas = self.min_random_area, self.max_random_area
        self._crop_sizes = self.min_crop_size, self.max_crop_size
        if self._crop_sizes != (-1, -1) and not 0 < self.min_crop_size <= self.max_crop_size:
            raise ArgumentError(
                f"min_crop_size and max_crop_size must be positive and rise, got {self._crop_sizes}"
            )
        if self.random_resized_crop:
            if self._scales != (1, 1) or self._crop_sizes != (-1, -1) or self.rand_crop:
                raise ArgumentError(
                    "random_resized_crop excludes rand_crop, min_random_scale, max_random_scale, "
                    "min_crop_size and max_crop_size"
                )
            if min(self._aspects) <= 0 or min(self._areas) <= 0:
                raise ArgumentError(
                    f"aspect ratios and areas must be positive, got {self._aspects}, {self._areas}"
                )
        self._jitters = any((self.brightness, self.contrast, self.saturation))
        self._hls_limits = self.random_h, self.random_l, self.random_s
        self._recolours = self._jitters or any(self._hls_limits) or self.pca_noise > 0
        self._warps = (
            max(self.max_rotate_angle, self.max_shear_ratio, self.rotate, len(self.rotate_list)) > 0
            or self._scales != (1, 1)
            or (self._aspects != (1, 1) and not self.random_resized_crop)
            or (self.min_img_size, self.max_img_size) != (0, _ANY_SIZE)
        )

    def _angle(self, rng: Random) -> float:
        if self.rotate_list:
            return rng.choice(self.rotate_list)
        most = self.max_rotate_angle
        return self.rotate if self.rotate > 0 else rng.randint(-most, most)

    def _warped(self, image: Pixels, rng: Random) -> Pixels:
        angle, scale = math.radians(self._angle(rng)), rng.uniform(*self._scales)
        shear = rng.uniform(-self.max_shear_ratio, self.max_shear_ratio)
        ratio = 1 if self.random_resized_crop else rng.uniform(*self._aspects)
        across = 2 * scale / (1 + ratio)
        down, cos, sin = ratio * across, math.cos(angle), math.sin(angle)
        linear = np.array([[across, shear * down], [0, down]]) @ [[cos, sin], [-sin, cos]]
        old = np.array(image.shape[1::-1], np.float32)
        new = np.clip(np.float32(scale) * old, self.min_img_size, self.max_img_size)
        matrix = np.column_stack([linear, (new - linear @ old) / 2]).astype(np.float32)
        size = [max(int(length), 1) for length in new]
        method = interpolation(self.inter_method, old.tolist(), size, rng)
        warped: Pixels = opencv().warpAffine(
            image, matrix, size, flags=method, borderValue=(self.fill_value,) * 3
        )
        return warped

    def _part_of_random_area(self, image: Pixels, rng: Random) -> Pixels | None:
        height, width = image.shape[:2]
        for _ in range(_CROP_TRIALS):
            area, ratio = height * width * rng.uniform(*self._areas), rng.uniform(*self._aspects)
            size = [round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))]
            rng.shuffle(size)
            if 0 < size[0] <= height and 0 < size[1] <= width:
                return _cut(image, size, rng)
        return None

    def _cropped(self, image: Pixels, size: Shape, rng: Random) -> Pixels:
        placer, part = rng if self.rand_crop else None, None
        if self.random_resized_crop and self._areas + self._aspects != (1,) * 4:
            part = self._part_of_random_area(image, rng)
        elif self.max_crop_size != -1:
            if self.max_crop_size > min(image.shape[:2]):
                raise ArgumentError(
                    f"max_crop_size {self.max_crop_size} exceeds its size {image.shape[:2]}"
                )
            part = _cut(image, [rng.randint(*self._crop_sizes)] * 2, placer)
        if part is not None:
            return self.resized(part, size, rng)
        for axis in (0, 1):
            if image.shape[axis] < size[axis]:
                gain = np.float32(size[axis]) / np.float32(image.shape[axis])
                other = int(gain * np.float32(image.shape[1 - axis]))
                image = self.resized(image, (other, size[1]) if axis else (size[0], other), rng)
        return _cut(image, size, placer)

    def _jittered(self, image: Pixels, rng: Random) -> Pixels:
        cv2, coloured = opencv(), image.ndim == 3
        for kind in rng.sample(("brightness", "contrast", "saturation"), 3):
            if not (amount := getattr(self, kind)):
                continue
            gain = 1 + rng.uniform(-amount, amount)
            if kind == "brightness":
                image = rescaled(image, gain)
                continue
            # As in MXNet, red and blue have each other's weights.
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if coloured else image
            if kind == "contrast":
                image = rescaled(image, gain, (1 - gain) * cv2.mean(grey)[0])
            elif coloured:
                grey = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
                image = cv2.addWeighted(image, gain, grey, 1 - gain, 0)
        return image

    def _recoloured(self, image: Pixels, rng: Random) -> Pixels:
        if image.shape[2:] == (4,):
            return np.dstack([self._recoloured(image[..., :3], rng), image[..., 3]])
        if self._jitters:
            image = self._jittered(image, rng)
        limits = self._hls_limits
        if any(limits) and image.ndim == 3:
            # A sum of two draws, which makes the largest shifts rare.
            shares = [(rng.uniform(-1, 1) + rng.uniform(-4, 4)) / 5 for _ in limits]
            image = shifted_hls(image, [int(a * b) for a, b in zip(shares, limits, strict=True)])
        if self.pca_noise > 0 and image.ndim == 3:
            image = _shifted(image, _LIGHTS[::-1] @ [rng.gauss(0, self.pca_noise) for _ in "rgb"])
        return image

    def __call__(self, image: Pixels, size: Shape, rng: Random) -> Pixels:
        image = self.at_first_size(image, rng)
        if self._warps:
            image = self._warped(image, rng)
        if self.pad:
            image = self.bordered(image, *[self.pad] * 4)
        image = self._cropped(image, size, rng)
        return self._recoloured(image, rng) if self._recolours else image
