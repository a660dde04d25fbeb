from typing import Any

import numpy as np

def to_gamma_slopes(values: np.ndarray[Any, Any], shapes: np.ndarray[Any, Any]) -> None: ...
