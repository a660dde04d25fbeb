from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]

class Kind(IntEnum):
    WHOLE = 0
    SENSITIVE = 1
    DEFORMABLE = 2
    EXACT = 3
    ALIGNED = 4
    CENTRED = 5

def cut(
    rois: _Buffer, single: bool, kind: Kind, batch: int, scale: float, pooled: Sequence[int]
) -> tuple[_Buffer, _Buffer]: ...
def spans(lattice: _Buffer, single: bool, axis: int, cells: int, size: int) -> _Buffer: ...
def averages(
    lattice: _Buffer, single: bool, axis: int, pooled: Sequence[int], size: int
) -> tuple[_Buffer, _Buffer]: ...
def samples(
    lattice: _Buffer,
    axis: int,
    pooled: Sequence[int],
    ratio: int,
    phase: float,
    centres: _Buffer | None,
    radius: float,
) -> _Buffer: ...
