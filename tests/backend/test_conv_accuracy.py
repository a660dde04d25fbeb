"""The rules that every fast path of convolution keeps. docs/kernels.md lists them."""

import numpy as np
import pytest
from conv_cases import calls, geometry, shapes, steered
from kernel_checks import Out, assert_close, check, normal, run, with_specials

from mxops._backend import cpu, reference
from mxops._backend.cpu.convolution.plans import plan_for

pytestmark = pytest.mark.usefixtures("isa")
FLOAT32 = np.dtype(np.float32)

TRANSFORMED = {
    "3x3": geometry(2, 20, 20, (21, 23), 3, pad=1),
    "dilated": geometry(1, 20, 20, (25, 26), 3, dilate=2, pad=2, channels_last=True),
    "strided": geometry(1, 20, 20, (33, 34), 4, stride=2, pad=1),
    "stem": geometry(1, 3, 20, (45, 45), 7, stride=2, pad=3),
    "long": geometry(2, 20, 20, (200,), 11, pad=5),
    "3-D": geometry(1, 20, 20, (4, 14, 14), 3, pad=1),
}
OTHER_PATHS = [
    ("FILTERS", geometry(2, 3, 20, (13, 14), 3, stride=2, pad=1)),
    ("POSITIONS", geometry(2, 4, 4, (13, 14), 4, stride=2, pad=1)),
    ("GROUPS", geometry(2, 20, 20, (13, 14), 3, pad=1, groups=20)),
    ("LINES", geometry(2, 4, 4, (13, 14), 3, pad=1, groups=2)),
    ("LINES", geometry(2, 4, 4, (13, 14), 3, stride=2, pad=1, groups=2)),
]
transformed = pytest.mark.parametrize("geom", TRANSFORMED.values(), ids=TRANSFORMED)


def operands(geom, seed=0):
    rng = np.random.default_rng(seed)
    return [normal(rng, shape, FLOAT32) for shape in shapes(geom)]


def results(backend, geom, *arrays):
    return [run(backend, *call)[0] for call in calls(geom, *arrays)]


def direct_results(geom, *arrays):
    cpu.set_transforms(False)
    try:
        return results(cpu, geom, *arrays)
    finally:
        cpu.set_transforms(True)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("image", "kernel"), [((16, 16), 3), ((12, 12), 5), ((90,), 7)])
