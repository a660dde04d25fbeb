from typing import Any

import numpy as np

def count(out: np.ndarray[Any, Any], start: float, step: float) -> bool: ...
