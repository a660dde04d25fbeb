"""`contrib.quantization`."""

from collections import Counter

import numpy as np
import pytest

import mxops as mx
from mxops._graph.nodes import ordered
from mxops.contrib import quantization
from mxops.gluon import nn

each_mode = pytest.mark.parametrize("mode", ["none", "naive", "entropy"])


def conv(x, name, filters=16, kernel=3, groups=1):
    window = {"kernel": (kernel, kernel), "pad": (kernel // 2,) * 2}
    x = mx.sym.Convolution(x, **window, num_filter=filters, num_group=groups, name=name)
    return mx.sym.BatchNorm(x, fix_gamma=kernel == 1, name=f"{name}_norm")


def network():
    x = mx.sym.relu(conv(mx.sym.var("data"), "stem"))
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2))
    x = mx.sym.relu(conv(mx.sym.clip(conv(x, "deep", groups=16), 0, 6), "point", kernel=1) + x)
    x = mx.sym.concat(conv(x, "left"), conv(x, "right", kernel=1))
    x = mx.sym.relu(mx.sym.BatchNorm(mx.sym.tanh(conv(x, "side")), name="late"))
    x = mx.sym.Pooling(x, kernel=(2, 2), pool_type="avg")
    x = mx.sym.relu(mx.sym.FullyConnected(x, num_hidden=40, name="hidden"))
    return mx.sym.FullyConnected(x, num_hidden=10, name="scores")


def parameters(sym, rng):
    arguments, _, states = sym.infer_shape(data=(1, 3, 12, 12))

    def draw(shape):
        if len(shape) == 1:
            return mx.nd.array(rng.uniform(0.3, 1, shape))
        return mx.nd.array(rng.standard_normal(shape) / np.prod(shape[1:]) ** 0.5)

    named = zip(sym.list_arguments(), arguments, strict=True)
    return (
        {name: draw(shape) for name, shape in named if name not in ("data", "softmax_label")},
        dict(zip(sym.list_auxiliary_states(), map(draw, states), strict=True)),
    )


def bound(sym, arguments, states, data):
    labels = [name for name in sym.list_arguments() if name.endswith("label")]
    module = mx.mod.Module(sym, label_names=labels)
    module.bind(data.provide_data, data.provide_label if labels else None, for_training=False)
    module.set_params(arguments, states)
    return module


def error(actual, expected):
    return np.linalg.norm((actual - expected).asnumpy()) / np.linalg.norm(expected.asnumpy())


def operators(sym):
    return Counter(node.op.removeprefix("_contrib_") for node in ordered(sym._heads) if node.op)


@pytest.fixture
def data(rng):
    return mx.io.NDArrayIter(rng.standard_normal((64, 3, 12, 12)).astype("f4"), np.zeros(64), 16)


@each_mode
def test_a_model_runs_and_is_saved(mode, data, rng, tmp_path):
    sym = mx.sym.SoftmaxOutput(network(), name="softmax")
    model = sym, *parameters(sym, rng)
    small = quantization.quantize_model(*model, calib_mode=mode, calib_data=data)
    assert small[0].list_outputs() == sym.list_outputs()
    found = bound(*small, data).predict(data)
    assert 0 < error(found, bound(*model, data).predict(data)) < 0.04
    mx.model.save_checkpoint(str(tmp_path / "m"), 0, *small)
    loaded = mx.model.load_checkpoint(str(tmp_path / "m"), 0)
    assert error(bound(*loaded, data).predict(data), found) == 0


def test_values_stay_in_8_bits(data, rng):
    sym = network()
    small, *_ = quantization.quantize_model(sym, *parameters(sym, rng), calib_data=data)
    floats = {"transpose": 2, "tanh": 1, "BatchNorm": 1, "relu": 1, "Pooling": 1}
    codes = {"int8_conv": 6, "int8_dense": 2, "int8_max_pool": 1, "Concat": 1, "int8_encode": 2}
    assert operators(small) == floats | codes


def test_layers_can_be_left_out(data, rng):
    sym = network()
    model = sym, *parameters(sym, rng)
    left_out = {"excluded_sym_names": ["stem", "left"], "excluded_op_names": ["FullyConnected"]}
    small = quantization.quantize_model(*model, calib_data=data, num_calib_examples=20, **left_out)
    counts = operators(small[0])
    assert (counts["Convolution"], counts["FullyConnected"], counts["int8_conv"]) == (2, 2, 4)
    assert error(bound(*small, data).predict(data), bound(*model, data).predict(data)) < 0.04


