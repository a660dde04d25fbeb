"""`npx.pack_weight`."""

import gc
import pickle
import weakref

import numpy
import pytest

import mxops as mx
from mxops import autograd, np, npx

GROUPED = {"kernel": (3, 2), "num_filter": 6, "num_group": 2, "stride": 2}
CASES = {
    "dense": ("fully_connected", (3, 2, 9), (6, 18), {"num_hidden": 6}),
    "rows": ("fully_connected", (3, 2, 9), (6, 9), {"num_hidden": 6, "flatten": False}),
    "conv": ("convolution", (2, 4, 7, 6), (6, 2, 3, 2), GROUPED | {"pad": 1}),
    "conv-last": ("convolution", (2, 7, 6, 4), (6, 3, 2, 2), GROUPED | {"layout": "NHWC"}),
    "deconv": ("deconvolution", (2, 4, 7, 6), (4, 3, 3, 2), GROUPED),
    "deconv-last": ("deconvolution", (2, 7, 6, 4), (4, 3, 2, 3), GROUPED | {"layout": "NHWC"}),
}
TOLERANCES = {"float32": 0, "int8": 0.03}
each_dtype = pytest.mark.parametrize("kind", TOLERANCES)
each_case = pytest.mark.parametrize("case", CASES)


def operands(case):
    op, data, weight, attributes = CASES[case]
    return op, *(np.random.normal(size=shape) for shape in (data, weight, 6)), attributes


def assert_near(actual, expected, tolerance):
    actual, expected = actual.asnumpy(), expected.asnumpy()
    numpy.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(expected).max())


@each_case
@each_dtype
def test_a_pack_stands_for_its_weight(case, kind, device):
    op, x, w, b, attributes = operands(case)
    function, pack = getattr(npx, op), npx.pack_weight(w, op, dtype=kind, **attributes)
    expected = function(x, w, b, **attributes)
    w[...] = 0
    assert_near(function(x, pack, b), expected, TOLERANCES[kind])
    assert_near(function(x, weight=pack, bias=b, **attributes), expected, TOLERANCES[kind])
    assert (pack.device, pack.dtype) == (device, kind)


@each_case
@each_dtype
def test_gradients(case, kind):
    op, x, w, b, attributes = operands(case)
    found = []
    for packs in False, True:
        for array in x, w, b:
            array.attach_grad()
        with autograd.record():
            weight = npx.pack_weight(w, op, dtype=kind, **attributes) if packs else w
            y = getattr(npx, op)(x, weight, b, **attributes)
        y.backward()
        found.append([y, x.grad, b.grad, w.grad * (kind == "float32" or packs)])
    for expected, actual in zip(*found, strict=True):
        assert_near(actual, expected, TOLERANCES[kind])
    assert_near(getattr(npx, op)(x, weight, b), y, 0)


@each_dtype
def test_saves_and_pickles(kind, tmp_path):
    op, x, w, b, attributes = operands("conv")
    pack = npx.pack_weight(w, op, dtype=kind, **attributes)
    npx.save(tmp_path / "one", pack)
    npx.save(tmp_path / "named", {"w": pack})
    npx.savez(tmp_path / "zip", w=pack)
    copies = [npx.load(tmp_path / name)["w"] for name in ("named", "zip")]
    for copy in *copies, npx.load(tmp_path / "one"), pickle.loads(pickle.dumps(pack)):
        assert_near(npx.convolution(x, copy, b), npx.convolution(x, pack, b), 0)
    nd_result = mx.nd.Convolution(x.as_nd_ndarray(), mx.nd.load(tmp_path / "named")["w"])
    assert_near(nd_result, npx.convolution(x, pack), 0)


def test_a_damaged_pack_is_refused():
    saved = np.array(npx.pack_weight(np.ones((2, 3)), "fully_connected")._data, dtype="uint8")
    with pytest.raises(mx.MXNetError, match="must have 1048 bytes"):
        npx.fully_connected(np.ones((1, 3)), saved[:-1])
    saved[20:40] = 0
    with pytest.raises(mx.MXNetError, match="header is damaged"):
        npx.fully_connected(np.ones((1, 3)), saved)


@each_dtype
def test_memory_goes_with_the_last_reference(kind):
    pack = npx.pack_weight(np.ones((2, 3)), "fully_connected", dtype=kind)
    npx.fully_connected(np.ones((1, 3)), pack)
    watched = [weakref.ref(x) for x in (pack, pack._data, pack._values)]
    gc.disable()
    del pack
    alive = [reference() is not None for reference in watched]
    gc.enable()
    assert not any(alive)


@each_dtype
def test_a_hybridized_block_may_hold_one(kind):
    class Layer(mx.gluon.HybridBlock):
        def forward(self, x):
            return npx.relu(npx.fully_connected(x, pack))

    pack, layer = npx.pack_weight(np.ones((2, 3)), "fully_connected", dtype=kind), Layer()
    layer.hybridize()
    for value in 1, 2:
        assert_near(layer(np.ones((1, 3)) * value), np.full((1, 2), 3.0 * value), 1e-6)


def test_misuse_is_explained():
    x, w = np.ones((1, 3)), np.ones((2, 3))
    pack = npx.pack_weight(w, "fully_connected", dtype="int8")
    attempts = {
        "opaque": [lambda: pack + 1, lambda: 2 * pack, lambda: pack[0], lambda: numpy.array(pack)],
        "PackedWeight": [lambda: x + pack, lambda: np.exp(pack), lambda: npx.relu(pack)],
        "packed for fully_connected": [lambda: npx.convolution(x, pack)],
        "num_hidden is 5": [lambda: npx.fully_connected(x, pack, num_hidden=5)],
        "must have shape": [lambda: npx.fully_connected(np.ones((1, 4)), pack)],
        "must be float32": [lambda: npx.fully_connected(x.astype("float64"), pack)],
        "op must be": [lambda: npx.pack_weight(w, "pooling")],
        "dtype must be": [lambda: npx.pack_weight(w, "fully_connected", dtype="int32")],
        "no attribute 'pad'": [lambda: npx.pack_weight(w, "fully_connected", pad=1)],
        "has shape": [lambda: npx.pack_weight(w, "convolution")],
        "finite": [lambda: npx.pack_weight(w * numpy.inf, "fully_connected", dtype="int8")],
    }
    for message, calls in attempts.items():
        for call in calls:
            with pytest.raises(mx.MXNetError, match=message):
                call()


def test_int8_shows_data_that_is_not_finite():
    pack = npx.pack_weight(np.ones((2, 3)), "fully_connected", dtype="int8")
    assert np.isnan(npx.fully_connected(np.array([[1, numpy.nan, 0]]), pack)).all()
    assert npx.fully_connected(np.ones((0, 3)), pack).shape == (0, 2)
