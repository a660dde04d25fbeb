"""Finding the function behind the name of a NumPy-style operator."""

from __future__ import annotations

import re
from typing import Any

from mxops import numpy, numpy_extension

_MODULES = {"np": numpy, "npx": numpy_extension}


def _get_builtin_op(op_name: str) -> Any:
    """Give the function for a name such as `_npx_relu`, or None if it has no such prefix."""
    match = re.fullmatch(r"_(npx?)_(?:(random|linalg|image)_)?(\w+)", op_name)
    if not match:
        return None
    module = _MODULES[match[1]]
    return getattr(getattr(module, match[2]) if match[2] else module, match[3])
