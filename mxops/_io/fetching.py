"""Fetching a file over HTTP or HTTPS. It appears only once it is whole."""

from __future__ import annotations

import hashlib
import http.client
import ssl
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentError, FileError
from mxops._io.atomic import replacing

_PATIENCE_SECONDS = 60
_CHUNK_BYTES = 1 << 18


def file_name(url: str) -> str:
    name = urllib.parse.urlsplit(url).path.rpartition("/")[2]
    if name in ("", ".", ".."):
        raise ArgumentError(f"download: {url!r} does not end in a file's name; give one")
    return name


def _chunks(reply: http.client.HTTPResponse, name: str) -> Iterator[bytes]:
    """Read a reply, and on a terminal show how far that has come."""
    done, total, shown = 0, reply.length, sys.stderr is not None and sys.stderr.isatty()
    try:
        while chunk := reply.read(_CHUNK_BYTES):
            yield chunk
            done += len(chunk)
            if shown:
                share = f" of {total / 1e6:.1f} MB ({done / total:.0%})" if total else " MB"
                print(f"\r{name}: {done / 1e6:.1f}{share}", end="", file=sys.stderr, flush=True)
    finally:
        if shown and done:
            print(file=sys.stderr)
    if reply.length:
        raise ConnectionError(f"the reply ended {reply.length:,} bytes early")


def _fetch_once(url: str, path: Path, sha1: str | None, context: ssl.SSLContext | None) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    with (
        urllib.request.urlopen(url, timeout=_PATIENCE_SECONDS, context=context) as reply,
        replacing(path) as file,
    ):
        for chunk in _chunks(reply, path.name):
            file.write(chunk)
            digest.update(chunk)
        if sha1 and digest.hexdigest() != sha1.lower():
            raise OSError(f"its SHA-1 hash is {digest.hexdigest()}, not {sha1}")


def fetch(
    url: str, path: Path, retries: int, sha1: str | None = None, verify_ssl: bool = True
) -> None:
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        raise ArgumentError(f"download: url must start with http:// or https://, got {url!r}")
    attempts = parse_int("retries", retries, minimum=0) + 1
    context = None if verify_ssl else ssl._create_unverified_context()
    path.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(attempts):
        try:
            return _fetch_once(url, path, sha1, context)
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
            if isinstance(error, urllib.error.HTTPError):
                error.close()
    raise FileError(
        f"download: cannot fetch {url}: {problem}. "
        f"Get the file another way, and put it at {path.absolute()}"
    )
