"""What the functions of a stack of matrices share: checks, precision, and calling LAPACK."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT32, FLOAT64, HALVES, INEXACT
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops._core.tape import live_edge, state
from mxops._ops import maths
from mxops._ops.arrange import Transpose
from mxops._ops.copies import as_dtype, view

Result = TypeVar("Result", Array, list[Array])


class LinAlgError(ArgumentError, np.linalg.LinAlgError):
    """A matrix is singular, indefinite, or otherwise has no such factorisation."""


def require_matrices(name: str, x: Array) -> None:
    if x.ndim < 2:
        raise LinAlgError(f"{name} must have at least 2 dimensions, got shape {x.shape}")


def require_square(name: str, x: Array) -> None:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"{name} must hold square matrices, got shape {x.shape}")


def inexact(x: Array) -> Array:
    """Convert integers to float64, as `numpy.linalg` does."""
    return x if x._dtype in INEXACT else as_dtype(x, FLOAT64)


def widened(steps: Callable[..., Result], *inputs: Array) -> Result:
    """Compute `steps(*inputs)`, in float32 if their one dtype is a half, and round at the end."""
    dtype = inputs[0]._dtype
    if dtype not in HALVES:
        return steps(*inputs)

    def narrowed(x: Array) -> Array:
        return as_dtype(x, dtype) if x._dtype == FLOAT32 else x

    result = steps(*[as_dtype(x, FLOAT32) for x in inputs])
    return narrowed(result) if isinstance(result, Array) else list(map(narrowed, result))


def is_tracked(x: Array) -> bool:
    return state.recording and live_edge(x) is not None


def transposed(x: Array) -> Array:
    return Transpose((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))(x)


def scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else maths.multiply(x, factor)


def as_row(vectors: Array) -> Array:
    return view(vectors, (*vectors.shape[:-1], 1, vectors.shape[-1]))


def as_column(vectors: Array) -> Array:
    return view(vectors, (*vectors.shape, 1))


def per_matrix(numbers: Array) -> Array:
    """Shape one number for each matrix so that it broadcasts over the matrix."""
    return view(numbers, (*numbers.shape, 1, 1))


def without_axes(reduced: Array, axes: Shape) -> Array:
    return view(reduced, tuple(n for axis, n in enumerate(reduced.shape) if axis not in axes))


def require_finite(a: Buffer) -> None:
    """Keep an iterative routine from running for ever."""
    if not np.isfinite(a).all():
        raise LinAlgError("a matrix holds infinity or NaN")


def map_matrices(
    routine: Callable[..., Any], outs: Sequence[Buffer], inputs: Sequence[Buffer], failure: str
) -> None:
    """Fill `outs` with the results of `routine`, a few matrices of the stack at a time.

    `failure` says what is wrong with a matrix that the routine gives up on.
    """
    rank = inputs[0].ndim - 2
    count, size = math.prod(inputs[0].shape[:rank]), max(x.size for x in inputs)
    if not size or not any(out.size for out in outs):
        return
    on_host = blocks.on_host(outs[0])
    step = max(blocks.ELEMENTS * count // size, 1) if on_host else count
    outs, inputs = ([x.reshape(count, *x.shape[rank:]) for x in xs] for xs in (outs, inputs))
    for start in range(0, count, step):
        parts = [x[start : start + step] for x in inputs]
        try:
            results = routine(*parts)
        except LinAlgError:
            raise
        except np.linalg.LinAlgError:
            raise LinAlgError(failure) from None
        for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
            out[start : start + step] = result


def checked(routine: Callable[..., Buffer]) -> Callable[..., Buffer]:
    """Make a routine fail on a GPU too, where CuPy only leaves infinities and NaNs."""

    def run(*inputs: Buffer) -> Buffer:
        result = routine(*inputs)
        sound = blocks.on_host(result) or np.isfinite(result).all()
        if not sound and all(np.isfinite(x).all() for x in inputs):
            raise np.linalg.LinAlgError
        return result

    return run
