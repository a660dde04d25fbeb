"""Blocks as graphs: hybridizing, `np` arrays, exporting and importing."""

import copy
import json

import numpy as np
import pytest

import mxops as mx
from mxops import gluon
from mxops.gluon import nn


def export_classic(mx, path):
    nn = mx.gluon.nn

    class Residual(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.body = nn.HybridSequential()
            self.body.add(nn.Conv2D(2, 3, padding=1), nn.BatchNorm(), nn.PReLU(), nn.Dropout(0.5))
            self.head = nn.Dense(3)

        def hybrid_forward(self, F, x):
            y = F.relu(self.body(x) + x) * 2
            return self.head(F.concat(y, 1 - y, dim=1).reshape((0, -1))), y.mean(axis=1)

    net = Residual()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    outputs = net(mx.nd.arange(64).reshape((2, 2, 4, 4)).sin())
    net.export(path)
    return [output.asnumpy() for output in outputs]


def export_modern(mx, path):
    nn = mx.gluon.nn
    mx.npx.set_np()

    class Modern(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2D(2, 3, padding=1), nn.BatchNorm()
            self.pool, self.head = nn.MaxPool2D(), nn.Dense(4)
            self.weight = mx.gluon.Parameter("weight", shape=(-1, 4), allow_deferred_init=True)

        def infer_shape(self, x):
            self.weight.shape = x.shape[-1], 4

        def forward(self, x):
            y = self.head(self.pool(mx.npx.relu(self.norm(self.conv(x)) + x)))
            y = mx.np.dot(y, self.weight.data()) / 2
            z = mx.np.concatenate([1 - y, -abs(y[:, 1:3])], axis=1)
            left, right = mx.np.split(z, 2, axis=1)
            return mx.npx.softmax(left / (right**2 + 1)).T.reshape(-1), y[1].sum() * y.mean(0)

    net = Modern()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    outputs = net(mx.np.sin(mx.np.arange(64).reshape(2, 2, 4, 4)))
    net.export(path)
    mx.npx.reset_np()
    return [output.asnumpy() for output in outputs]


def run_imported(mx, path, numpy):
    x = mx.nd.arange(64).reshape((2, 2, 4, 4)).sin()
    mx.npx.set_np(numpy, numpy)
    net = mx.gluon.SymbolBlock.imports(f"{path}-symbol.json", "data", f"{path}-0000.params")
    outputs = net(x.as_np_ndarray() if numpy else x)
    mx.npx.reset_np()
    return [output.asnumpy() for output in outputs]


def assert_close(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("export", [export_classic, export_modern])
def test_an_export_imports(export, tmp_path):
    expected = export(mx, tmp_path / "net")
    assert_close(run_imported(mx, tmp_path / "net", export is export_modern), expected)


@pytest.mark.parametrize(("export", "peer"), [(export_classic, "mx1"), (export_modern, "mx2")])
def test_exports_go_both_ways(export, peer, mxnet, tmp_path):
    path, numpy = str(tmp_path / "net"), export is export_modern
    expected = mxnet(export, path, peer=peer)
    assert_close(run_imported(mx, path, numpy), expected)
    expected = export(mx, path)
    assert_close(mxnet(run_imported, path, numpy), expected)


def gradients(net, x):
    with mx.autograd.record():
        y = net(x)
    y.backward()
    learned = [param for param in net.collect_params().values() if param.grad_req != "null"]
    return [y.asnumpy(), *(param.grad().asnumpy() for param in learned)]


class Scaled(gluon.HybridBlock):
    """MXNet 1.9.1's way with `np` arrays."""

    def __init__(self):
        super().__init__()
        self.weight = self.params.get("weight", shape=(3, -1), allow_deferred_init=True)

    def hybrid_forward(self, F, x, weight):
        y = F.npx.fully_connected(x, weight, num_hidden=3, no_bias=True)
        return F.np.tanh(y) * y.sum(axis=1, keepdims=True)[:, :1] + F.np.ones(3)


@pytest.mark.parametrize("inner", [nn.Identity, Scaled])
def test_np_arrays_pass_through_layers(inner, tmp_path):
    net = nn.HybridSequential()
    net.add(nn.Dense(4), nn.HybridConcatenate(), nn.BatchNorm())
    net[1].add(inner(), nn.HybridLambda(lambda F, x: F.np.sin(x)))
    net.initialize()
    x = mx.np.arange(6).reshape(3, 2)
    expected = gradients(net, x)
    net.hybridize()
    assert_close(gradients(net, x), expected)
    assert type(net(x)) is mx.np.ndarray and bool(net._cached_graph) == (inner is nn.Identity)
    symbol_file, param_file = net.export(tmp_path / "net")
    imported = gluon.SymbolBlock.imports(symbol_file, ["data"], param_file)
    assert_close([imported(x).asnumpy()], [net(x).asnumpy()])


def test_np_symbols():
    x = mx.sym.var("x").as_np_ndarray()
    left, right = mx.sym.np.split(mx.sym.npx.relu(x.T), 2)
    total = mx.sym.np.linalg.norm(2 / (left + right[0, None] + 1)).astype("float64")
    assert total.eval(x=mx.nd.ones((4, 2)))[0].item() == pytest.approx(4 / 3)
    with pytest.raises(NotImplementedError, match="shape"):
        mx.sym.np.shape(x)


def overwrite(x):
    y = x * 2
    y[0] = 1
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * float(x.sum()), "reads an array's values"),
        (lambda x, outside=mx.np.ones(2): x + outside, "gluon.Constant"),  # noqa: B008
        (lambda x: x[x > 0], "indexing"),
        (mx.np.fliplr, "no operator for fliplr"),
        (overwrite, "writes into"),
    ],
)
def test_what_no_graph_holds_runs_but_does_not_export(function, reason):
    net = type("Net", (gluon.HybridBlock,), {"forward": staticmethod(function)})()
    net.hybridize()
    for x in mx.np.ones((2, 2)), mx.np.eye(2):
        assert net(x).tolist() == function(x).tolist()
    with pytest.raises(NotImplementedError, match=reason):
        net.export(None)


