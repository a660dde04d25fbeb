from typing import Any

import numpy as np

def order(
    values: np.ndarray[Any, Any], axis: int, descending: bool, positions: np.ndarray[Any, Any]
) -> None: ...
