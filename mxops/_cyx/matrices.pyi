from typing import Any

import numpy as np

def substitute(a: np.ndarray[Any, Any], x: np.ndarray[Any, Any], lower: bool) -> None: ...
def multiply(
    a: np.ndarray[Any, Any], b: np.ndarray[Any, Any], out: np.ndarray[Any, Any]
) -> None: ...