@pytest.mark.parametrize("groups", [1, 2, 16])
def test_quiet_channels_keep_their_precision(groups, rng):
    x = mx.sym.Pooling(mx.sym.relu(conv(mx.sym.var("data"), "first")), kernel=(2, 2))
    sym = conv(x, "second", groups=groups)
    arguments, states = parameters(sym, rng)
    loudness = mx.nd.array(np.geomspace(1, 64, 16))
    for name in "first_norm_gamma", "first_norm_beta":
        arguments[name] *= loudness
    arguments["second_weight"] /= loudness.reshape(groups, -1, 1, 1).repeat(16 // groups, 0)
    data = mx.io.NDArrayIter(rng.standard_normal((64, 3, 24, 24)).astype("f4"), batch_size=16)
    small = quantization.quantize_model(sym, arguments, states, calib_mode="naive", calib_data=data)
    expected = bound(sym, arguments, states, data).predict(data)
    assert error(bound(*small, data).predict(data), expected) < 0.02


def test_calibrating_by_hand(data, rng):
    sym = network()
    model = sym, *parameters(sym, rng)
    *uncalibrated, collector = quantization.quantize_graph(*model, calib_mode="naive")
    module = bound(*model, data)
    module._exec_group.execs[0].set_monitor_callback(collector.collect, monitor_all=True)
    expected = module.predict(data)
    small = quantization.calib_graph(uncalibrated[0], *model[1:], collector, "naive")
    assert error(bound(*small, data).predict(data), expected) < 0.04


@each_mode
@pytest.mark.parametrize("numpy_mode", [False, True])
def test_a_block_runs_and_is_exported(mode, numpy_mode, rng, tmp_path):
    mx.npx.set_np(numpy_mode, numpy_mode)
    net = nn.HybridSequential()
    block = mx.gluon.model_zoo.vision.BasicBlockV1(16, 1)
    net.add(nn.Conv2D(16, 3, activation="relu"), block, block, nn.GlobalAvgPool2D(), nn.Dense(5))
    net.initialize(mx.init.Xavier())
    x = (mx.np if numpy_mode else mx.nd).array(rng.standard_normal((16, 3, 10, 10)), dtype="f4")
    loader = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(x, np.arange(16)), 8)
    small = quantization.quantize_net(net, calib_data=loader, calib_mode=mode)
    small.hybridize(static_alloc=True)
    assert type(small(x)) is type(x)
    assert 0 < error(small(x), net(x)) < 0.03
    assert error(small(x[:3, :, :8]), net(x[:3, :, :8])) < 0.03
    graph, params = small.export(tmp_path / "m")
    assert error(mx.gluon.SymbolBlock.imports(graph, "data", params)(x), small(x)) == 0


def test_a_collector_of_ones_own():
    class Collector(quantization.CalibrationCollector):
        def collect(self, name, op_name, arr):
            self.min_max_dict[name] = 0, arr.max().asscalar()

    net, x = nn.Dense(2, use_bias=False, weight_initializer="ones"), mx.nd.array([[-255, 255]])
    net.initialize()
    options = {"calib_data": x, "calib_mode": "custom", "LayerOutputCollector": Collector()}
    assert error(quantization.quantize_net(net, **options)(x), mx.nd.full((1, 2), 255)) < 1e-6


def test_two_inputs_and_shapes_alone():
    class Pair(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.left, self.right = nn.Conv1D(4, 3), nn.Conv1D(4, 3)

        def hybrid_forward(self, F, x, y):
            return F.broadcast_add(self.left(x), self.right(y))

    net = Pair()
    net.initialize(mx.init.Xavier())
    inputs = mx.nd.random.normal(shape=(2, 3, 9)), mx.nd.random.normal(shape=(2, 5, 3))
    for options in (
        {"data_shapes": [("x", (2, 3, 9)), ("y", (2, 5, 3))]},
        {"calib_data": iter([inputs]), "calib_mode": "naive"},
    ):
        assert error(quantization.quantize_net(net, **options)(*inputs), net(*inputs)) < 0.03


def test_misuse_is_explained(data, rng):
    sym = network()
    model = sym, *parameters(sym, rng)
    refused = {
        "needs calib_data": {},
        "calib_mode must be": {"calib_mode": "best"},
        "quantized_dtype must be": {"quantized_dtype": "int4"},
        "list of names": {"excluded_sym_names": "stem"},
        "no finite range for data": {"calib_data": [mx.nd.full((1, 3, 12, 12), np.nan)]},
    }
    for message, options in refused.items():
        with pytest.raises(mx.MXNetError, match=message):
            quantization.quantize_model(*model, **options)
