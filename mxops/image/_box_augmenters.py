"""Steps that change a picture together with its objects, which are rows of a NumPy array."""

from __future__ import annotations

import math
import numbers
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops.image._augmenters import Augmenter, Described, ForceResizeAug, ResizeAug, colour_steps
from mxops.image._pixels import Rectangle, copyMakeBorder, fixed_crop
from mxops.io import _boxes as boxes

Pair = tuple[Any, Any]
_ALMOST_HALF = 0.4999999


class DetAugmenter(Described):
    """Base of the steps. Each is called with a picture and a label, and gives both."""

    def __call__(self, src: Any, label: Any) -> Pair:
        raise UnsupportedError(f"{type(self).__name__} must define __call__")


class DetBorrowAug(DetAugmenter):
    """Apply an `Augmenter` that leaves the boxes where they are."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            raise ArgumentTypeError(f"augmenter must be an Augmenter, got {augmenter!r:.80}")
        super().__init__(augmenter=augmenter.dumps())
        self.augmenter = augmenter

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: Any, label: Any) -> Pair:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Apply one of several steps, or with probability `skip_prob` none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        super().__init__(skip_prob=skip_prob)
        self.aug_list: list[DetAugmenter] = (
            list(aug_list) if isinstance(aug_list, (list, tuple)) else [aug_list]
        )
        if not all(isinstance(step, DetAugmenter) for step in self.aug_list):
            raise ArgumentTypeError(f"aug_list must list DetAugmenters, got {aug_list!r:.80}")
        self.skip_prob = skip_prob if self.aug_list else 1

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [step.dumps() for step in self.aug_list]]

    def __call__(self, src: Any, label: Any) -> Pair:
        if random.random() < self.skip_prob:
            return src, label
        random.shuffle(self.aug_list)
        return self.aug_list[0](src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirror, with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: Any, label: Any) -> Pair:
        return (src[:, ::-1], boxes.mirrored(label)) if random.random() < self.p else (src, label)


def _as_range(value: Any) -> Any:
    return (value, value) if isinstance(value, numbers.Real) else value


class _Reframing(DetAugmenter):
    """Tries random frames, with an area in `area_range` times the picture's."""

    aspect_ratio_range: Sequence[float]
    area_range: Sequence[float]
    max_attempts: int

    def _set_up(self, least_area: float, **settings: Any) -> None:
        settings |= {k: _as_range(settings[k]) for k in ("aspect_ratio_range", "area_range")}
        DetAugmenter.__init__(self, **settings)
        vars(self).update(settings)
        areas, ratios = self.area_range, self.aspect_ratio_range
        self.enabled = (
            least_area < areas[1] and 0 <= areas[0] <= areas[1] and 0 < ratios[0] <= ratios[1]
        )

    def _draw_ratio(self, height: int, width: int) -> tuple[float, int, int]:
        """Give an aspect ratio, and the heights that give it the least and the most area."""
        ratio = random.uniform(*self.aspect_ratio_range)
        low, high = (round(math.sqrt(share * height * width / ratio)) for share in self.area_range)
        return ratio, low, high


def _between(low: int, high: int) -> int:
    return random.randint(low, high) if low < high else high


def _window(frame: Rectangle, height: int, width: int) -> boxes.Window:
    left, top, across, down = frame
    return left / width, top / height, (left + across) / width, (top + down) / height


class DetRandomCropAug(_Reframing):
    """Crop so that over `min_object_covered` is left of each object that the crop touches.

    Objects with no more than `min_eject_coverage` left are dropped.
    """

    min_object_covered: float
    min_eject_coverage: float

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        self._set_up(
            0,
            min_object_covered=min_object_covered,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def _frame(self, height: int, width: int) -> Rectangle | None:
        ratio, low, high = self._draw_ratio(height, width)
        down = _between(low, min(high, height, int((width + _ALMOST_HALF) / ratio)))
        least, most = (share * height * width for share in self.area_range)
        down += down * round(down * ratio) < least  # rounding may have left the range
        down -= down * round(down * ratio) > most
        across = round(down * ratio)
        if not (least <= across * down <= most and across <= width and 0 <= down <= height):
            return None
        top = random.randint(0, height - down)
        return random.randint(0, width - across), top, across, down

    def __call__(self, src: Any, label: Any) -> Pair:
        (height, width), areas = src.shape[:2], boxes.areas(label)
        for _ in range(self.max_attempts if self.enabled else 0):
            frame = self._frame(height, width)
            if frame is None or frame[2] * frame[3] < 2:
                continue
            window = _window(frame, height, width)
            covered = boxes.areas_within(label, window) / np.where(areas > 0, areas, 1)
            touched = covered[(covered > 0) & (areas * height * width > 2)]
            kept = label[covered > max(self.min_eject_coverage, 0)]
            if touched.size and touched.min() > self.min_object_covered and kept.size:
                return fixed_crop(src, *frame), boxes.seen_through(kept, window)
        return src, label


class DetRandomPadAug(_Reframing):
    """Put the picture at a random place on a larger one of colour `pad_val`."""

    pad_val: Sequence[float]

    def __init__(
        self,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Any = (128, 128, 128),
    ) -> None:
        self._set_up(
            1,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            pad_val=(pad_val,) * 3 if isinstance(pad_val, numbers.Real) else pad_val,
        )

    def __call__(self, src: Any, label: Any) -> Pair:
        height, width = src.shape[:2]
        for _ in range(self.max_attempts if self.enabled else 0):
            ratio, low, high = self._draw_ratio(height, width)
            if round(low * ratio) < width:
                low = int((width + _ALMOST_HALF) / ratio)
            down = _between(max(low, height), high)
            across = round(down * ratio)
            if min(down - height, across - width) >= 2:
                top, left = random.randint(0, down - height), random.randint(0, across - width)
                sides = top, down - height - top, left, across - width - left
                window = _window((-left, -top, across, down), height, width)
                padded = copyMakeBorder(src, *sides, values=self.pad_val)
                return padded, boxes.seen_through(label, window)
        return src, label


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """Make a random choice among crops. An argument that is a list has a value for each."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    columns = [value if isinstance(value, list) else [value] for value in given]
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise ArgumentError(f"the lists must have 1 or {count} values, got {given}")
    rows = zip(*(column * (count // len(column)) for column in columns), strict=True)
    return DetRandomSelectAug([DetRandomCropAug(*row) for row in rows], skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Any = (127, 127, 127),
) -> list[DetAugmenter]:
    """List the steps that resize, crop, mirror, pad, fit to `data_shape`, recolour and normalize.

    `rand_crop`, `rand_pad` and `rand_gray` are probabilities.
    """
    steps: list[DetAugmenter] = []
    if resize > 0:
        steps.append(DetBorrowAug(ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        limits = aspect_ratio_range, area_range, min_eject_coverage, max_attempts
        steps.append(CreateMultiRandCropAugmenter(min_object_covered, *limits, 1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = DetRandomPadAug(aspect_ratio_range, (1.0, area_range[1]), max_attempts, pad_val)
        steps.append(DetRandomSelectAug([pad], 1 - rand_pad))
    fit = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    colours = colour_steps(mean, std, (brightness, contrast, saturation), hue, pca_noise, rand_gray)
    return [*steps, *map(DetBorrowAug, [fit, *colours])]
