"""Pooling geometries and data."""

import numpy as np

from mxops._base.geometry import PoolGeometry


def geometry(pool_type, shape, kernel, stride=1, pad=0, full=False, **options):
    batch, channels, *image = shape
    kernel, stride, pad = (np.broadcast_to(v, len(image)) for v in (kernel, stride, pad))
    grid = (image + 2 * pad - kernel + (stride - 1) * full) // stride + 1
    per_axis = (tuple(map(int, v)) for v in (image, grid, kernel, stride, pad))
    return PoolGeometry(int(batch), int(channels), *per_axis, pool_type, **options)


def random_geometry(rng, pool_type):
    rank = rng.integers(1, 4)
    image = rng.integers(1, [rng.choice([40, 700]), 45, 12][rank - 1], rank)
    pad = np.maximum(rng.choice([0, 0, 0, 1, 1, 1, 2, 4, -1], rank), -((image - 1) // 2))
    kernel = np.minimum(rng.choice([1, 2, 2, 3, 3, 3, 4, 5, 9], rank), image + 2 * pad)
    if rng.random() < 0.1:
        kernel, pad = image, 0
    return geometry(
        pool_type,
        (rng.integers(1, 3), rng.choice([1, 3, 8, 16, 21, 40]), *image),
        kernel,
        rng.choice([1, 1, 2, 2, 2, 3, 4, 7], rank),
        pad,
        full=rng.random() < 0.3,
        count_include_pad=rng.random() < 0.5,
        p_value=int(rng.integers(1, 5)) if pool_type == "lp" else 1,
        channels_last=rng.random() < 0.35,
    )


def with_ties(rng, shape, dtype):
    return rng.integers(-4, 3, shape).astype(dtype)
