"""Blocks and parameters: names, deferred shapes, sharing, hooks, files and copies."""

import copy
import pickle

import numpy as np
import pytest

import mxops as mx
from mxops import gluon
from mxops.gluon import nn

TWO = [mx.cpu(0), mx.cpu(1)]


def observations(mx):
    """What a script can see of names, descriptions and refusals."""
    import contextlib
    import io

    gluon, nn = mx.gluon, mx.gluon.nn

    class Net(gluon.HybridBlock):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            with self.name_scope():
                self.first = nn.Dense(3, "relu")
                self.rest = nn.HybridSequential(prefix="")
                with self.rest.name_scope():
                    self.rest.add(
                        nn.BatchNorm(), nn.Dense(3), nn.Dense(3, params=self.first.params)
                    )
                self.offset = self.params.get_constant("offset", np.array([[1, 2, 3]]))

        def hybrid_forward(self, F, x, other=None, offset=None):
            y = F.broadcast_add(self.rest(self.first(x)), offset)
            return y if other is None else (y + other[1], [other[0] * 2])

    def refusal(call):
        try:
            call()
        except Exception as error:
            kinds = AssertionError, TypeError, ValueError, UserWarning, RuntimeError
            return next(kind.__name__ for kind in kinds if isinstance(error, kind))

    with mx.name.NameManager():
        net, x = Net(), mx.nd.ones((2, 3))
        twin = Net(prefix="twin_", params=net.collect_params())
        seen = [repr(net.collect_params()), list(twin.collect_params()), twin.first.name]
        seen += [refusal(net.first.weight.data), refusal(lambda: setattr(net, "first", 1))]
        net.initialize(mx.init.One())
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            net.summary(x)
        seen += [repr(net), printed.getvalue(), list(net.collect_params(".*gamma|.*bias"))]
        net.hybridize()
        seen += [net(x).asnumpy().tolist(), net(x, None).shape, refusal(lambda: net(x, [x, x]))]
        seen += [net(mx.sym.var("x")).get_internals().list_outputs()]
        net.hybridize()
        seen += [refusal(lambda: net(x, 1)), refusal(lambda: net(x, [mx.sym.var("y"), x]))]
        result = net(x, (x, x))
        seen += [type(result).__name__, len(result[1]), net._cached_graph[1].list_inputs()]
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        seen += [
            refusal(lambda: trainer.step(1)),
        ]
        seen += [refusal(lambda: net.params.get("offset", shape=(2, 3)))]
    return seen


def test_agrees_with_mxnet(mxnet):
    assert observations(mx) == mxnet(observations)


def network(**kwargs):
    net = nn.HybridSequential(**kwargs)
    with net.name_scope():
        net.add(nn.Dense(4, "tanh"), nn.BatchNorm(), nn.Dense(2))
    return net


def batch(ctx=None):
    return mx.nd.arange(6, ctx=ctx).reshape(2, 3)


def ready(ctx=None):
    net = network()
    net.initialize(mx.init.Xavier(), ctx=ctx)
    net(batch())
    return net


def test_shapes_wait_for_the_first_batch():
    net = network(prefix="net_")
    net.initialize(device=TWO)
    with pytest.raises(gluon.DeferredInitializationError, match="net_dense0_weight"):
        net[0].weight.data()
    assert net(batch(TWO[1])).context == TWO[1] and net[0].weight.shape == (4, 3)
    first, second = net[0].weight.list_data()
    assert first.tolist() == second.tolist()
    net.reset_ctx(mx.cpu(2))
    net.cast("float64")
    assert net(batch(mx.cpu(2)).astype("float64")).dtype == np.float64


@pytest.mark.parametrize("kind", ["structural", "relative", "exported"])
def test_files_load_by_any_naming(kind, tmp_path):
    net, other, path = ready(), network(), tmp_path / "net-0000.params"
    net.hybridize()
    expected = net(batch())
    if kind == "structural":
        net.save_parameters(path)
    elif kind == "relative":
        net.collect_params().save(path, strip_prefix=net.prefix)
    else:
        net.export(tmp_path / "net")
        other = network(prefix=net.prefix)
    other.load_parameters(path)
    assert other(batch()).tolist() == expected.tolist()


def test_a_file_that_does_not_fit_is_refused(tmp_path):
    net, path = ready(), tmp_path / "net.params"
    net[:2].save_parameters(path)
    with pytest.raises(AssertionError, match=r"'2\.weight', '2\.bias' is missing"):
        net.load_parameters(path)
    with pytest.raises(AssertionError, match="ignore_extra"):
        net[:1].load_parameters(path)
    net.cast("float64")
    with pytest.raises(AssertionError, match="cast_dtype"):
        net.load_parameters(path, allow_missing=True)
    net.load_parameters(path, allow_missing=True, cast_dtype=True, dtype_source="saved")
    assert net[0].weight.data().dtype == np.float32


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_trains_by_itself(clone):
    net = ready()
    net.hybridize()
    before = net(batch()).tolist()
    other = clone(net)
    with mx.autograd.record():
        loss = other(batch()).square()
    loss.backward()
    gluon.Trainer(other.collect_params(), "sgd").step(1)
    assert net(batch()).tolist() == before != other(batch()).tolist()


def test_hooks_run_until_detached():
    net, calls = ready(), []
    with net[0].register_forward_pre_hook(lambda block, inputs: calls.append(inputs[0].shape)):
        handle = net.register_forward_hook(lambda block, _, output: calls.append(output.shape))
        net(batch())
    handle.detach()
    net.hybridize()
    net.register_op_hook(lambda name, op, array: calls.append(op))
    net(batch())
    assert calls == [(2, 3), (2, 2), "FullyConnected", "Activation", "BatchNorm", "FullyConnected"]


def test_blocks_in_a_plain_list_are_pointed_out():
    block = gluon.Block()
    block.layers = [{"inner": nn.Dense(1)}]
    with pytest.warns(UserWarning, match="unregistered container"):
        block.collect_params()


def test_parameters_are_shared_and_found_by_structural_key(tmp_path):
    net, other = ready(), network()
    other.share_parameters(net.collect_params())
    assert other.collect_params()["0.weight"] is other[0].params["weight"] is net[0].weight
    assert other(batch()).tolist() == net(batch()).tolist()
    assert len(net.collect_params(r"1\.")) == 4
    net.hybridize()
    net.save(tmp_path / "net")
    (loaded := network()).load(tmp_path / "net")
    assert loaded._active and loaded(batch()).tolist() == net(batch()).tolist()


def test_gradients_add_until_zeroed():
    net = ready()
    net.setattr("grad_req", "add")
    for _ in range(2):
        with mx.autograd.record():
            net(batch()).backward()
    assert net[2].bias.grad().tolist() == [4, 4] and net[1].running_var.grad_req == "null"
    net.zero_grad()
    assert net[2].bias.grad().tolist() == [0, 0]
