"""Convolution geometries, and a way to steer the planner onto each of its paths."""

import contextlib
from math import inf
from unittest import mock

import numpy as np
from kernel_checks import Out

from mxops._backend import cpu
from mxops._backend.cpu.convolution import planner
from mxops._base.geometry import ConvGeometry

PATHS = ["FILTERS", "POSITIONS", "GROUPS", "SLIDES", "WINOGRAD", "LINES"]


def geometry(batch, channels, filters, image, kernel, stride=1, dilate=1, pad=0, **more):
    image, kernel, stride, dilate, pad = np.broadcast_arrays(image, kernel, stride, dilate, pad)
    grid = (image + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1
    per_axis = (tuple(map(int, v)) for v in (image, grid, kernel, stride, dilate, pad))
    sizes = map(int, (batch, channels, filters, more.pop("groups", 1)))
    return ConvGeometry(*sizes, *per_axis, **more)


UNUSUAL = [
    geometry(1, 300, 70, (9, 9), 3, pad=1),  # sums longer than a block
    geometry(2, 128, 48, (70, 67), 1),  # large enough to prefetch
    geometry(1, 20, 20, (5000,), 3, dilate=1009, pad=1009),
    geometry(1, 3, 4, (4, 3000), 4),  # one row of windows
    geometry(3, 5, 20, (4, 4), 4),  # one window
    geometry(1, 2, 3, (300, 410), 3, stride=50),  # most of the data gradient is zero
    geometry(1, 2, 2, (3,), 3, stride=2**40, pad=2**40),
    geometry(1, 20, 20, (3, 3), 3, dilate=7, pad=7),  # most taps read only padding
    geometry(1, 1, 1, (9000,), 2000),
    geometry(1, 3, 40, (64, 64), 16, stride=16),
    geometry(1, 7, 7, (64, 64), 16, stride=8, pad=4, groups=7),
    geometry(40, 300, 3, (1, 1), 1),
]


def thin_geometry(rng):
    rank, taps = rng.integers(1, 3), rng.choice([3, 3, 4, 5, 7])
    kernel = [rng.integers(1, 6), taps][-rank:]
    stride = [rng.choice([1, 1, 1, 2, 3]), rng.integers(1, 3) if taps % 2 else 2][-rank:]
    pad = [rng.integers(0, 4), rng.choice([taps // 2] * 3 + [-1, 0, 1, 9])][-rank:]
    image = [rng.integers(9, 30), rng.integers(9, rng.choice([20, 300]))][-rank:]
    groups, channels, filters = rng.integers(1, 5, 3)
    dilate = [rng.integers(1, 3), 1][-rank:]
    sizes = (rng.integers(1, 3), groups * channels, groups * filters)
    return geometry(*sizes, image, kernel, stride, dilate, pad, groups=groups)


def random_geometry(rng, path):
    if path == "LINES":
        return thin_geometry(rng)
    rank = rng.integers(1 + (path == "SLIDES"), 4)
    image = rng.integers(1, [150, 26, 9][rank - 1], rank)
    pad = np.maximum(rng.choice([0, 0, 1, 1, 2, 5, -1], rank), -((image - 1) // 2))
    dilate = rng.choice([1, 1, 1, 1, 2, 3, 6], rank)
    kernel = rng.choice([1, 2, 3, 3, 4, 5, 7, 11][: 10 - 2 * rank], rank)
    kernel = np.minimum(kernel, (image + 2 * pad - 1) // dilate + 1)
    if rng.random() < 0.15:
        pad[:], kernel = 0, np.minimum(kernel, (image - 1) // dilate + 1)
    stride = rng.choice([1, 1, 1, 1, 2, 2, 3, 4, 8, 19], rank)
    if path == "GROUPS":
        groups, channels, filters = rng.integers(1, 80), 1, 1
    elif path == "SLIDES":
        groups, (channels, filters) = rng.integers(1, 6), rng.choice([1, 1, 2, 5], 2)
    else:
        groups = rng.choice([1, 1, 1, 2, 3])
        channels, filters = rng.choice([1, 2, 3, 5, 8, 16, 21, 37, 70], 2)
    return geometry(
        *(rng.integers(1, 4), groups * channels, groups * filters),
        *(image, kernel, stride, dilate, pad),
        groups=groups,
        channels_last=bool(rng.integers(2)) and path != "SLIDES",
    )


def calls(geom, x, w, y, biases=(None, None)):
    """List the three kernels, each with its arguments."""
    return [
        ("conv", geom, x, w, biases[0], Out(y.shape, x.dtype), None),
        ("conv_data", geom, y, w, biases[1], Out(x.shape, x.dtype), None),
        ("conv_weight", geom, x, y, Out(w.shape, x.dtype)),
    ]


def shapes(geom):
    return geom.data_shape, geom.weight_shape, geom.output_shape


def path_of(method):
    if method.slides_down:
        return "SLIDES"
    return "WINOGRAD" if method.points > 1 else method.lanes.name


@contextlib.contextmanager
def steered(path, seed=0):
    """Take a method on `path` wherever there is one, with any design that the planner might give.

    Whatever may depend on the thread count is drawn anew for each count.
    """

    def choose_method(candidates, one_pass_cycles):
        if path == "LINES" and one_pass_cycles < inf:
            return None
        candidates = list(candidates)
        matching = [method for method in candidates if path_of(method) == path] or candidates
        return matching[seed % len(matching)]

    def choose_design(method, threads, packs=False):
        rng = np.random.default_rng([seed, threads, packs])
        fixed = np.random.default_rng(seed) if method.gradient else rng
        design = next(planner.band_designs(method, [int(fixed.choice([1, 5, 20, 100, 700]))]))
        return design._replace(
            bands_per_job=int(fixed.integers(1, 9)) if method.gradient else 1,
            width=int(rng.choice(planner.widths(method))),
            depth_block=int(rng.choice(planner.depth_blocks(method))),
            units_per_job=int(rng.integers(1, 5)),
            packs=packs,
        )

    with mock.patch.multiple(planner, choose_method=choose_method, choose_design=choose_design):
        cpu.set_transforms(True)  # which also forgets the plans
        try:
            yield
        finally:
            cpu.set_transforms(True)
