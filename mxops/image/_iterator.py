"""`ImageIter`, whose every step is a method that a subclass can replace."""

from __future__ import annotations

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxops._base.attributes import parse_choice, parse_int
from mxops._base.dtypes import parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, FormatError
from mxops._frontend.files import blaming
from mxops._io.records import text_rows
from mxops.image import _pixels
from mxops.image._augmenters import CreateAugmenter
from mxops.image._pixels import on_host
from mxops.io._arrays import LAST_BATCH_HANDLES
from mxops.io._batches import DataBatch, DataIter
from mxops.io._files import as_current_array
from mxops.io._options import Sharding
from mxops.recordio import MXIndexedRecordIO, MXRecordIO, unpack

Example = tuple[Any, Any]  # a picture and its label


def _listed(path: str | None, rows: Any, dtype: Any) -> dict[Any, tuple[Any, str]] | None:
    """Give the label and file name for each key."""

    def entry(labels: Any, name: str) -> tuple[Any, str]:
        return as_current_array(np.array(labels, float).astype(dtype).ravel()), name

    def parsed(line: str) -> tuple[int, tuple[Any, str]]:
        key, *labels, name = line.split("\t")
        return int(key), entry(labels, name)

    if path:
        return dict(text_rows(path, parsed, "a number, labels and a path, with tabs between"))
    if rows is None:
        return None
    try:
        return {str(key): entry(labels, name) for key, (*labels, name) in enumerate(rows, 1)}
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"imglist must list labels and a path in rows: {error}") from None


