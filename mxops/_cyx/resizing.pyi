from typing import Any

import numpy as np

_Buffer = np.ndarray[Any, Any]

def resample(
    images: _Buffer, rows: tuple[_Buffer, _Buffer], columns: tuple[_Buffer, _Buffer], out: _Buffer
) -> None: ...
def unpack(images: _Buffer, out: _Buffer) -> None: ...
