"""Convolution, deconvolution, pooling, im2col and col2im, forward and backward.

No case declares a temporary, so each also shows that 256 MiB beyond the arrays is enough.
"""

import itertools
import math

import numpy as np
import pytest
from algorithms import convolving_by, convolving_on_gpu_by, name_of, pooling_by
from cases import Case, call, check
from patterns import PERIOD, on_gpu

from mxops._backend.cpu.convolution import planner, plans
from mxops._backend.cpu.convolution.problem import state_problem
from mxops._backend.cuda.modules import Slide, Tile
from mxops._base.geometry import ConvGeometry

OPERATORS = ["convolution", "deconvolution"]


def filtering(operator, data, filters, kernel, groups=1, bias=True, **attributes):
    """Give a call with the weight and bias that suit channels-first or channels-last `data`."""
    last = attributes.get("layout", "").endswith("C")
    channels = data[-1] if last else data[1]
    lead, inner = (filters, channels) if operator == "convolution" else (channels, filters)
    weight = (lead, *kernel, inner // groups) if last else (lead, inner // groups, *kernel)
    shapes = (data, weight, (filters,))[: 2 + bias]
    return call(*shapes, kernel=kernel, num_filter=filters, num_group=groups, **attributes)


def layer(build, **options):
    """Give a function from an operator to a case. `build` maps a length to `filtering`'s call."""

    def case(operator):
        def sized(n):
            arguments, attributes = build(n)
            return filtering(operator, *arguments, **attributes)

        return Case(f"npx.{operator}", sized, **options)

    return case


# Only native dtypes are read in place. Those layers widen, so that one array alone is large.
ALGORITHMS = {
    "groups-pixels": layer(
        lambda n: call((n, 5, 5, 32), 32, (3, 3), 32, pad=1, layout="NHWC"), dtype=np.float16
    ),
    "groups-pixels-to_place": layer(
        lambda n: call((n, 5, 5, 32), 32, (3, 3), 32, pad=1, layout="NHWC"), dtype=np.float32
    ),
    "groups-in_place-to_place": layer(
        lambda n: call((n, 9, 9, 32), 32, (3, 3), 32, pad=1, layout="NHWC"), dtype=np.float32
    ),
    "slides-planes": layer(lambda n: call((1, 2, n, 64), 2, (3, 3), 2, pad=1)),
    "slides-planes-to_place": layer(
        lambda n: call((1, 1, n, 64), 8, (3, 3), pad=1), dtype=np.float32
    ),
    "positions-planes": layer(lambda n: call((1, 1, n), 1, (3,), pad=1)),  # an axis past 2**31
    "positions-planes-to_place": layer(
        lambda n: call((1, 1, n, 64), 8, (3, 3), pad=1), dtype=np.float32
    ),
    "filters-pixels": layer(lambda n: call((1, n, 16), 16, (2,), layout="NWC"), dtype=np.float16),
    "filters-pixels-to_place": layer(
        lambda n: call((1, n, 2), 32, (2,), pad=1, layout="NWC"), dtype=np.float32
    ),
    "filters-folded": layer(lambda n: call((1, 3, n, 20), 16, (2, 2))),
    "filters-folded-to_place": layer(
        lambda n: call((1, n, 20, 3), 32, (3, 3), pad=1, layout="NHWC"), dtype=np.float32
    ),
    "filters-in_place-to_place": layer(
        lambda n: call((n, 5, 6, 2), 32, (1, 1), layout="NHWC"), dtype=np.float32
    ),
    "filters-in_place": layer(lambda n: call((n, 2, 5, 6), 16, (1, 1)), dtype=np.float32),
    "filters-planes": layer(lambda n: call((1, 16, n, 3, 16), 16, (2, 1, 1))),
    "winograd-pixels": layer(lambda n: call((1, 16, n, 24), 16, (3, 3), pad=1)),
    "winograd-folded": layer(
        lambda n: call((n, 3, 24, 24), 3, (6, 6), stride=2, pad=2), period=7, constants=(1,)
    ),
    "lines": layer(lambda n: call((1, 1, n, 100), 8, (3, 3), pad=1), dtype=np.float32),
}

SHAPES = {
    "past_twice": layer(lambda n: call((2, 1, n), 16, (3,)), boundaries=2),
    "batch_axis": layer(lambda n: call((n, 1, 1), 1, (1,))),
    "channel_axis": layer(lambda n: call((1, n, 1), 1, (1,)), constants=(0,)),
    "weights": layer(lambda n: call((2, n, 1), n, (1,)), dtype=np.float16),
}


def marked_core(name, wanted):
    return pytest.param(name, marks=[pytest.mark.core] if name == wanted else [])


@pytest.mark.only_on("cpu")
@pytest.mark.parametrize("algorithm", [marked_core(name, "winograd-pixels") for name in ALGORITHMS])
@pytest.mark.parametrize("operator", OPERATORS)
def test_algorithm(operator, algorithm, budget, boundary):
    check(ALGORITHMS[algorithm](operator), budget, boundary, convolving_by(algorithm))


GPU_ALGORITHMS = {
    "product-first": (Tile, ALGORITHMS["winograd-pixels"]),
    "product-last": (Tile, ALGORITHMS["filters-folded-to_place"]),
    "sliding-first": (Slide, ALGORITHMS["positions-planes"]),
    "sliding-last": (Slide, ALGORITHMS["groups-pixels"]),
}


@pytest.mark.only_on("gpu")
@pytest.mark.parametrize("algorithm", GPU_ALGORITHMS)
@pytest.mark.parametrize("operator", OPERATORS)
def test_gpu_algorithm(operator, algorithm, budget, boundary):
    kind, case = GPU_ALGORITHMS[algorithm]
    check(case(operator), budget, boundary, convolving_on_gpu_by(kind))


@pytest.mark.only_on("cpu")
def test_every_algorithm_has_a_case(budget):
    budget(0, elements=0)
    builds, offered = [plans.vectors_for(np.dtype(name)) for name in ("f2", "f4")], {"lines"}
    for channels, groups, kernel, stride, last in np.ndindex(3, 2, 6, 2, 2):
        width, grid = (1, 3, 32)[channels], (40 - kernel - 1) // (stride + 1) + 1
        sizes = (40, grid, kernel + 1, stride + 1, 1, 0)
        window = ((size, size) for size in sizes)
        geom = ConvGeometry(2, width, width, width**groups, *window, bool(last))
        tasks = (False, False), (True, False), (False, True)
        for vectors, (adjoint, gradient) in itertools.product(builds, tasks):
            methods = planner.methods(state_problem(geom, adjoint), vectors, gradient, True, True)
            offered |= set(map(name_of, methods))
    assert offered == set(ALGORITHMS)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("operator", OPERATORS)
def test_shape(operator, shape, budget, boundary):
    check(SHAPES[shape](operator), budget, boundary)


def test_long_kernel(budget, boundary):
    case = Case("npx.convolution", lambda n: filtering("convolution", (1, 8, n + 1), 64, (n,)))
    check(case, budget, boundary)


def pooling(data, **attributes):
    return lambda n: call(tuple(size or n for size in data), **attributes)


LONG = None
POOLINGS = {
    "strips-max": Case("npx.pooling", pooling((1, 1, LONG), kernel=3, pad=1)),
    "strips-avg": Case(
        "npx.pooling",
        pooling((LONG, 2, 30, 40), kernel=3, stride=2, pad=1, pool_type="avg"),
        np.float16,
        default_head=True,
    ),
    "strips-past_twice": Case(
        "npx.pooling", pooling((1, 2, LONG, 96), kernel=4, stride=4), period=4 * 15, boundaries=2
    ),
    "lanes-max": Case(
        "npx.pooling",
        pooling((1, LONG, 12, 32), kernel=3, stride=2, layout="NHWC"),
        np.float16,
        period=2 * PERIOD,
    ),
    "lanes-channel_axis": Case("npx.pooling", pooling((1, 1, LONG), kernel=1, layout="NWC")),
    "lanes-batch_axis": Case("npx.pooling", pooling((LONG, 1, 1), kernel=1, pool_type="sum")),
    "runs-avg": Case("npx.pooling", pooling((3, LONG, 16, 16), global_pool=True, pool_type="avg")),
    "scalar-lp": Case(
        "npx.pooling",
        pooling((1, 1, LONG), kernel=16, stride=16, pool_type="lp", p_value=2),
        period=16 * PERIOD,
    ),
    "runs-one_window": Case(
        "npx.pooling", pooling((1, 1, LONG), global_pool=True, pool_type="sum")
    ),
}


@pytest.mark.parametrize("name", [marked_core(name, "strips-avg") for name in POOLINGS])
def test_pooling(name, budget, boundary):
    check(POOLINGS[name], budget, boundary, None if on_gpu() else pooling_by(name.split("-")[0]))


COLUMNS = {
    "matrix": lambda n: ((2, 3, n, 50), (3, 3), 1),
    "spatial_axis": lambda n: ((1, 1, n), (1,), 0),
    "past_twice": lambda n: ((n, 2, 40, 40), (5, 5), 2),
}


@pytest.mark.parametrize("name", [marked_core(name, "matrix") for name in COLUMNS])
@pytest.mark.parametrize("operator", ["im2col", "col2im"])
def test_columns(operator, name, budget, boundary):
    def build(n):
        image, kernel, pad = COLUMNS[name](n)  # padded to keep the size
        if operator == "im2col":
            return call(image, kernel=kernel, pad=pad)
        columns = image[0], image[1] * math.prod(kernel), math.prod(image[2:])
        return call(columns, output_size=image[2:], kernel=kernel, pad=pad)

    boundaries = 2 if name == "past_twice" else 1
    check(Case(f"npx.{operator}", build, period=7, boundaries=boundaries), budget, boundary)


def mxnet_pooling(pool_type):
    build = pooling((LONG, 200, 50, 50), kernel=5, pool_type=pool_type, p_value=2)
    return Case("npx.pooling", build, np.float32, period=3, length=10_000)


MXNET_SIZES = {
    **{f"{kind}_pooling": mxnet_pooling(kind) for kind in ("max", "avg", "sum", "lp")},
    "pooling_3d": Case(
        "npx.pooling",
        pooling((1, 1, LONG, 1024, 1024), kernel=2, stride=2),
        np.float32,
        period=6,
        length=4096,
    ),
    "convolution": Case(
        "npx.convolution",
        lambda n: filtering("convolution", (1, 3, 50, n), 4, (3, 3), bias=False, stride=50),
        np.float32,
        period=50 * PERIOD,
        length=33_333_333,
    ),
    "col2im": Case(
        "npx.col2im",
        lambda n: call((1, n, 4), output_size=(2, 2, 1), kernel=(1, 1, 1)),
        np.float32,
        length=2**30,
    ),
}


@pytest.mark.parametrize("name", MXNET_SIZES)
def test_mxnet_size(name, budget, boundary):
    """The float32 calls of MXNet's own nightly tests, here with their gradients."""
    check(MXNET_SIZES[name], budget, boundary)
