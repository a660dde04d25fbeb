"""Random `nd` arrays. `mx.random.seed` makes them repeatable."""

from __future__ import annotations

from typing import Any

from mxops._frontend.export import like_out
from mxops._ops import random as _random
from mxops.ndarray.ndarray import nd_function

uniform = nd_function(_random.uniform, like_out("shape", 2))
normal = nd_function(_random.normal, like_out("shape", 2))
randint = nd_function(_random.randint, like_out("shape", 2))
shuffle = nd_function(_random.shuffle)


def randn(*shape: int, **options: Any) -> Any:
    """Draw from a normal distribution, with the options of `normal`."""
    return normal(shape=shape or None, **options)
