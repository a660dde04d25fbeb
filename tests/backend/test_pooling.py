from itertools import chain

import numpy as np
import pytest
from kernel_checks import Out, assert_close, check, current_backend, normal, run, with_specials
from pool_cases import geometry, random_geometry, with_ties

from mxops._backend import cpu, reference
from mxops._backend.cpu.pooling import lanes, runs, scalar, strips
from mxops._backend.cpu.pooling.problem import Problem

pytestmark = pytest.mark.usefixtures("build")
FLOAT32 = np.dtype(np.float32)


def check_both_ways(rng, geom, x):
    check("pool", geom, x, Out(geom.output_shape, x.dtype))
    saved = x if geom.pool_type in ("max", "lp") else None
    dy = normal(rng, geom.output_shape, x.dtype)
    check("pool_grad", geom, saved, dy, Out(geom.data_shape, x.dtype))


@pytest.mark.parametrize("pool_type", ["max", "avg", "sum", "lp"])
def test_random_geometry(pool_type, dtype):
    rng = np.random.default_rng([dtype.num, ord(pool_type[0])])
    for _ in range(40 if dtype == FLOAT32 else 12):
        geom = random_geometry(rng, pool_type)
        values = with_ties if pool_type == "max" else normal
        check_both_ways(rng, geom, values(rng, geom.data_shape, dtype))


@pytest.mark.parametrize("pool_type", ["max", "avg"])
@pytest.mark.parametrize("build", cpu.available_isas(), indirect=True)
@pytest.mark.parametrize("tiny_tiles", [False, True])
def test_every_plan_and_not_just_the_cheapest(pool_type, tiny_tiles, dtype, monkeypatch):
    if tiny_tiles:
        monkeypatch.setattr(lanes, "MOST_SCRATCH_VECTORS", 40)
        monkeypatch.setattr(strips, "JOB_PIXELS", 30)
        monkeypatch.setattr(runs, "JOB_PIXELS", 30)
        monkeypatch.setattr(scalar, "_JOB_ELEMENTS", 7)
        monkeypatch.setattr(scalar, "_SMALLEST_PIECE", 7)
        monkeypatch.setattr(scalar, "_ROUND_SUMMARIES", 500)
    rng = np.random.default_rng([dtype.num, tiny_tiles])
    for _ in range(15):
        geom = random_geometry(rng, pool_type)
        problem = Problem.of(geom, dtype)
        x = with_specials(rng, with_ties(rng, geom.data_shape, dtype), share=0)
        dy = normal(rng, geom.output_shape, dtype)
        y, dx = Out(dy.shape, dtype), Out(x.shape, dtype)

        (expected,) = run(reference, "pool", geom, x, y)
        offers = lanes.plans(problem, False), strips.forward_plans(problem), runs.plans(problem)
        for plan in chain(*offers, [scalar.plan(problem, False)]):
            assert_close(*run(plan, "pool", x, y), expected, (geom, plan))
        (expected,) = run(reference, "pool_grad", geom, x, dy, dx)
        offers = lanes.plans(problem, True), strips.gradient_plans(problem)
        for plan in chain(*offers, [scalar.plan(problem, True)]):
            assert_close(*run(plan, "grad", x, dy, dx), expected, (geom, plan))


@pytest.mark.parametrize("pool_type", ["max", "avg", "lp"])
def test_nan_and_infinity_reach_only_their_windows(pool_type):
    rng = np.random.default_rng(1)
    for _ in range(20):
        geom = random_geometry(rng, pool_type)
        x = with_specials(rng, normal(rng, geom.data_shape, FLOAT32), share=0.03)
        check_both_ways(rng, geom, x)
        dy = with_specials(rng, normal(rng, geom.output_shape, FLOAT32))
        check("pool_grad", geom, x, dy, Out(geom.data_shape, FLOAT32))


def test_window_of_minus_infinity_gives_it_and_passes_its_gradient(dtype):
    geom = geometry("max", (1, 2, 5, 40), 3, 2, 1)
    check_both_ways(np.random.default_rng(2), geom, np.full(geom.data_shape, -np.inf, dtype))


def test_select_reads_the_first_maximum(dtype):
    rng = np.random.default_rng(3)
    for _ in range(10):
        geom = random_geometry(rng, "max")
        x = with_specials(rng, with_ties(rng, geom.data_shape, dtype))
        values = normal(rng, geom.data_shape, dtype)
        check("pool_select", geom, x, values, Out(geom.output_shape, dtype))


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("pool_type", ["max", "avg"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "pad"),
    [
        ((1, 3, 70, 300), 3, 2, 1),
        ((1, 2, 30_000), 5, 3, 2),
        ((1, 2, 9, 40, 40), 3, 1, 1),
        ((2, 300, 7, 7), 3, 1, 1),
        ((1, 2, 3, 9000), (2, 90), (1, 70), 0),
        ((1, 17, 20, 20), 13, 1, 6),
    ],
)
def test_many_tiles(shape, kernel, stride, pad, pool_type, channels_last):
    rng = np.random.default_rng(4)
    geom = geometry(pool_type, shape, kernel, stride, pad, channels_last=channels_last)
    check_both_ways(rng, geom, with_ties(rng, geom.data_shape, FLOAT32))


def test_lp_in_many_rounds():
    rng = np.random.default_rng(5)
    geom = geometry("lp", (1, 2, 3, 50_000), 2, p_value=2, channels_last=True)
    check_both_ways(rng, geom, normal(rng, geom.data_shape, FLOAT32))


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("pool_type", ["max", "sum"])
def test_overlapping_windows_larger_than_any_tile(pool_type, channels_last):
    # The reference walks taps, which would take minutes.
    rng = np.random.default_rng(6)
    geom = geometry(pool_type, (1, 2, 500, 400), (400, 399), (100, 1), channels_last=channels_last)
    x = rng.integers(0, 5000, (1, 2, 500, 400)).astype(np.float64)
    dy = normal(rng, (1, 2, 2, 2), np.float64)
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for _, channel, row, column in np.ndindex(dy.shape):
        at, window = (0, channel, row, column), np.s_[0, channel, row * 100 :, column:]
        values, gradient = x[window][:400, :399], dx[window][:400, :399]
        y[at] = values.max() if pool_type == "max" else values.sum()
        winner = np.unravel_index(values.argmax(), values.shape)
        gradient[winner if pool_type == "max" else ...] += dy[at]
    if channels_last:
        x, dy, y, dx = (np.moveaxis(array, 1, -1) for array in (x, dy, y, dx))
    np.testing.assert_array_equal(
        run(current_backend(), "pool", geom, x, Out(y.shape, y.dtype))[0], y
    )
    (actual,) = run(current_backend(), "pool_grad", geom, x, dy, Out(x.shape, x.dtype))
    np.testing.assert_allclose(actual, dx, atol=1e-14)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("image", [(5_000_000,), (1500, 1400), (41,), (7, 7)])
def test_global_average_of_a_constant_is_that_constant(image, channels_last):
    geom = geometry("avg", (1, 2, *image), image, channels_last=channels_last)
    for constant, tolerance in (0.1, 1e-6), (1, 0):
        x = np.full(geom.data_shape, constant, np.float32)
        (out,) = run(current_backend(), "pool", geom, x, Out(geom.output_shape, FLOAT32))
        np.testing.assert_allclose(out, constant, rtol=tolerance)
