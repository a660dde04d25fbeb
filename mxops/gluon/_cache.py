"""Datasets and parameters from MXNet's file server, kept in MXNet's folders."""

from __future__ import annotations

import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from mxops import base
from mxops._base.errors import FileError, FormatError, MXNetError
from mxops._io.atomic import replacing
from mxops.gluon import utils


def folder(*parts: str) -> str:
    return os.path.join(base.data_dir(), *parts)


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.open(name)) for name in zipped.namelist())
    else:
        with tarfile.open(archive) as tar:
            yield from ((member.name, tar.extractfile(member)) for member in tar if member.isfile())


def _unpack(archive: Path, root: Path, files: Mapping[str, str]) -> None:
    """Take out only the wanted files, so that an archive cannot choose where to write."""
    for member, source in _members(archive):
        name = PurePosixPath(member).name
        if name in files and source is not None:
            with source, replacing(root / name) as target:
                shutil.copyfileobj(source, target)
    if faulty := _missing(root, files):
        raise FormatError(f"{archive.name} has no sound copy of {', '.join(faulty)}")


def _missing(root: Path, files: Mapping[str, str]) -> dict[str, str]:
    return {
        name: sha1
        for name, sha1 in files.items()
        if not ((root / name).is_file() and utils.check_sha1(str(root / name), sha1))
    }


def _download(url: str, root: Path, files: Mapping[str, str], sha1: str | None) -> None:
    root.mkdir(parents=True, exist_ok=True)
    name = PurePosixPath(url).name
    if name in files:
        utils.download(url, str(root / name), sha1_hash=files[name])
    elif sha1:  # a dataset's archive holds both of its parts, so it is kept
        _unpack(Path(utils.download(url, str(root / name), sha1_hash=sha1)), root, files)
    else:
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            _unpack(Path(utils.download(url, os.path.join(scratch, name))), root, files)


def fetch(
    root: str | os.PathLike[str], files: Mapping[str, str], source: str, sha1: str | None = None
) -> list[str]:
    """Give the paths of `files` in `root`, once each has the SHA-1 that it is mapped to.

    `source` is the place on the server of the one file, or of an archive with the hash `sha1`.
    """
    root = Path(root).expanduser()
    if missing := _missing(root, files):
        url = utils._get_repo_url() + source
        wanted = ", ".join(
            f"{root / name} (SHA-1 {digest}{', unlike the file there' * (root / name).exists()})"
            for name, digest in missing.items()
        )
        try:
            _download(url, root, missing, sha1)
        except (MXNetError, OSError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise FileError(
                f"cannot get {url}. Set MXNET_GLUON_REPO to a mirror, or find a copy, unpack it if "
                f"it is a .zip or a .tar.gz, and put it at {wanted}"
            ) from error
    return [str(root / name) for name in files]
