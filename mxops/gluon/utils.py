"""Splitting batches among devices, clipping gradients, and fetching files."""
# ruff: noqa: F401

from __future__ import annotations

import hashlib
import itertools
import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mxops import ndarray, numpy
from mxops._base.attributes import parse_int
from mxops._base.devices import Context
from mxops._base.errors import ArgumentError
from mxops._core.tape import scope
from mxops._frontend.array import FrontArray
from mxops._frontend.files import PathLike, blaming
from mxops._io.fetching import fetch, file_name
from mxops.gluon._common import MismatchError, parse_devices
from mxops.gluon._common import briefly as _brief_print_list
from mxops.gluon._common import indented as _indent
from mxops.gluon._families import sees_nd
from mxops.gluon._parameter import shape_is_known
from mxops.gluon._scopes import HookHandle
from mxops.util import is_np_array, is_np_shape

__all__ = ["check_sha1", "clip_global_norm", "download", "split_and_load", "split_data"]

_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
replace_file = os.replace


@sees_nd
def split_data(
    data: Any, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """Cut a batch into slices. Unless `even_split`, the first ones may have one more sample."""
    if not -data.ndim <= batch_axis < data.ndim:
        raise ArgumentError(f"split_data: shape {data.shape} has no axis {batch_axis}")
    each, extra = divmod(data.shape[batch_axis], parse_int("num_slice", num_slice, minimum=1))
    if even_split and extra:
        raise ArgumentError(
            f"data with shape {data.shape} cannot be evenly split into {num_slice} slices along "
            f"axis {batch_axis}. Use a multiple of {num_slice} samples, or set even_split=False."
        )
    cuts = [part * each + min(part, extra) for part in range(num_slice + 1)]
    before = (slice(None),) * (batch_axis % data.ndim)
    return [data[(*before, slice(*ends))].copy() for ends in itertools.pairwise(cuts)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """Cut a batch into one slice for each device, and move it there."""
    devices = parse_devices(ctx_list)
    if not isinstance(data, FrontArray):
        data = (numpy if is_np_array() else ndarray).array(data, ctx=devices[0])
    parts = split_data(data, len(devices), batch_axis, even_split) if devices[1:] else [data]
    return [part.as_in_context(device) for part, device in zip(parts, devices, strict=True)]


def clip_global_norm(arrays: Sequence[Any], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale arrays in place so that their joint 2-norm is at most `max_norm`. Give the old norm.

    That is a number, or without `check_isfinite` an array.
    """
    if not len(arrays):
        raise MismatchError("clip_global_norm: arrays must not be empty")
    with scope(recording=False, training=None):
        norms = [_norm(array.as_nd_ndarray()).as_in_context(arrays[0].ctx) for array in arrays]
        total = ndarray.concat(*norms, dim=0).norm()
        value = total.asnumpy().flat[0]
        if check_isfinite and not math.isfinite(value):
            warnings.warn("nan or inf is detected. Clipping results are undefined.", stacklevel=2)
        scale = max_norm / (float(value) + 1e-8)
        if scale < 1:
            for array in arrays:
                array *= scale
    return value if check_isfinite else total._as_class(type(arrays[0]))


def _norm(array: Any) -> Any:
    wide = array if array._dtype.itemsize > 2 else array.astype("float32")
    return wide.norm().reshape(1).astype("float32", copy=False)


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Tell whether a file has this SHA-1 hash, given in hexadecimal."""
    digest = hashlib.sha1(usedforsecurity=False)
    with blaming("check_sha1", filename), open(filename, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch a file to `path`, or into it if it is a folder, and give the file's path.

    A file that is there already, with the right hash if one is given, is not fetched again.
    """
    target = file_name(url) if path is None else os.path.expanduser(path)
    if path is not None and os.path.isdir(target):
        target = os.path.join(target, file_name(url))
    if retries < 0:
        raise MismatchError(f"download: retries must be at least 0, got {retries}")
    if not verify_ssl:
        warnings.warn("Unverified HTTPS request is being made (verify_ssl=False).", stacklevel=2)
    if overwrite or not os.path.exists(target) or (sha1_hash and not check_sha1(target, sha1_hash)):
        print(f"Downloading {target} from {url}...")
        fetch(url, Path(target), retries, sha1_hash, verify_ssl)
    return target


def _get_repo_url() -> str:
    """Give the address of the models and data sets, which `MXNET_GLUON_REPO` overrides."""
    return os.environ.get("MXNET_GLUON_REPO", _REPOSITORY).removesuffix("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    return f"{_get_repo_url()}{namespace}/{filename}"
