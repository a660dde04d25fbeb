"""Fetching files and data sets. What is already there is not fetched again."""

from __future__ import annotations

import bz2
import gzip
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np

from mxops._backend.interface import Buffer
from mxops._io.atomic import replacing
from mxops._io.fetching import fetch, file_name

_MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_CIFAR10_URL = "https://data.mxnet.io/mxnet/data/cifar10.zip"
_MNIST_FILES = {
    "train_data": "train-images-idx3-ubyte",
    "train_label": "train-labels-idx1-ubyte",
    "test_data": "t10k-images-idx3-ubyte",
    "test_label": "t10k-labels-idx1-ubyte",
}


def download(
    url: str,
    fname: str | None = None,
    dirname: str | None = None,
    overwrite: bool = False,
    retries: int = 5,
) -> str:
    """Fetch a file over HTTP or HTTPS, and give its path. It appears only once it is whole."""
    path = os.path.join(dirname or "", file_name(url) if fname is None else fname)
    if overwrite or not os.path.exists(path):
        fetch(url, Path(path), retries)
    return path


def get_zip_data(data_dir: str, url: str, data_origin_name: str) -> None:
    """Fetch a ZIP archive and unpack it in `data_dir`, unless `data_origin_name` is there."""
    if not Path(data_dir, data_origin_name).exists():
        with zipfile.ZipFile(download(url, dirname=data_dir)) as archive:
            archive.extractall(data_dir)


def get_bz2_data(data_dir: str, data_name: str, url: str, data_origin_name: str) -> None:
    """Fetch a bzip2 file as `data_origin_name`, and replace it with its contents, `data_name`."""
    target = Path(data_dir, data_name)
    if not target.exists():
        packed = download(url, data_origin_name, data_dir)
        with bz2.open(packed) as source, replacing(target) as file:
            shutil.copyfileobj(source, file)
        os.remove(packed)


def _mnist_bytes(name: str, path: str) -> bytes:
    return gzip.decompress(Path(download(f"{_MNIST_URL}{name}.gz", dirname=path)).read_bytes())


def _mnist_array(name: str, path: str) -> Buffer:
    """Read the IDX format: a byte for the rank at offset 3, big-endian sizes, then the values."""
    raw = _mnist_bytes(name, path)
    shape = np.frombuffer(raw, ">u4", raw[3], offset=4)
    values = np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    return values.astype(np.int8) if len(shape) == 1 else values[:, None].astype(np.float32) / 255


def get_mnist(path: str = "data") -> dict[str, Buffer]:
    """Give `train_data`, `train_label`, `test_data` and `test_label`. Images are in [0, 1]."""
    return {key: _mnist_array(name, path) for key, name in _MNIST_FILES.items()}


def get_mnist_ubyte(path: str = "data") -> None:
    """Put MNIST's four unpacked files in `path`."""
    for name in _MNIST_FILES.values():
        if not Path(path, name).exists():
            raw = _mnist_bytes(name, path)
            with replacing(Path(path, name)) as file:
                file.write(raw)


def get_cifar10(path: str = "data") -> None:
    """Put CIFAR-10's record files in `path`, under `cifar`."""
    get_zip_data(path, _CIFAR10_URL, "cifar/train.rec")
