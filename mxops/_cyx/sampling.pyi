from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]

class Mode(IntEnum):
    GATHER = 0
    SCATTER = 1
    WEIGH = 2

def combine(
    mode: Mode,
    images: _Buffer,
    values: _Buffer,
    taps: Sequence[_Buffer],
    gradients: Sequence[_Buffer] = ...,
) -> None: ...
def interpolate(
    axis: tuple[int, float, float, bool, bool, float, float],
    slopes: bool,
    coordinates: _Buffer,
    places: _Buffer,
    weights: _Buffer,
) -> None: ...
