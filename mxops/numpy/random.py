"""Random `np` arrays."""

from __future__ import annotations

from typing import Any

from mxops._frontend.export import like_out
from mxops._ops import random as _random
from mxops.numpy.multiarray import ndarray, np_function

seed = _random.seed
uniform = np_function(_random.np_uniform, like_out("size", 2))
normal = np_function(_random.np_normal, like_out("size", 2))
randint = np_function(_random.np_randint, like_out("size", 2))
_shuffled = np_function(_random.shuffle)


def rand(*size: int, **options: Any) -> Any:
    """Draw evenly from [0, 1)."""
    return uniform(size=size, **options)


def randn(*size: int, **options: Any) -> Any:
    """Draw from the standard normal distribution."""
    return normal(size=size, **options)


def shuffle(x: ndarray) -> None:
    """Put the rows of `x` in random order, in place."""
    _shuffled(x, out=x)
