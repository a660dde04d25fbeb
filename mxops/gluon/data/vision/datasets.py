"""Datasets whose samples are a uint8 picture of shape (H, W, C) and a label."""

from __future__ import annotations

import gzip
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxops import image, recordio
from mxops._base.errors import ArgumentError
from mxops._frontend.files import PathLike, blaming
from mxops._io.records import text_rows
from mxops.gluon import _cache
from mxops.gluon.data import dataset
from mxops.gluon.data._arrays import as_array
from mxops.gluon.data.dataset import Transform, _transformed

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

_MNIST, _FASHION, _CIFAR10, _CIFAR100 = (
    _cache.folder("datasets", name) for name in ("mnist", "fashion-mnist", "cifar10", "cifar100")
)
_CIFAR_SHAPE = 3, 32, 32


def _read_idx(path: str) -> Any:
    """Read a byte for the rank at offset 3, the big-endian sizes, and then the values."""
    raw = gzip.decompress(Path(path).read_bytes())
    shape = np.frombuffer(raw, ">u4", raw[3], offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape)


class MNIST(dataset._DownloadedDataset):
    """Handwritten digits of shape (28, 28, 1). `transform` takes a picture and its label."""

    _namespace = "mnist"
    _train_data = "train-images-idx3-ubyte.gz", "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d"
    _train_label = "train-labels-idx1-ubyte.gz", "2a80914081dc54586dbdf242f9805a6b8d2a15fc"
    _test_data = "t10k-images-idx3-ubyte.gz", "c3a25af1f52dad7f726cce8cacb138654b760d48"
    _test_label = "t10k-labels-idx1-ubyte.gz", "763e7fa3757d93b0cdec073cef058b2004252c17"

    def __init__(
        self, root: PathLike = _MNIST, train: bool = True, transform: Transform | None = None
    ) -> None:
        self._train = train
        super().__init__(root, transform)

    def _read(self, name: str, sha1: str) -> Any:
        source = f"gluon/dataset/{self._namespace}/{name}"
        return _read_idx(*_cache.fetch(self._root, {name: sha1}, source))

    def _get_data(self) -> None:
        pictures = self._read(*(self._train_data if self._train else self._test_data))
        labels = self._read(*(self._train_label if self._train else self._test_label))
        self._data, self._label = as_array(pictures[..., None]), labels.astype(np.int32)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in the form of `MNIST`."""

    _namespace = "fashion-mnist"
    _train_data = "train-images-idx3-ubyte.gz", "0cf37b0d40ed5169c6b3aba31069a9770ac9043d"
    _train_label = "train-labels-idx1-ubyte.gz", "236021d52f1e40852b06a4c3008d8de8aef1e40b"
    _test_data = "t10k-images-idx3-ubyte.gz", "626ed6a7c06dd17c0eec72fa3be1740f146a2863"
    _test_label = "t10k-labels-idx1-ubyte.gz", "17f9ab60e7257a1620f4ad76bbbaf857c3920701"

    def __init__(
        self, root: PathLike = _FASHION, train: bool = True, transform: Transform | None = None
    ) -> None:
        super().__init__(root, train, transform)


class CIFAR10(dataset._DownloadedDataset):
    """Photographs of shape (32, 32, 3) in 10 classes. `transform` takes a picture and its label."""

    _namespace = "cifar10"
    _archive_file = "cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891"
    _train_data: Sequence[tuple[str, str]] = (
        ("data_batch_1.bin", "aadd24acce27caa71bf4b10992e9e7b2d74c2540"),
        ("data_batch_2.bin", "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795"),
        ("data_batch_3.bin", "1dd00a74ab1d17a6e7d73e185b69dbf31242f295"),
        ("data_batch_4.bin", "aab85764eb3584312d3c7f65fd2fd016e36a258e"),
        ("data_batch_5.bin", "26e2849e66a845b7f1e4614ae70f4889ae604628"),
    )
    _test_data = (("test_batch.bin", "67eb016db431130d61cd03c7ad570b013799c88c"),)
    _labels_per_row = 1
    _fine_label = False

    def __init__(
        self, root: PathLike = _CIFAR10, train: bool = True, transform: Transform | None = None
    ) -> None:
        self._train = train
        super().__init__(root, transform)

    def _read_batch(self, filename: str) -> tuple[Any, Any]:
        skip = self._labels_per_row
        rows = np.fromfile(filename, np.uint8).reshape(-1, skip + np.prod(_CIFAR_SHAPE))
        pictures = rows[:, skip:].reshape(-1, *_CIFAR_SHAPE).transpose(0, 2, 3, 1)
        return pictures, rows[:, 1 if self._fine_label else 0].astype(np.int32)

    def _get_data(self) -> None:
        archive, sha1 = self._archive_file
        files = dict(self._train_data if self._train else self._test_data)
        paths = _cache.fetch(self._root, files, f"gluon/dataset/{self._namespace}/{archive}", sha1)
        pictures, labels = zip(*map(self._read_batch, paths), strict=True)
        self._data, self._label = as_array(np.concatenate(pictures)), np.concatenate(labels)


class CIFAR100(CIFAR10):
    """As `CIFAR10`, in 20 classes, or in 100 with `fine_label`."""

    _namespace = "cifar100"
    _archive_file = "cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b"
    _train_data = (("train.bin", "e207cd2e05b73b1393c74c7f5e7bea451d63e08e"),)
    _test_data = (("test.bin", "8fb6623e830365ff53cf14adec797474f5478006"),)
    _labels_per_row = 2

    def __init__(
        self,
        root: PathLike = _CIFAR100,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self._fine_label = fine_label
        super().__init__(root, train, transform)


class ImageRecordDataset(dataset.RecordFileDataset):
    """The pictures of a `.rec` file, in RGB, or in grey if `flag` is 0."""

    def __init__(
        self, filename: PathLike, flag: int = 1, transform: Transform | None = None
    ) -> None:
        super().__init__(filename)
        self._flag = flag
        self._transform = transform

    def __getitem__(self, idx: Any) -> Any:
        header, encoded = recordio.unpack(super().__getitem__(idx))
        return _transformed(self._transform, image.imdecode(encoded, self._flag), header.label)


class ImageFolderDataset(dataset.Dataset):
    """Pictures in one folder for each class under `root`, in RGB, or in grey if `flag` is 0.

    `synsets` names the classes, in the order of their labels. `items` has each path and label.
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform | None = None) -> None:
        self._root = os.path.expanduser(root)
        self._flag = flag
        self._transform = transform
        self._exts = [".jpg", ".jpeg", ".png"]
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets: list[str] = []
        self.items: list[tuple[str, Any]] = []
        with blaming(type(self).__name__, root):
            names = sorted(os.listdir(root))
        for name in names:
            folder = os.path.join(root, name)
            if os.path.isdir(folder):
                self.items += [(path, len(self.synsets)) for path in self._pictures_in(folder)]
                self.synsets.append(name)
            else:
                warnings.warn(f"Ignoring {folder}, which is not a directory.", stacklevel=3)

    def _pictures_in(self, folder: str) -> list[str]:
        paths = []
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if os.path.splitext(name)[1].lower() in self._exts:
                paths.append(path)
            else:
                warnings.warn(f"Ignoring {path}, which is none of {self._exts}.", stacklevel=2)
        return paths

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _transformed(self._transform, image.imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)


