from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]
_Axis = tuple[int, float, float, bool, bool, float, float]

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
def combine_at(
    mode: Mode,
    images: _Buffer,
    values: _Buffer,
    axes: tuple[_Axis, _Axis],
    x_first: bool,
    points: _Buffer,
    gains: _Buffer | None,
    gradients: Sequence[_Buffer | None] = ...,
) -> None: ...
def interpolate(
    axis: _Axis,
    slopes: bool,
    coordinates: _Buffer,
    places: _Buffer,
    weights: _Buffer,
) -> None: ...
