import logging

import numpy as np
import pytest

import mxops as mx


def filled(init, shape, name="a_weight", api=mx.nd, **attrs):
    array = api.ones(shape) * 9
    init(mx.init.InitDesc(name, attrs), array)
    return array.asnumpy()


def fixed_values(mx):
    init, results = mx.init, []
    cases = [(init.Constant(5), f"a_{end}", (2,)) for end in ("weight", "bias", "gamma", "beta")]
    cases += [
        (init.Constant(mx.nd.array([1, 2])), "weight", (3, 2)),
        (init.One(), "upsampling_weight", (2, 1, 4, 4)),
        (init.One(), "stn_loc_weight", (6,)),
        (init.One(), "stn_loc_bias", (6,)),
        (init.LSTMBias(2), "weight", (8,)),
        *[(init.Bilinear(), "weight", (2, 1, size + 1, size)) for size in range(1, 8)],
    ]
    for initializer, name, shape in cases:
        for label in name, init.InitDesc(name):
            array = mx.nd.full(shape, 9)
            initializer(label, array)
            results.append(array.asnumpy().ravel())
    names = "zeros ones uniform normal orthogonal xavier msraprelu bilinear lstmbias"
    return np.concatenate(results), [init.create(name).dumps() for name in names.split()]


def test_values_and_json_follow_mxnet(mxnet):
    (ours, our_json), (theirs, their_json) = fixed_values(mx), mxnet(fixed_values)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert our_json == their_json


@pytest.mark.parametrize(
    ("init", "variance"),
    [
        (mx.init.Uniform(3), 3),
        (mx.init.Normal(2), 4),
        (mx.init.Xavier(), 1 / 450),
        (mx.init.Xavier("gaussian", "in", 2), 2 / 180),
        (mx.init.MSRAPrelu("out", 1), 1 / 720),
    ],
)
def test_random_weights_have_their_variance(init, variance, api, device):
    values = filled(mx.init.create(init.dumps()), (80, 20, 3, 3), api=api)
    assert np.square(values).mean() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3)])
def test_orthogonal(shape, api):
    matrix = filled(mx.init.Orthogonal(2), shape, api=api).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-5)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_arrays_without_axes_or_elements(shape):
    assert (abs(filled(mx.init.Uniform(), shape, api=mx.np)) < 1).all()


def test_a_variable_overrides_the_network(caplog):
    caplog.set_level(logging.INFO)
    init = mx.init.One().set_verbosity(True)
    assert filled(init, 1, "odd", __init__=mx.init.Constant(2).dumps()) == 2
    assert caplog.messages == ['Initialized odd as ["constant", {"value": 2}]: 2.0']
    with pytest.raises(ValueError, match="odd"):
        filled(init, 1, "odd")


def test_load_and_mixed(tmp_path):
    mx.nd.save(tmp_path / "saved", {"arg:a_weight": mx.nd.array([3])})
    init = mx.init.Load(tmp_path / "saved", mx.init.Mixed(["b"], [mx.init.One()]))
    assert [filled(init, 1, name) for name in ("a_weight", "b_weight")] == [3, 1]
    for shape, name in (2, "a_weight"), (1, "c_weight"):
        with pytest.raises(ValueError, match=name):
            filled(init, shape, name)


def test_rnn_fused_follows_the_layout_of_the_operator(api):
    parts = [mx.init.Constant(value) for value in range(1, 6)]
    init = mx.init.create(mx.init.RNNFused("lstm", 2, 2, False, 1, *parts).dumps())
    expected = np.repeat([1, 2, 5, 1, 2, 5, 3, 4, 3, 4], [24, 8, 2, 8, 8, 2, 8, 8, 8, 8])
    np.testing.assert_array_equal(filled(init, 84, api=api), expected)
    bare = mx.init.RNNFused("gru", 1, 1).dumps()
    assert filled(mx.init.One(), 18, api=api, __init__=bare).tolist() == [1] * 12 + [0] * 6
