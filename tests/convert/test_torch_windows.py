"""Seeded sweeps of the arguments of pooling, convolution and interpolation."""

import functools
import random

import pytest
from torch_tools import F, Lambda, assert_cases, nn, noise, torch

import mxops as mx

RANKS = pytest.mark.parametrize("rank", [1, 2, 3])


def sweep(draw, rank, count):
    """Check `count` of the drawn cases that PyTorch itself takes."""
    rng, cases = random.Random(rank), []
    torch.manual_seed(rank)
    while len(cases) < count:
        x = noise(*rng.choice([(2, 4), (2, 4), (4,)]), *(rng.randint(1, 9) for _ in range(rank)))
        try:
            function = draw(rng, functools.partial(spelled, rng, rank), x)
            y = function(x)
        except (RuntimeError, ValueError):
            continue
        if y.numel() and y.isfinite().all():
            cases.append((f"{function} on {x.shape}", function, x))
    assert_cases(cases)


def spelled(rng, rank, low, high):
    values = [rng.randint(low, high) for _ in range(rank)]
    return rng.choice([values, values, values[0], values[:1]])


@RANKS
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling(rank, kind):
    def draw(rng, ints, x):
        options = {"kernel_size": ints(1, 4), "stride": rng.choice([ints(1, 4), ints(1, 3), []])}
        options |= {"padding": rng.choice([0, ints(0, 2)]), "ceil_mode": rng.random() < 0.6}
        if kind == "max":
            options["dilation"] = rng.choice([1, 1, ints(1, 3)])
        else:
            options["count_include_pad"] = rng.random() < 0.5
        if kind == "avg" and rank > 1:
            options["divisor_override"] = rng.choice([None, None, 5])
        return functools.partial(getattr(F, f"{kind}_pool{rank}d"), **options)

    sweep(draw, rank, 80)


@RANKS
def test_adaptive_pooling(rank):
    def draw(rng, ints, x):
        layer = getattr(nn, f"Adaptive{rng.choice(['Max', 'Avg'])}Pool{rank}d")
        sizes = [rng.choice([1, 2, 3, 5, None if rank > 1 else 4]) for _ in range(rank)]
        return layer(rng.choice([1, 3, sizes, sizes]))

    sweep(draw, rank, 25)


@RANKS
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_convolution(rank):
    def draw(rng, ints, x):
        kernel = [rng.randint(1, 4) for _ in range(rank)]
        options = {"dilation": ints(1, 2), "groups": rng.choice([1, 2]), "bias": rng.random() < 0.5}
        if rng.random() < 0.4:
            layer = getattr(nn, f"ConvTranspose{rank}d")
            return layer(4, 6, kernel, ints(1, 3), ints(0, 2), ints(0, 1), **options)
        mode = rng.choice(["zeros", "reflect", "replicate", "circular"])
        steps = rng.choice([(1, "same"), (2, "valid"), (ints(1, 3), rng.randint(0, 2))])
        return getattr(nn, f"Conv{rank}d")(4, 6, kernel, *steps, padding_mode=mode, **options)

    sweep(draw, rank, 30)


@RANKS
def test_interpolation(rank):
    def draw(rng, ints, x):
        smooth = [["linear"], ["bilinear", "bilinear", "bicubic"], ["trilinear"]][rank - 1]
        options = {"mode": rng.choice(["nearest", "nearest-exact", "area", *smooth, *smooth])}
        if options["mode"] in smooth:
            options["align_corners"] = rng.random() < 0.5
        if rng.random() < 0.5:
            return functools.partial(F.interpolate, size=ints(1, 12), **options)
        scale = rng.choice([1, 2, 3, 0.5, 1.5, 2.3, 1.1])
        if "linear" not in options["mode"] and any(n * (scale % 1) < 1 for n in x.shape[2:]):
            scale = 2  # or else PyTorch's gradient is not always that of its result
        return functools.partial(F.interpolate, scale_factor=scale, **options)

    sweep(draw, rank, 60)


def test_indices_are_refused_only_if_they_are_read():
    pool = nn.MaxPool2d(2, return_indices=True)
    assert_cases([("values", lambda x: pool(x)[0], noise(1, 2, 4, 4))])
    with pytest.raises(mx.convert.ConversionError, match="max_pool2d_with_indices: the indices"):
        mx.convert.from_torch(Lambda(pool), noise(1, 2, 4, 4), dynamic=False)
