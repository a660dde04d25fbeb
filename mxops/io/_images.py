"""Iterators that decode and augment the pictures of RecordIO files, in threads."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from mxops import ndarray as nd
from mxops._backend.interface import Buffer
from mxops._base.attributes import REQUIRED, require_default
from mxops._base.devices import HOST
from mxops._base.dtypes import FLOAT32, DType
from mxops._base.errors import ArgumentError, FormatError, MXNetError
from mxops._base.geometry import Shape
from mxops._core.storage import allocate
from mxops._io import pictures
from mxops._io.pictures import Pixels, opencv
from mxops.io._augmentation import Augmentation
from mxops.io._files import Load, MXDataIter, Source
from mxops.io._options import Batching, Count, Keywords
from mxops.io._records import Place, Reading, Records
from mxops.io._threads import Workers

_PICTURES_PER_TASK = 8  # at least
_LEVELS_PER_TASK = 2**18  # at least, since a task has a fixed cost
_DECODING_FLAGS = {1: 0, 3: 1, 4: -1}  # OpenCV's, by the number of channels
_LEVELS = np.arange(256, dtype=np.float32)


@dataclasses.dataclass
class Decoding:
    data_shape: Shape = REQUIRED
    label_width: int = 1
    aug_seq: str = "aug_default"
    preprocess_threads: Count = 4
    seed_aug: int | None = None

    def __post_init__(self) -> None:
        if len(self.data_shape) != 3 or self.data_shape[0] not in _DECODING_FLAGS:
            raise ArgumentError(
                f"data_shape must be (1, 3 or 4, height, width), got {self.data_shape}"
            )


@dataclasses.dataclass
class Normalization:
    mean_img: str = ""
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    scale: float = 1
    max_random_contrast: float = 0
    max_random_illumination: float = 0
    mirror: bool = False
    rand_mirror: bool = False

    def __post_init__(self) -> None:
        means = [self.mean_r, self.mean_g, self.mean_b, self.mean_a]
        deviations = [std or 1 for std in (self.std_r, self.std_g, self.std_b, self.std_a)]
        self.means: Buffer = np.array(means, np.float32)[:, None, None]
        self._gains = np.float32(self.scale) / np.array(deviations, np.float32)[:, None, None]
        self._varies = bool(self.max_random_contrast or self.max_random_illumination)

    def _applied(self, levels: Buffer, means: Buffer, dtype: DType, rng: Random) -> Buffer:
        """Normalize levels whose first axis is the channel. Bytes are not scaled."""
        values, means, gains = levels, means[: len(levels)], self._gains[: len(levels)]
        if dtype == np.int8:
            values = np.clip(levels - np.floor(means + 0.5), -128, 127)
        elif dtype != np.uint8 and self._varies:
            contrast = 1 + rng.uniform(-1, 1) * self.max_random_contrast
            illumination = rng.uniform(-1, 1) * self.max_random_illumination
            values = (levels - means) * (gains * contrast) + gains * illumination
        elif dtype != np.uint8:
            values = (levels - means) * gains
        return values.astype(dtype, copy=False)

    def write(self, images: Pixels, mirrored: list[bool], out: Buffer, rng: Random) -> None:
        """Turn interleaved BGR pictures into the normalized RGB planes of `out`."""
        cv2, (count, channels) = opencv(), out.shape[:2]
        planes = cv2.split(images.reshape(count, -1, channels))
        planes = planes[2::-1] + planes[3:]
        if self.mean_img or self._varies or out.dtype.char not in "Bbfd":
            for i, flipped in enumerate(mirrored):
                levels = np.array([plane[i] for plane in planes], np.float32).reshape(out[i].shape)
                means = self.means[..., ::-1] if flipped else self.means
                out[i] = self._applied(levels, means, out.dtype, rng)
            return
        tables = self._applied(np.tile(_LEVELS, (channels, 1, 1)), self.means, out.dtype, rng)
        for channel, plane in enumerate(planes):
            cv2.LUT(plane, tables[channel], out.reshape(count, channels, -1)[:, channel])


@dataclasses.dataclass
class Pipeline:
    """The work on one picture, which any thread may do."""

    records: Records
    decoding: Decoding
    normalization: Normalization
    augmentation: Any

    def label_shape(self) -> Shape:
        width = self.decoding.label_width
        if width < 1:
            raise ArgumentError(f"label_width must be at least 1, got {width}")
        return (width,) if width > 1 else ()

    def augmented(self, image: Pixels, label: Any, rng: Random) -> tuple[Pixels, Any]:
        image = self.augmentation(image, self.decoding.data_shape[1:], rng)
        return image, label if len(label) > 1 else label[0]

    def _decoded(self, encoded: bytes) -> Pixels:
        channels = self.decoding.data_shape[0]
        image = pictures.decoded(encoded, _DECODING_FLAGS[channels])
        if channels == 4 and (image.shape[2:] != (4,) or image.dtype != np.uint8):
            raise FormatError(f"data_shape needs 4 channels of bytes, got shape {image.shape}")
        return image

    def fill(self, load: Load, start: int, places: list[Place], seed: int) -> None:
        cv2, rng, flips = opencv(), Random(seed), self.normalization
        out = load.data[start : start + len(places)]
        count, channels, height, width = out.shape
        images = np.empty((count, height, width, channels)[: 3 if channels == 1 else 4], np.uint8)
        mirrored = [flips.mirror or (flips.rand_mirror and rng.random() < 0.5) for _ in places]
        for i, (file, offset) in enumerate(places):
            record, _ = file.read(offset)
            try:
                key, label, encoded = self.records.opened(record, self.decoding.label_width)
                image, label = self.augmented(self._decoded(encoded), label, rng)
            except (MXNetError, cv2.error) as error:
                raise file.fault(offset, error) from None
            load.ids[start + i], load.label[start + i] = key, label
            down, across = image.shape[:2]
            if down < height or across < width:
                images[i] = 0
            if mirrored[i]:
                cv2.flip(image, 1, images[i, :down, :across])
            else:
                images[i, :down, :across] = image
        self.normalization.write(images, mirrored, out, rng)


class PictureSource(Source):
    """Shares a batch among threads. The result does not depend on their number."""

    def __init__(self, batching: Batching, pipeline: Pipeline, seed: int) -> None:
        opencv()
        decoding = pipeline.decoding
        self.batching, self.batches_ahead = batching, batching.prefetch_buffer
        self._pipeline, self._label_shape = pipeline, pipeline.label_shape()
        self._seeder = Random(seed if decoding.seed_aug is None else decoding.seed_aug)
        self._workers = Workers(min(decoding.preprocess_threads, os.cpu_count() or 1))
        if path := pipeline.normalization.mean_img:
            if not os.path.exists(path):
                nd.save(path, {"mean_img": nd.array(self._mean_picture(), HOST)})
            pipeline.normalization.means = _load_mean(path, decoding.data_shape)

    def _mean_picture(self) -> Buffer:
        plain = dataclasses.replace(self._pipeline, normalization=Normalization())
        places, size = list(plain.records.in_order()), self.batching.batch_size
        total = np.zeros(plain.decoding.data_shape)
        for start in range(0, len(places), size):
            load = self._start(plain, places[start : start + size], FLOAT32, Random(start))
            for task in load.tasks:
                task.result()
            total += load.data.sum(0)
        return total / max(len(places), 1)

    def _start(self, pipeline: Pipeline, places: list[Place], dtype: DType, seeder: Random) -> Load:
        count, shape = len(places), pipeline.decoding.data_shape
        step = max(_PICTURES_PER_TASK, _LEVELS_PER_TASK // math.prod(shape))
        load = Load(
            allocate((count, *shape), dtype, HOST),
            allocate((count, *self._label_shape), FLOAT32, HOST),
            np.empty(count, np.uint64),
        )
        jobs = [
            functools.partial(pipeline.fill, load, i, places[i : i + step], seeder.getrandbits(64))
            for i in range(0, count, step)
        ]
        return load._replace(tasks=tuple(map(self._workers.submit, jobs)))

    def examples(self) -> Iterator[Place]:
        return self._pipeline.records.epoch()

    def load(self, examples: list[Place]) -> Load:
        return self._start(self._pipeline, examples, self.batching.dtype or FLOAT32, self._seeder)


def _load_mean(path: str, shape: Shape) -> Buffer:
    loaded = nd.load(path)
    arrays = list(loaded.values() if isinstance(loaded, dict) else loaded)
    shapes = [array.shape for array in arrays]
    if shapes != [shape]:
        raise FormatError(f"{path} must hold one mean picture of shape {shape}, got {shapes}")
    return np.asarray(arrays[0].asnumpy(), np.float32)


class ImageRecordIter(MXDataIter):
    """Iterate over the pictures in `path_imgrec`, as RGB batches of `batch_size` by `data_shape`.

    It takes all of MXNet's arguments for sharding, shuffling, augmenting and normalizing.
    """

    _dtype: str | None = None

    def __init__(self, **kwargs: Any) -> None:
        keywords = Keywords(type(self).__name__, {"dtype": self._dtype} | kwargs)
        batching, reading = keywords.take(Batching), keywords.take(Reading)
        decoding = keywords.take(Decoding)
        require_default("aug_seq", decoding.aug_seq, Decoding.aug_seq)
        steps = keywords.take(Normalization), keywords.take(Augmentation)
        keywords.warn_of_the_rest()
        source = PictureSource(batching, Pipeline(Records(reading), decoding, *steps), reading.seed)
        super().__init__(source, batching.data_name, batching.label_name)


class ImageRecordUInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` that gives the pixels as they are, without normalizing."""

    _dtype = "uint8"


class ImageRecordInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` that gives the pixels less their rounded mean, limited to int8."""

    _dtype = "int8"
