"""Making arrays for the front end that is in force."""

from __future__ import annotations

from typing import Any

from mxops import ndarray, numpy
from mxops._base import modes


def front_end() -> Any:
    return numpy if modes.current().array else ndarray


def as_array(values: Any) -> Any:
    """Copy NumPy's values to an array of the same dtype."""
    return front_end().array(values, dtype=values.dtype)
