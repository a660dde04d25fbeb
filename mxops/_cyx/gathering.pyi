from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

_Buffer: TypeAlias = np.ndarray[Any, Any]

class Mode(IntEnum):
    CLIP = 0
    WRAP = 1
    RAISE = 2
    SIGNED = 3
    SKIP = 4
    KEEP = 5

def locate(indices: _Buffer, size: int, mode: int, places: _Buffer, appends: bool) -> bool: ...
def unravel(places: _Buffer, sizes: _Buffer, out: _Buffer) -> None: ...
def gather(layout: tuple[int, ...], array: _Buffer, places: _Buffer, listed: _Buffer) -> None: ...
def scatter(
    layout: tuple[int, ...],
    array: _Buffer,
    places: _Buffer,
    listed: _Buffer,
    background: _Buffer | None,
    adds: bool,
) -> None: ...
