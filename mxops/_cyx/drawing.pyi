from enum import IntEnum
from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]

class Law(IntEnum):
    UNIFORM = 0
    NORMAL = 1
    EXPONENTIAL = 2
    BERNOULLI = 3
    GAMMA = 4
    POISSON = 5

def fill(
    law: int, key: int, first: int, out: _Buffer, parameter: object, scale: float, offset: float
) -> None: ...
def choose(key: int, out: _Buffer, weights: _Buffer) -> None: ...
