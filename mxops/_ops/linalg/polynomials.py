"""Polynomials, as vectors of coefficients from the highest power down.

As in MXNet, only `polyval` is an operator. NumPy computes the others on the host.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mxops._base.devices import HOST, parse_device, require_same_device
from mxops._base.dtypes import accumulator, parse_dtype
from mxops._base.errors import ArgumentError, MXNetError, UnsupportedError
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._core.storage import moved
from mxops._core.tape import depend
from mxops._ops import maths
from mxops._ops.broadcast import Broadcast
from mxops._ops.creation import filled, zeros_like
from mxops._ops.indexing import Index
from mxops._ops.linalg.stacks import LinAlgError, is_tracked, widened
from mxops._ops.matrix import promoted
from mxops._ops.streaming import fused


def _horner(x: Array, total: Array, *coefficients: Array) -> Array:
    for coefficient in coefficients:
        total = maths.add(maths.multiply(total, x), coefficient)
    return total


def _evaluate(p: Array, x: Array) -> Array:
    coefficients = [Index(p.shape, (i, ...), share=True)(p) for i in range(p.size)]
    if p.size > 1:
        return fused(_horner, x, *coefficients)
    return depend(Broadcast(x.shape)(*coefficients) if p.size else zeros_like(x), [p, x])


@operator("_npi_polyval")
def polyval(p: Array, x: Array) -> Array:
    """Evaluate the polynomial `p` at each element of `x`."""
    if p.ndim != 1:
        raise ArgumentError(f"p must have 1 dimension, got shape {p.shape}")
    return widened(_evaluate, *promoted(p, x))


def _host_values(value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    return moved(value._data, HOST).astype(accumulator(value._dtype), copy=False)


def on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of NumPy's arrays take and give ours. It has no gradient."""

    @functools.wraps(function)
    def body(*args: Any, **kwargs: Any) -> Array | tuple[Array, ...]:
        arrays = [x for x in (*args, *kwargs.values()) if isinstance(x, Array)]
        if any(map(is_tracked, arrays)):
            raise UnsupportedError("there is no gradient; detach the inputs, or pause recording")
        if arrays:
            require_same_device({f"input {i}": x._device for i, x in enumerate(arrays)})
        device = arrays[0]._device if arrays else parse_device(None)
        named = {key: _host_values(value) for key, value in kwargs.items()}
        try:
            with np.errstate(all="ignore"):
                found = function(*map(_host_values, args), **named)
        except MXNetError:
            raise
        except np.linalg.LinAlgError as error:
            raise LinAlgError(str(error)) from None
        except (ValueError, TypeError, IndexError) as error:
            raise ArgumentError(str(error)) from None
        parts = map(np.asarray, found if isinstance(found, tuple) else [found])
        results = [filled(x.shape, x, parse_dtype(x.dtype), device) for x in parts]
        return tuple(results) if isinstance(found, tuple) else results[0]

    return body


@on_host
def poly(seq_of_zeros: Any) -> Any:
    """Give the polynomial with these roots, or the characteristic one of a square matrix."""
    return np.poly(seq_of_zeros)


@on_host
def roots(p: Any) -> Any:
    """Find the roots of a polynomial. They are complex if need be."""
    return np.roots(p)


@on_host
def polyadd(a1: Any, a2: Any) -> Any:
    """Add two polynomials."""
    return np.polyadd(a1, a2)


@on_host
def polysub(a1: Any, a2: Any) -> Any:
    """Subtract the second polynomial from the first."""
    return np.polysub(a1, a2)


@on_host
def polymul(a1: Any, a2: Any) -> Any:
    """Multiply two polynomials."""
    return np.polymul(a1, a2)


@on_host
def polydiv(u: Any, v: Any) -> Any:
    """Divide two polynomials, giving the quotient and the remainder."""
    return np.polydiv(u, v)


@on_host
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    """Integrate a polynomial `m` times, with the constants `k`."""
    return np.polyint(p, m, k)


@on_host
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    """Fit a polynomial of degree `deg` by least squares, with the options of `numpy.polyfit`."""
    return np.polyfit(x, y, deg, rcond, full, w, cov)
