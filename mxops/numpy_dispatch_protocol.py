"""Which of NumPy's functions hand an `mx.np` array to the function of that name in `mx.np`."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from mxops import numpy

_Function = TypeVar("_Function")


def _shared(kind: type, theirs: Any, ours: Any, prefix: str = "") -> list[str]:
    names = (name for name in vars(ours) if not name.startswith("_"))
    return [prefix + name for name in names if isinstance(vars(theirs).get(name), kind)]


_DISPATCHER = type(np.sum)
_NUMPY_ARRAY_UFUNC_LIST = _shared(np.ufunc, np, numpy)
_NUMPY_ARRAY_FUNCTION_LIST = [
    *_shared(_DISPATCHER, np, numpy),
    *_shared(_DISPATCHER, np.linalg, numpy.linalg, "linalg."),
]


def with_array_function_protocol(func: _Function) -> _Function:
    """Give `func` as it is: every NumPy that mxops runs on has both protocols."""
    return func


with_array_ufunc_protocol = with_array_function_protocol