def test_forward_on_nd_gives_the_nodes_of_symbols():
    class Net(gluon.HybridBlock):
        def forward(self, x):
            y = mx.nd.relu(x.reshape(0, -1), name="first") * 2
            y += x.flatten().detach()
            return -y

    net = Net()
    net.hybridize()
    net(mx.nd.ones((2, 2, 2)))
    nodes = json.loads(net.export(None)[0].tojson())["nodes"]
    expected = "null Reshape relu _mul_scalar Flatten BlockGrad broadcast_add negative"
    assert [node["op"] for node in nodes] == expected.split() and nodes[2]["name"] == "first"


def test_a_symbol_block_is_a_layer_like_any_other():
    net = nn.HybridSequential()
    net.add(nn.Dense(4), nn.BatchNorm(), nn.Dense(2))
    net.initialize()
    data, x = mx.sym.var("data"), mx.nd.arange(6).reshape(2, 3)
    inner = net(data).get_internals()[f"{net[1].name}_fwd_output"]
    outer = nn.HybridSequential()
    outer.add(gluon.SymbolBlock(inner, data, net.collect_params()), net[2])
    expected = gradients(outer, x)
    outer.hybridize()
    assert_close(gradients(outer, x), expected)
    assert_close(gradients(net, x), expected)
    assert_close(gradients(copy.deepcopy(outer), x), expected)
    outer[0].cast("float16")
    assert (net[0].weight.dtype, net[1].gamma.dtype) == ("float16", np.float32)


def test_a_symbol_block_makes_its_own_parameters():
    a, b = mx.sym.var("a"), mx.sym.var("b")
    block = gluon.SymbolBlock(mx.sym.BatchNorm(mx.sym.FullyConnected(a, num_hidden=2)) + b, [a, b])
    block.initialize()
    assert block(mx.nd.zeros((1, 3)), mx.nd.ones((1, 2))).shape == (1, 2)
    with pytest.raises(ValueError, match="takes the inputs"):
        block(b)


def test_a_symbol_block_passes_over_an_initializer_that_is_only_a_repr():
    x, weight = mx.sym.var("x"), mx.sym.var("weight", attr={"__init__": str(mx.init.Xavier())})
    block = mx.gluon.SymbolBlock(mx.sym.FullyConnected(x, weight, num_hidden=2, no_bias=True), x)
    block.initialize(mx.init.One())
    assert block(mx.nd.ones((1, 3))).asnumpy().tolist() == [[3, 3]]
