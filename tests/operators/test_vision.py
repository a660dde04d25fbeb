"""What the vision rows cannot express: bytes, borders, wild regions and random draws."""

import itertools
import os
import pickle
import subprocess

import driver
import numpy as np
import pytest
from table import ROWS
from table_image import factor, photo
from test_mxnet import NATIVE_KERNELS, PEERS

import mxops as mx

nd = mx.nd


def both_answers(cases, folder):
    """Pair our values and gradients with MXNet 1's, for (name, inputs, attributes, variables)."""
    python = PEERS / "mx1" / "bin" / "python"
    if not python.exists():
        pytest.skip(f"MXNet is not installed in {PEERS / 'mx1'}")
    requests = [(name, list(map(driver.pack, x)), *rest, False, False) for name, x, *rest in cases]
    (folder / "requests").write_bytes(pickle.dumps(requests))
    command = [python, driver.__file__, folder / "requests", folder / "replies"]
    subprocess.run(command, env=os.environ | NATIVE_KERNELS, check=True, timeout=300)
    for case, reply in zip(cases, pickle.loads((folder / "replies").read_bytes()), strict=True):
        assert not isinstance(reply, str), (case[0], case[2], reply)
        ours = itertools.chain(*driver.evaluate(mx, *case, False, False))
        for found, packed in zip(ours, itertools.chain(*reply), strict=True):
            expected = driver.unpack(packed)
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), case[::2]
            yield found.astype(float), expected.astype(float), str(case[::2])


def test_pictures_agree_with_mxnet(rng, tmp_path):
    sizes = (7, 5), (40, 31), (13, 40), (52, 36), (26, 18), (1, 1), (13, 9), 9
    calls = [
        *(("resize", {"size": size, "interp": i}) for size in sizes for i in range(5)),
        ("resize", {"size": 11, "keep_ratio": True}),
        *((f"random_{name}", factor(1.3)) for name in ("brightness", "contrast", "hue")),
        ("adjust_lighting", {"alpha": (0.5, -1, 2)}),
        ("flip_left_right", {}),
        ("flip_top_bottom", {}),
    ]
    picture = photo(rng, (18, 26, 3))  # even, or MXNet would leave the middle of a flip unwritten
    cases = [
        (f"nd.image.{name}", [picture.astype(dtype)], attributes, [])
        for (name, attributes), dtype in itertools.product(calls, (np.uint8, np.float32))
    ]
    for (*pair, context), case in zip(both_answers(cases, tmp_path), cases, strict=True):
        tolerance = 1 if case[1][0].dtype == np.uint8 else 2e-3
        np.testing.assert_allclose(*pair, rtol=0, atol=tolerance, err_msg=context)


def test_float32_and_borders_agree_with_mxnet(rng, tmp_path):
    """Whole coordinates put samples on borders and kinks, as offsets that start at zero do."""
    without_gradient = "RROIAlign", "ModulatedDeformableConvolution"
    names = *without_gradient, "GridGenerator", "Sampler", "DeformableConvolution", "ROIPooling"
    cases = []
    for row in filter(lambda row: row.name.endswith((*names, "ROIAlign")), ROWS):
        for call in row.calls():
            variables = [] if row.name.endswith(without_gradient) else call.variables
            data, *others = call.map(lambda x: x.astype(np.float32)).inputs
            whole = others if call.attributes.get("aligned") else map(np.round, others)
            cases += [(row.name, [data, *x], call.attributes, variables) for x in (others, whole)]
    for *pair, context in both_answers(cases, tmp_path):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4, err_msg=context)


POOLINGS = {
    "ROIPooling": lambda x, rois: nd.ROIPooling(x, rois, 2, 1),
    "ROIAlign": lambda x, rois: nd.contrib.ROIAlign(x, rois, 2, 1),
    "RROIAlign": lambda x, rois: nd.contrib.RROIAlign(x, rois[:, [0, 1, 2, 3, 4, 1]], 2, 1),
    "PSROIPooling": lambda x, rois: nd.contrib.PSROIPooling(x, rois, 1, 1, 2),
    "DeformablePSROIPooling": lambda x, rois: nd.contrib.DeformablePSROIPooling(
        x, rois, None, 1, 1, 2, 2, no_trans=True
    ),
}


def pooled(name, batch, rois):
    data = nd.ones((batch, 4, 5, 5))
    data.attach_grad()
    with mx.autograd.record():
        result = POOLINGS[name](data, nd.array(np.reshape(rois, (-1, 5))))
    result.backward()
    return result.asnumpy(), data.grad.asnumpy()


@pytest.mark.parametrize("name", POOLINGS)
def test_regions_in_no_image_give_zeros(name, device):
    strays = [[-1, 0, 0, 3, 3], [2, 0, 0, 3, 3], [np.nan] * 5]
    for batch, rois in (2, strays), (0, strays), (2, []):
        result, gradient = pooled(name, batch, rois)
        assert len(result) == len(rois)
        assert not result.any() and not gradient.any()


@pytest.mark.parametrize("name", POOLINGS)
def test_wild_regions_stay_within_the_image(name):
    ends = itertools.product([-np.inf, -1e30, 1, 1e9, np.inf, np.nan], repeat=2)
    result, _ = pooled(name, 1, [[0, start, start, end, end] for start, end in ends])
    assert (np.abs(result) <= 1.001).all()


def test_a_region_far_larger_than_the_image():
    result, _ = pooled("ROIAlign", 1, [[0, -99.5, -99.5, 300.5, 300.5]])
    np.testing.assert_allclose(result[0, 0], [[7 * 7 / 200**2, 0], [0, 0]], rtol=1e-5)


def test_wild_coordinates_read_zeros(device):
    grid = nd.array([np.nan, np.inf, -np.inf, 1e30] * 2).reshape(1, 2, 2, 2)
    assert not nd.BilinearSampler(nd.full((1, 1, 3, 3), np.inf), grid).asnumpy().any()


def test_random_flips_follow_their_probability():
    picture = nd.arange(4).reshape(2, 2, 1)
    for flip in nd.image.random_flip_left_right, nd.image.random_flip_top_bottom:
        for options, low, high in ({}, 70, 130), ({"p": 0}, 0, 0), ({"p": 1}, 200, 200):
            flips = sum(flip(picture, **options).asnumpy()[0, 0, 0] > 0 for _ in range(200))
            assert low <= flips <= high


def test_random_crops_cover_the_picture():
    picture = mx.np.arange(16).reshape(4, 4, 1)
    square = {"width": 2, "height": 2, "area": (0.25, 0.25), "ratio": (1, 1)}
    crops = [mx.npx.image.random_resized_crop(picture, **square).asnumpy() for _ in range(150)]
    assert {crop[0, 0, 0] for crop in crops} == {0, 1, 2, 4, 5, 6, 8, 9, 10}
    assert mx.npx.image.random_crop(picture, width=9, height=3).shape == (3, 9, 1)
