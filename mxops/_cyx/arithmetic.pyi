from enum import IntEnum
from typing import Any

import numpy as np

class Operation(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    ERF = 4

def compute(
    operation: int, x: object, y: object, out: np.ndarray[Any, Any] | None
) -> np.ndarray[Any, Any] | None: ...
