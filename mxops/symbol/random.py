"""Random symbols. A distribution's parameters are numbers, or else all symbols."""

from __future__ import annotations

import functools as _functools
from typing import Any

from mxops._base.errors import ArgumentError as _ArgumentError
from mxops._core.registry import OPERATORS as _OPERATORS
from mxops._graph.schema import schema_of as _schema_of
from mxops.ndarray import random as _arrays
from mxops.symbol._mirror import SymbolFunction as _Function
from mxops.symbol._mirror import mirrored as _mirrored
from mxops.symbol._mirror import sym_function as _function
from mxops.symbol.symbol import Symbol as _Symbol
from mxops.symbol.symbol import apply as _apply


def _sampler(name: str) -> _Function:
    inputs = _schema_of(f"_sample_{name}").arrays
    numbers = dict(list(_schema_of(f"_random_{name}").defaults.items())[: len(inputs)])

    @_functools.wraps(_OPERATORS[f"_random_{name}"])
    def sample(*args: Any, **kwargs: Any) -> _Symbol:
        kwargs |= dict(zip([*numbers, "shape", "dtype"], args, strict=False))
        values = [kwargs.pop(key, default) for key, default in numbers.items()]
        op = f"_sample_{name}" if isinstance(values[0], _Symbol) else f"_random_{name}"
        return _apply(op, op, *values, **kwargs)

    return sample


globals().update(_mirrored(_arrays))
uniform = _sampler("uniform")
normal = _sampler("normal")
gamma = _sampler("gamma")
poisson = _sampler("poisson")
negative_binomial = _sampler("negative_binomial")
generalized_negative_binomial = _sampler("generalized_negative_binomial")
randint = _function("_random_randint", "_random_randint", "low high shape dtype")
_by_rate = _sampler("exponential")


def exponential(scale: Any = 1, *args: Any, **kwargs: Any) -> _Symbol:
    """Draw from the exponential distribution with mean `scale`."""
    if not isinstance(scale, _Symbol) and not scale > 0:
        raise _ArgumentError(f"exponential: scale must be positive, got {scale!r}")
    return _by_rate(1 / scale, *args, **kwargs)


def randn(*shape: int, **options: Any) -> _Symbol:
    """Draw from a normal distribution, with the options of `normal`."""
    return normal(shape=shape or None, **options)
