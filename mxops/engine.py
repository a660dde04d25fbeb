"""MXNet's hint for batching calls. mxops has no queue of calls, so the size changes nothing."""

import contextlib
import threading
from collections.abc import Iterator

from mxops._base.attributes import parse_int


class _Bulk(threading.local):
    size = 0


_bulk = _Bulk()


def set_bulk_size(size: int) -> int:
    """Set this thread's size. Returns the previous one."""
    previous, _bulk.size = _bulk.size, parse_int("size", size)
    return previous


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """Set the size for a `with` block."""
    previous = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(previous)
