"""Making large arrays whose values depend on position, and reading them where faults show."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import mxops as mx
from mxops._base import blocks

PERIOD = 61  # odd, so that an offset which wraps at a power of two reads another value
_SLAB_ELEMENTS = 1 << 21
_EDGE, _WINDOW, _WINDOWS = 2048, 64, 256


def past(boundary):
    """Give a size with enough beyond `boundary` that a fault there also spoils a sum."""
    return boundary + boundary // 16


def _slab(unit, shape):
    """Repeat `unit` into a piece of `shape` that is worth a copy."""
    repeats, room = [], _SLAB_ELEMENTS // max(unit.size, 1)
    for size, step in zip(shape[::-1], unit.shape[::-1], strict=True):
        repeats.insert(0, max(min(-(-size // step), room), 1))
        room //= repeats[0]
    return np.tile(unit, repeats)


def _copy_all(slab, out, mapper=map):
    def copy(block):
        out[block] = slab[tuple(map(slice, blocks.shape_of(block)))]

    list(mapper(copy, blocks.tiles(out.shape, slab.shape)))
    return out


def on_gpu():
    return mx.current_device().device_type == "gpu"


def repeated(unit, shape):
    """Repeat a NumPy array along every axis, on the device under test."""
    slab = _slab(unit, shape)
    if on_gpu():
        return _copy_all(mx.np.array(slab), mx.np.empty(shape, unit.dtype))
    out, bits = np.empty(shape, unit.dtype), f"u{unit.itemsize}"
    with ThreadPoolExecutor(4) as threads:  # NumPy copies its own dtypes without the GIL
        _copy_all(slab.view(bits), out.view(bits), threads.map)
    return mx.npx.from_numpy(out)


def probes(size, itemsize, boundary):
    """List spans of a flat array: its ends, both sides of each boundary, and some at random.

    The boundaries are the multiples of `boundary` bytes, so those in elements are among them.
    """
    marks = [*range(0, size, max(boundary // itemsize, size // 64, 1)), size]
    starts = np.random.default_rng(0).integers(size, size=_WINDOWS if size > 2 * _EDGE else 0)
    edges = [(max(mark - _EDGE, 0), min(mark + _EDGE, size)) for mark in marks]
    return edges + [(start, min(start + _WINDOW, size)) for start in starts.tolist()]


def assert_sampled(array, expected_at, boundary, tolerance=0, what="the result"):
    """Check an array at its probes. `expected_at` takes one array of indices per axis."""
    flat = array.detach().as_nd_ndarray().reshape(-1)
    spans = probes(flat.size, np.dtype(flat.dtype).itemsize, boundary)
    places = np.concatenate([np.arange(*span) for span in spans])
    found = np.concatenate([flat[slice(*span)].asnumpy() for span in spans]).astype(np.float64)
    expected = expected_at(*np.unravel_index(places, array.shape or (1,)))
    expected = np.broadcast_to(np.asarray(expected, np.float64), found.shape)
    bound = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    wrong = ~np.isclose(found, expected, rtol=0, atol=bound, equal_nan=True)
    first = wrong.argmax()
    assert not wrong.any(), (
        f"{what}, of shape {array.shape}, is wrong at {wrong.sum()} of {wrong.size} probes: "
        f"element {places[first]:,} is {found[first]}, not {expected[first]}"
    )


def nbytes(shape, dtype):
    return math.prod(shape) * np.dtype(dtype).itemsize
