"""`ImageDetRecordIter`, whose augmentations move the boxes with the picture."""

from __future__ import annotations

import dataclasses
import math
from random import Random
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_choice, require_default
from mxops._base.errors import ArgumentError, FormatError
from mxops._base.geometry import Shape
from mxops._io.pictures import Pixels, opencv
from mxops.io import _boxes as boxes
from mxops.io._augmentation import Resizing, rescaled, shifted_hls
from mxops.io._files import MXDataIter
from mxops.io._images import Decoding, Normalization, PictureSource, Pipeline
from mxops.io._options import Batching, Count, Floats, Keywords, Natural
from mxops.io._records import Place, Reading, Records

_LEAST_PADDING = 1.05
_PREFIX = 4  # channels, height, width, and the length of the label
_DEFAULTS = {"label_width": -1, "aug_seq": "det_aug_default", "path_imgrec": "./data/imgrec.rec"}
_MEASURES = ("overlaps", "sample_coverages", "object_coverages")


@dataclasses.dataclass
class _Augmentation(Resizing):
    """In order: resize, change the colours, mirror, pad, crop, and fit to the batch."""

    fill_value: int = 127
    resize_mode: str = "force"
    rand_mirror_prob: float = 0
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0
    rand_crop_prob: float = 0
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3
    # Each of the rest has a value for each sampler, or one for all.
    num_crop_sampler: Count = 1
    max_crop_trials: Shape = (25,)
    min_crop_scales: Floats = (0,)
    max_crop_scales: Floats = (1,)
    min_crop_aspect_ratios: Floats = (1,)
    max_crop_aspect_ratios: Floats = (1,)
    min_crop_overlaps: Floats = (0,)
    max_crop_overlaps: Floats = (1,)
    min_crop_sample_coverages: Floats = (0,)
    max_crop_sample_coverages: Floats = (1,)
    min_crop_object_coverages: Floats = (0,)
    max_crop_object_coverages: Floats = (1,)

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_choice("resize_mode", self.resize_mode, ("force", "shrink", "fit"))
        parse_choice("crop_emit_mode", self.crop_emit_mode, ("center", "overlap"))
        count = self.num_crop_sampler
        for name, values in list(vars(self).items()):
            if isinstance(values, tuple):
                if len(values) not in (1, count):
                    raise ArgumentError(f"{name} must have 1 or {count} values, got {values}")
                setattr(self, name, values * (count // len(values)))

    def _limits(self, name: str, sampler: int) -> tuple[float, float]:
        low, high = (getattr(self, f"{end}_crop_{name}")[sampler] for end in ("min", "max"))
        return low, high

    def _recoloured(self, image: Pixels, rng: Random) -> Pixels:
        def draw(name: str) -> float:
            chance, most = getattr(self, f"random_{name}_prob"), getattr(self, f"max_random_{name}")
            return rng.uniform(-most, most) if rng.random() < chance else 0

        shifts = [int(draw(name)) for name in ("hue", "illumination", "saturation")]
        if any(shifts) and image.shape[2:] == (3,):
            image = shifted_hls(image, shifts)
        contrast = draw("contrast")
        return rescaled(image, 1 + contrast) if contrast else image

    def _padded(self, image: Pixels, objects: Buffer, rng: Random) -> tuple[Pixels, Buffer]:
        scale = rng.uniform(1, self.max_pad_scale)
        if scale < _LEAST_PADDING:
            return image, objects
        (height, width), x, y = image.shape[:2], *(rng.uniform(0, scale - 1) for _ in "xy")
        top, left = int(y * height), int(x * width)
        bottom, right = int((scale - 1 - y) * height), int((scale - 1 - x) * width)
        window = -x, -y, scale - x, scale - y
        return self.bordered(image, top, bottom, left, right), boxes.seen_through(objects, window)

    def _window(self, sampler: int, aspect: float, rng: Random) -> boxes.Window:
        scale = rng.uniform(*self._limits("scales", sampler)) + 1e-12
        low, high = self._limits("aspect_ratios", sampler)
        stretch = math.sqrt(rng.uniform(max(low / aspect, scale**2), min(high / aspect, scale**-2)))
        width, height = min(scale * stretch, 1), min(scale / stretch, 1)
        x, y = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
        return x, y, x + width, y + height

    def _survivors(self, objects: Buffer, window: boxes.Window, sampler: int) -> Buffer:
        """Give the objects that a crop keeps, which are none unless one meets its limits."""
        shared, own = boxes.areas_within(objects, window), boxes.areas(objects)
        area = (window[2] - window[0]) * (window[3] - window[1])
        with np.errstate(all="ignore"):
            measures = shared / (own + area - shared), shared / area, shared / own
        fitting = np.ones(len(objects), bool)
        for name, measure in zip(_MEASURES, measures, strict=True):
            low, high = self._limits(name, sampler)
            if low > 0 or high < 1:
                fitting &= (low <= measure) & (measure <= high)
        if self.crop_emit_mode == "center":
            centres = (objects[:, 1:3] + objects[:, 3:5]) / 2
            kept = ((window[:2] <= centres) & (centres < window[2:])).all(1)
        else:
            kept = measures[2] > self.emit_overlap_thresh
        survivors: Buffer = objects[kept & fitting.any()]
        return survivors

    def _cropped(self, image: Pixels, objects: Buffer, rng: Random) -> tuple[Pixels, Buffer]:
        height, width = image.shape[:2]
        for sampler in rng.sample(range(self.num_crop_sampler), self.num_crop_sampler):
            for _ in range(self.max_crop_trials[sampler]):
                x0, y0, x1, y1 = window = self._window(sampler, width / height, rng)
                kept = self._survivors(objects, window, sampler)
                part = image[int(y0 * height) :, int(x0 * width) :]
                part = part[: int((y1 - y0) * height), : int((x1 - x0) * width)]
                if part.size and (len(kept) or not len(objects)):
                    return part, boxes.seen_through(kept, window)
        return image, objects

    def _fitted(self, image: Pixels, size: Shape, rng: Random) -> Pixels:
        if self.resize_mode != "force":
            old = np.array(image.shape[:2], np.float32)
            gain = (np.array(size, np.float32) / old).min()
            if self.resize_mode == "shrink" and gain >= 1:
                return image
            size = tuple(max(int(length), 1) for length in old * gain)
        return self.resized(image, size, rng)

    def __call__(
        self, image: Pixels, objects: Buffer, size: Shape, rng: Random
    ) -> tuple[Pixels, Buffer]:
        image = self._recoloured(self.at_first_size(image, rng), rng)
        if rng.random() < self.rand_mirror_prob:
            image, objects = opencv().flip(image, 1), boxes.mirrored(objects)
        if rng.random() < self.rand_pad_prob:
            image, objects = self._padded(image, objects, rng)
        if rng.random() < self.rand_crop_prob:
            image, objects = self._cropped(image, objects, rng)
        return self._fitted(image, size, rng), objects


@dataclasses.dataclass
class _Padding:
    label_pad_width: Natural = 0
    label_pad_value: float = -1


@dataclasses.dataclass
class _Pipeline(Pipeline):
    padding: _Padding

    def _label_length(self, place: Place) -> int:
        file, offset = place
        record, _ = file.read(offset)
        try:
            return len(self.records.opened(record, self.decoding.label_width)[1])
        except FormatError as error:
            raise file.fault(offset, error) from None

    def __post_init__(self) -> None:
        # Only a width that is not given takes a pass over the file.
        self._width = self.padding.label_pad_width or max(
            map(self._label_length, self.records.in_order()), default=0
        )

    def label_shape(self) -> Shape:
        return (_PREFIX + self._width,)

    def augmented(self, image: Pixels, label: Any, rng: Random) -> tuple[Pixels, Any]:
        if len(label) > self._width:
            raise FormatError(f"it has {len(label)} labels, but label_pad_width is {self._width}")
        (header, objects), shape = boxes.split_label(np.asarray(label)), self.decoding.data_shape
        image, objects = self.augmentation(image, objects, shape[1:], rng)
        length = header.size + objects.size
        filler = np.full(self._width - length, self.padding.label_pad_value)
        prefix = shape[0], *image.shape[:2], length
        return image, np.concatenate([prefix, header, objects.ravel(), filler])


class ImageDetRecordIter(MXDataIter):
    """Iterate over the pictures and boxes in `path_imgrec`.

    A record's label is the length of its header, the length of an object, the rest of the header,
    and then each object: class, left, top, right, bottom as shares of the picture, and any more.
    A batch's label puts channels, height, width and its own length before that.
    """

    def __init__(self, **kwargs: Any) -> None:
        keywords = Keywords("ImageDetRecordIter", _DEFAULTS | kwargs)
        batching, reading = keywords.take(Batching), keywords.take(Reading)
        decoding, padding = keywords.take(Decoding), keywords.take(_Padding)
        require_default("aug_seq", decoding.aug_seq, _DEFAULTS["aug_seq"])
        # The augmentation goes first, since two names mean other things to the normalization.
        augmentation = keywords.take(_Augmentation)
        normalization = keywords.take(Normalization, without=("mirror", "rand_mirror"))
        keywords.warn_of_the_rest()
        pipeline = _Pipeline(Records(reading), decoding, normalization, augmentation, padding)
        source = PictureSource(batching, pipeline, reading.seed)
        super().__init__(source, batching.data_name, batching.label_name)