def _entry(fields: Sequence[Any]) -> tuple[str, Any]:
    """Give the path and the labels of `[*labels, path]`."""
    if isinstance(fields, str) or len(fields) < 2 or not isinstance(fields[-1], (str, os.PathLike)):
        raise ArgumentError(f"imglist must hold labels and then a path, got {fields!r:.80}")
    return os.fspath(fields[-1]), np.array(fields[:-1], np.float32).reshape(-1)


class ImageListDataset(dataset.Dataset):
    """The pictures under `root` that `imglist` names, each with an array of labels.

    `imglist` is a list of `[labels, path]`, or the name of a `.lst` file under `root`.
    """

    def __init__(self, root: PathLike = ".", imglist: Any = None, flag: int = 1) -> None:
        self._root = os.path.expanduser(root)
        self._flag = flag
        if isinstance(imglist, (str, os.PathLike)):
            self._entries = text_rows(
                os.path.join(self._root, imglist),
                lambda line: _entry(line.split("\t")[1:]),
                "an index, labels and a path, with tabs between",
            )
        elif isinstance(imglist, (list, tuple)):
            self._entries = [_entry(fields) for fields in imglist]
        else:
            raise ArgumentError(f"imglist must be a list or a file's name, got {imglist!r:.80}")

    def __getitem__(self, idx: Any) -> Any:
        path, labels = self._entries[idx]
        return image.imread(os.path.join(self._root, path), self._flag), as_array(labels)

    def __len__(self) -> int:
        return len(self._entries)
