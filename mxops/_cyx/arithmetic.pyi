from enum import IntEnum
from typing import Any

import numpy as np

class Operation(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3

def compute(operation: int, x: object, y: object) -> np.ndarray[Any, Any] | None: ...