class ImageIter(DataIter):
    """Iterate over the pictures in a RecordIO file, or in the files that a list names.

    `aug_list` is by default what `CreateAugmenter` makes of the remaining arguments. Shuffling and
    sharding a RecordIO file need its index. `last_batch_handle` is as for `NDArrayIter`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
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
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(parse_int("batch_size", batch_size, 1))
        self.check_data_shape(data_shape)
        self.data_shape, self.label_width = tuple(data_shape), label_width
        self.path_root, self.shuffle = path_root, shuffle
        self.last_batch_handle = parse_choice(
            "last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES
        )
        self.provide_data = [(data_name, (batch_size, *data_shape))]
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_label: list[Any] = [(label_name, label_shape)]
        self.auglist: Any = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        self.imglist = _listed(path_imglist, imglist, parse_dtype(dtype))
        self.imgrec: Any = None
        self.imgidx = None
        if path_imgrec and path_imgidx:
            self.imgrec = MXIndexedRecordIO(path_imgidx, path_imgrec, "r")
            self.imgidx = list(self.imgrec.keys)
        elif path_imgrec:
            if shuffle or num_parts > 1 or self.imglist is not None:
                raise ArgumentError("shuffle, num_parts and a list need path_imgidx")
            self.imgrec = MXRecordIO(path_imgrec, "r")
        elif self.imglist is None:
            raise ArgumentError("one of path_imgrec, path_imglist and imglist is required")
        Sharding(parse_int("num_parts", num_parts, 1), parse_int("part_index", part_index, 0))
        self.seq: Any = self.imgidx if self.imglist is None else list(self.imglist)
        if self.seq is not None:
            self.num_image = len(self.seq) // num_parts
            self.seq = self.seq[part_index * self.num_image :][: self.num_image]
        self.cur, self._allow_read = 0, True
        self._left_over: list[Example] = []
        self._origin = "the picture"
        self.reset()

    def _rewind(self) -> None:
        self.cur, self._allow_read = 0, True
        if self.seq is None:
            self.imgrec.reset()

    def reset(self) -> None:
        if self.shuffle:
            random.shuffle(self.seq)
        self._rewind()

    def hard_reset(self) -> None:
        """Start the next epoch, without the examples that would roll over."""
        self._left_over = []
        self.reset()

    def _next_record(self, key: Any) -> tuple[Any, bytes] | None:
        offset = self.imgrec.tell() if key is None else self.imgrec.idx.get(key, 0)
        self._origin = f"{self.imgrec.uri}: record at byte {offset:,}"
        record = self.imgrec.read() if key is None else self.imgrec.read_idx(key)
        if record is None:
            return None
        with blaming(type(self).__name__, self._origin):
            header, encoded = unpack(record)
        return header.label if self.imglist is None else self.imglist[key][0], encoded

    def next_sample(self) -> tuple[Any, bytes]:
        """Give the next label and encoded picture."""
        if not self._allow_read:
            raise StopIteration
        sample = None
        if self.seq is None:
            sample = self._next_record(None)
        elif self.cur < len(self.seq):
            key, self.cur = self.seq[self.cur], self.cur + 1
            if self.imgrec is None:
                label, self._origin = self.imglist[key]  # type: ignore[index]
                return label, self.read_image(self._origin)
            sample = self._next_record(key)
        if sample is None:
            if self.last_batch_handle != "discard":
                self._rewind()
            raise StopIteration
        return sample

    def _example(self, label: Any, picture: Any) -> Example | None:
        """Augment a picture, or give None to skip it."""
        return self.augmentation_transform(picture), label

    def _take(self, count: int) -> list[Example]:
        examples: list[Example] = []
        while len(examples) < count:
            try:
                label, encoded = self.next_sample()
            except StopIteration:
                break
            picture = self.imdecode(encoded)
            try:
                self.check_valid_image([picture])
            except RuntimeError:
                continue
            if example := self._example(label, picture):
                examples.append(example)
        return examples

    def _store_label(self, label: Any, out: Any) -> None:
        if label.size not in (1, out.size):
            raise FormatError(f"label_width is {out.size}, but a label has {label.size} values")
        out[:] = label

    def _batch(self, examples: list[Example], pad: int) -> DataBatch:
        data = np.empty((self.batch_size, *self.data_shape), np.float32)
        labels = np.empty((self.batch_size, *self.provide_label[0][1][1:]), np.float32)
        for i, (picture, label) in enumerate(examples):
            planes = on_host(self.postprocess_data(picture))
            if planes.shape != data.shape[1:]:
                raise ArgumentError(
                    f"data_shape is {self.data_shape}, but the augmenters give {planes.shape}"
                )
            data[i] = planes
            self._store_label(on_host(label), labels[i : i + 1])
        return DataBatch([as_current_array(data)], [as_current_array(labels)], pad)

    def next(self) -> DataBatch:
        carried, self._left_over = self._left_over, []
        examples = carried or self._take(self.batch_size)
        pad, handle = self.batch_size - len(examples), self.last_batch_handle
        if not examples or (pad and handle == "discard"):
            raise StopIteration
        if pad and handle == "roll_over" and not carried:
            self._left_over = examples
            raise StopIteration
        while missing := self.batch_size - len(examples):
            examples += self._take(missing) or examples[:missing]
        self._allow_read = not (pad and handle == "pad")
        return self._batch(examples, pad)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise ArgumentError(f"data_shape must be (3, height, width), got {data_shape}")

    def check_valid_image(self, data: Any) -> None:
        """Raise a RuntimeError to skip the picture `data[0]`."""
        if not data[0].shape:
            raise FormatError("a picture must have axes")

    def imdecode(self, s: bytes) -> Any:
        with blaming(type(self).__name__, self._origin):
            return _pixels.imdecode(s)

    def read_image(self, fname: str) -> bytes:
        path = os.path.join(self.path_root or "", fname)
        with blaming(type(self).__name__, path), open(path, "rb") as file:
            return file.read()

    def augmentation_transform(self, data: Any) -> Any:
        for step in self.auglist:
            data = step(data)
        return data

    def postprocess_data(self, datum: Any) -> Any:
        """Put the channels first."""
        return datum.transpose((2, 0, 1))
