from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]

def maxima(
    images: _Buffer,
    sources: _Buffer,
    row_spans: _Buffer,
    column_spans: _Buffer,
    values: _Buffer,
    winners: _Buffer,
) -> None: ...
def route(values: _Buffer, winners: _Buffer, images: _Buffer) -> None: ...
