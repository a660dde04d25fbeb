"""`ImageDetIter`, the `ImageIter` for pictures with boxes."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxops._base.errors import ArgumentError, ArgumentTypeError, FormatError
from mxops._frontend.files import blaming
from mxops._io import pictures
from mxops._io.pictures import Pixels
from mxops.image._augmenters import IMAGENET_MEAN, IMAGENET_STD, channel_values
from mxops.image._box_augmenters import CreateDetAugmenter
from mxops.image._iterator import Example, ImageIter
from mxops.image._pixels import on_host
from mxops.io import _boxes as boxes

_log = logging.getLogger("mxops.image")


class ImageDetIter(ImageIter):
    """Iterate over pictures whose labels are as for `ImageDetRecordIter`.

    A batch's label has a row for each object, and then rows of -1. `aug_list` is by default what
    `CreateDetAugmenter` makes of the remaining arguments.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: str | None = None,
        path_imglist: str | None = None,
        path_root: str | None = None,
        path_imgidx: str | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Any = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            *(batch_size, data_shape, 1, path_imgrec, path_imglist, path_root, path_imgidx),
            *(shuffle, part_index, num_parts),
            aug_list=CreateDetAugmenter(data_shape, **kwargs) if aug_list is None else aug_list,
            imglist=imglist,
            data_name=data_name,
            last_batch_handle=last_batch_handle,
        )
        self.label_shape = self._estimate_label_shape()
        self.provide_label = [(label_name, (batch_size, *self.label_shape))]

    def _parse_label(self, label: Any) -> Any:
        """Give the objects of a flat label whose boxes are not empty."""
        with blaming(type(self).__name__, self._origin):
            objects = boxes.split_label(on_host(label).ravel())[1]
            objects = objects[boxes.areas(objects) > 0]
            if not len(objects):
                raise FormatError("the label has no valid box")
        return objects

    def _check_valid_label(self, label: Any) -> None:
        if label.ndim != 2 or label.shape[1] < 5:
            raise FormatError(f"a label must have rows of 5 or more, got shape {label.shape}")
        if not ((label[:, 0] >= 0) & (boxes.areas(label) > 0)).any():
            raise FormatError("the label has no valid object")

    def _estimate_label_shape(self) -> tuple[int, ...]:
        shape = 0, 5
        self.reset()
        with contextlib.suppress(StopIteration):
            while True:
                shape = max(shape, self._parse_label(self.next_sample()[0]).shape)
        self.reset()
        return shape

    def _example(self, label: Any, picture: Any) -> Example | None:
        picture, objects = self.augmentation_transform(picture, self._parse_label(label))
        try:
            self._check_valid_label(objects)
        except RuntimeError as error:
            _log.debug("Skipping %s: %s", self._origin, error)
            return None
        return picture, objects

    def _store_label(self, label: Any, out: Any) -> None:
        if len(label) > out.shape[1] or label.shape[1] != out.shape[2]:
            raise FormatError(f"a label of shape {label.shape} does not fit {out.shape[1:]}")
        out[:] = -1
        out[0, : len(label)] = label

    def augmentation_transform(self, data: Any, label: Any) -> Example:  # type: ignore[override]
        for step in self.auglist:
            data, label = step(data, label)
        return data, label

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        rows, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < rows or label_shape[1] != width:
            raise ArgumentError(f"label_shape must be ({rows} or more, {width}), got {label_shape}")

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        """Change the shape of one example's data or label. The augmenters stay as they are."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [(self.provide_label[0][0], (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give both iterators room for the objects of either, and return the other."""
        if not isinstance(it, ImageDetIter):
            raise ArgumentTypeError(f"it must be an ImageDetIter, got {type(it).__name__}")
        shape = max(self.label_shape, it.label_shape)
        self.reshape(None, shape)
        it.reshape(None, shape)
        if verbose:
            _log.info("Resized label_shape to (%d, %d).", *shape)
        return it

    def draw_next(
        self,
        color: Sequence[float] | None = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: dict[int, str] | None = None,
    ) -> Iterator[Pixels]:
        """Yield each augmented RGB picture with its boxes drawn, undoing `mean` and `std`.

        With `waitKey`, it is also shown for that many milliseconds.
        """
        mean = channel_values("mean", mean, IMAGENET_MEAN)
        std = channel_values("std", std, IMAGENET_STD)
        while examples := self._take(1):
            ((picture, objects),) = examples
            levels = on_host(picture) * (1 if std is None else on_host(std))
            levels = levels + (0 if mean is None else on_host(mean))
            canvas = np.ascontiguousarray(levels.clip(0, 255) if clip else levels, np.uint8)
            with pictures.attempting("draw the picture") as cv2:
                for kind, *corners in objects[objects[:, 1] >= 0, :5].tolist():
                    x0, y0, x1, y1 = map(int, np.multiply(corners, canvas.shape[1::-1] * 2))
                    ink = np.random.rand(3) * 255 if color is None else color
                    ink = tuple(map(float, ink))
                    cv2.rectangle(canvas, (x0, y0), (x1, y1), ink, thickness)
                    if name := (id2labels or {}).get(int(kind)):
                        font = cv2.FONT_HERSHEY_SIMPLEX
                        cv2.putText(canvas, str(name), (x0 + 5, y0 + 15), font, 0.5, ink)
                if waitKey is not None:
                    cv2.imshow(window_name, canvas[..., ::-1])
                    cv2.waitKey(waitKey)
            yield canvas
