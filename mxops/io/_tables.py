"""Iterators over files that are read into memory: CSV and MNIST."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import REQUIRED
from mxops._base.dtypes import FLOAT32, DType
from mxops._base.errors import FormatError, UnsupportedError
from mxops._base.geometry import Shape
from mxops._frontend.files import blaming
from mxops._io.records import text_rows
from mxops._io.streams import Reader
from mxops.io._files import Load, MXDataIter, Source, listed_files
from mxops.io._options import Batching, Keywords, Natural, Sharding

_IDX_BYTES = 0x800  # the magic number of an IDX file of bytes, less its count of axes


@dataclasses.dataclass
class _Table(Source):
    batching: Batching
    data: Buffer
    label: Buffer
    order: Buffer

    def examples(self) -> Iterator[Any]:
        yield from self.order.tolist()

    def load(self, examples: list[Any]) -> Load:
        rows = np.array(examples)
        return Load(self.data[rows], self.label[rows], rows.astype(np.uint64))


def _read_csv(paths: str, shape: Shape, dtype: DType) -> Buffer:
    size = math.prod(shape)

    def row(line: str) -> Buffer | None:
        fields = line.split(",")
        if not any(fields):
            return None
        if len(fields) != size and fields[size:] != [""]:
            raise ValueError
        numbers = [field or "0" for field in fields[:size]]
        try:
            return np.array(numbers, dtype if dtype.kind in "iu" else float).astype(dtype)
        except (ValueError, OverflowError):  # integers may be written as 1.0e+00
            return np.array(numbers, float).astype(dtype)

    form = f"{size} numbers with commas between them, for shape {shape}"
    rows = [r for path in listed_files(paths) for r in text_rows(path, row, form) if r is not None]
    return np.array(rows, dtype).reshape(len(rows), *shape)


@dataclasses.dataclass
class _CSV:
    data_csv: str = REQUIRED
    data_shape: Shape = REQUIRED
    label_csv: str = "NULL"
    label_shape: Shape = (1,)


class CSVIter(MXDataIter):
    """Iterate over the rows of `data_csv`, each of `data_shape`, in batches of `batch_size`.

    Labels are the rows of `label_csv`, each of `label_shape`, or else zeros.
    """

    def __init__(self, **kwargs: Any) -> None:
        keywords = Keywords("CSVIter", kwargs)
        batching, csv = keywords.take(Batching), keywords.take(_CSV)
        keywords.warn_of_the_rest()
        data = _read_csv(csv.data_csv, csv.data_shape, batching.dtype or FLOAT32)
        if csv.label_csv == "NULL":
            label = np.zeros(len(data), data.dtype)
        else:
            shape = () if csv.label_shape == (1,) else csv.label_shape
            label = _read_csv(csv.label_csv, shape, data.dtype)
        if len(label) < len(data):
            raise FormatError(
                f"{csv.label_csv} has {len(label)} rows, but {csv.data_csv} has {len(data)}"
            )
        table = _Table(batching, data, label, np.arange(len(data)))
        super().__init__(table, batching.data_name, batching.label_name)


def _read_idx(path: str, ndim: int) -> Buffer:
    with blaming("MNISTIter", path), open(path, "rb") as file:
        reader = Reader(file, Path(path).stat().st_size)
        magic, *shape = np.frombuffer(reader.take(4 + 4 * ndim, "the header"), ">u4").tolist()
        if magic != _IDX_BYTES + ndim:
            raise reader.fault(f"not an uncompressed IDX file with {ndim} axes")
        return reader.values(tuple(shape), np.dtype(np.uint8))


@dataclasses.dataclass
class _MNIST:
    image: str = "./train-images-idx3-ubyte"
    label: str = "./train-labels-idx1-ubyte"
    shuffle: bool = True
    flat: bool = False
    seed: Natural = 0
    silent: bool = False  # nothing is printed either way


class MNISTIter(MXDataIter):
    """Iterate over the MNIST files `image` and `label`, with pixels divided by 256.

    The examples are shuffled once, by `seed`, and a short last batch is dropped.
    """

    def __init__(self, **kwargs: Any) -> None:
        keywords = Keywords("MNISTIter", {"batch_size": 128} | kwargs)
        batching, part = keywords.take(Batching), keywords.take(Sharding)
        mnist = keywords.take(_MNIST)
        keywords.warn_of_the_rest()
        images, labels = _read_idx(mnist.image, 3), _read_idx(mnist.label, 1)
        count, height, width = images.shape
        if len(labels) != count:
            raise FormatError(
                f"{mnist.label} has {len(labels)} labels, but {mnist.image} has {count} images"
            )
        start, stop = (count * (part.part_index + i) // part.num_parts for i in (0, 1))
        order = np.arange(stop - start)
        if mnist.shuffle:
            np.random.default_rng(mnist.seed).shuffle(order)
        dtype, shape = batching.dtype or FLOAT32, (1, height, width)
        data = (images[start:stop] * np.float32(1 / 256)).astype(dtype, copy=False)
        table = _Table(
            batching,
            data.reshape(len(order), *([height * width] if mnist.flat else shape)),
            labels[start:stop].astype(dtype),
            order[: len(order) - len(order) % batching.batch_size],
        )
        super().__init__(table, batching.data_name, batching.label_name)


class LibSVMIter(MXDataIter):
    """Not supported: its batches are sparse."""

    def __init__(self, **kwargs: Any) -> None:
        raise UnsupportedError(
            "LibSVMIter gives sparse arrays, and sparse storage is out of scope for mxops; "
            "load the file as a dense array and use NDArrayIter"
        )