def test_transforms_stay_within_1e_5_on_deep_layers(image, kernel, seed):
    geom = geometry(1, 256, 16, image, kernel, pad=kernel // 2)
    x, w, y = operands(geom, seed)
    with steered("WINOGRAD", seed):
        for call in calls(geom, np.maximum(x, 0), w, y):
            check(*call)


@pytest.mark.parametrize(
    ("path", "geom"), [*(("WINOGRAD", geom) for geom in TRANSFORMED.values()), *OTHER_PATHS]
)
def test_nan_and_infinity_reach_only_their_windows(path, geom):
    x, w, y = operands(geom)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        forward, backward, _ = calls(
            geom, with_specials(rng, x, 2e-4), w, with_specials(rng, y, 2e-4)
        )
        corner = x.copy()
        corner.flat[-seed] = [np.nan, np.inf, -np.inf][seed]
        with steered(path, seed):
            for call in (forward, backward, calls(geom, corner, w, y)[2]):
                check(*call)


@transformed
@pytest.mark.parametrize("size", [1e4, 1e9, 3e37])
def test_an_outlier_leaves_its_neighbours_their_digits(geom, size):
    x, w, y = operands(geom)
    x.flat[[0, x.size // 2]] = y.flat[[0, y.size // 3]] = size
    clean = results(reference, geom, *operands(geom))
    with steered("WINOGRAD"):
        found = results(cpu, geom, x, w, y)
    for actual, expected, usual in list(
        zip(found, results(reference, geom, x, w, y), clean, strict=True)
    )[:2]:
        untouched = expected == usual
        assert np.abs(actual[untouched] - usual[untouched]).max() <= 1e-5 * np.abs(usual).max()


def test_an_outlier_leaves_the_other_taps_of_a_weight_gradient_their_digits():
    geom = TRANSFORMED["3x3"]
    x, w, y = operands(geom)
    x[0, 0, 0, 0] = 1e9
    with steered("WINOGRAD"):
        actual = results(cpu, geom, x, w, y)[2]
    expected = results(reference, geom, x, w, y)[2]
    np.testing.assert_allclose(actual[:, :, 2], expected[:, :, 2], atol=1e-3)


@transformed
def test_an_impulse_gives_exact_zeros_outside_its_windows(geom):
    x, w, y = operands(geom)
    x[...] = 0
    x.flat[x.size // 2] = 1.5
    with steered("WINOGRAD"):
        actual = results(cpu, geom, x, w, y)[0]
    np.testing.assert_array_equal(actual == 0, results(reference, geom, x, w, y)[0] == 0)


@transformed
def test_integers_give_exact_counts(geom):
    arrays = [np.round(3 * array) for array in operands(geom)]
    with steered("WINOGRAD"):
        np.testing.assert_equal(results(cpu, geom, *arrays), results(reference, geom, *arrays))


@transformed
def test_weights_of_one_sign_keep_signs_and_zeros(geom):
    x, w, y = (np.maximum(array - 2.5, 0) for array in operands(geom))
    w += 0.1
    with steered("WINOGRAD"):
        found = results(cpu, geom, x, w, y)
    for actual, expected in zip(found, results(reference, geom, x, w, y), strict=True):
        np.testing.assert_array_equal(np.sign(actual), np.sign(expected))


@transformed
def test_an_infinite_weight_gives_infinities(geom):
    geom = geometry(*geom[:3], geom.image, geom.kernel, geom.stride, geom.dilate)
    x, w, y = operands(geom)
    w.flat[1] = np.inf
    with steered("WINOGRAD"):
        check(*calls(geom, x, w, y)[0])


def test_post_relu_images_take_the_transforms_in_nearly_every_tile():
    geom = geometry(2, 64, 64, (28, 28), 3, pad=1)
    x, w, y = operands(geom)
    arrays = (np.maximum(x - 1, 0) ** 2, 0.02 * w, y)
    for fast, direct in zip(
        results(cpu, geom, *arrays), direct_results(geom, *arrays), strict=True
    ):
        assert np.mean(fast == direct) < 0.2


def test_the_switch_turns_every_transform_off():
    geom = geometry(2, 64, 64, (28, 28), 3, pad=1)
    tasks = [(False, False), (True, False), (False, True)]
    assert all(plan_for(geom, FLOAT32, *task, True).transformed for task in tasks)
    cpu.set_transforms(False)
    try:
        assert not any(plan_for(geom, FLOAT32, *task, True).transformed for task in tasks)
    finally:
        cpu.set_transforms(True)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_long_weight_gradient_does_not_stall_at_2_to_the_24(channels_last):
    geom = geometry(1, 1, 2, (2**25 + 77,), 2, channels_last=channels_last)
    x, y = (
        np.broadcast_to(np.float32(v), s)
        for v, s in [(0.1, geom.data_shape), (1, geom.output_shape)]
    )
    out = np.empty(geom.weight_shape, FLOAT32)
    cpu.conv_weight(geom, x, y, out)
    np.testing.assert_allclose(out, 0.1 * geom.grid[0], rtol=1e-5)


@pytest.mark.parametrize(("path", "geom"), [("WINOGRAD", TRANSFORMED["3x3"]), *OTHER_PATHS])
def test_a_broadcast_scalar_acts_as_a_full_array(path, geom, dtype):
    x, w, y = (array.astype(dtype) for array in operands(geom))
    uniform_x, uniform_y = (np.broadcast_to(np.array(0.75, dtype), a.shape) for a in (x, y))
    with steered(path):
        for name, *arguments in [*calls(geom, uniform_x, w, y), *calls(geom, x, w, uniform_y)]:
            outs = [np.empty(a.shape, dtype) if isinstance(a, Out) else a for a in arguments]
            getattr(cpu, name)(*outs)
            actual = next(o for o, a in zip(outs, arguments, strict=True) if isinstance(a, Out))
            assert_close(actual, run(reference, name, *arguments)[0])
