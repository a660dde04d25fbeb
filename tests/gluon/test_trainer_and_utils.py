"""`Trainer`, `gluon.utils` and loss scaling."""

import gc
import hashlib
import http.server
import threading

import numpy as np
import pytest

import mxops as mx
from mxops import gluon
from mxops.contrib import amp
from mxops.gluon import nn


def train(mx, devices, update_on_kvstore, states):
    net = mx.gluon.nn.Dense(2, prefix="dense_")
    contexts = [mx.cpu(number) for number in range(devices)]
    net.initialize(mx.init.Constant(0.1), ctx=contexts)
    net.bias.lr_mult = 2
    options = {"learning_rate": 0.1, "wd": 0.1}
    for step in range(3):
        if step != 1:
            trainer = mx.gluon.Trainer(
                net.collect_params(), "adam", options, update_on_kvstore=update_on_kvstore
            )
        with mx.autograd.record():
            parts = mx.gluon.utils.split_and_load(mx.nd.arange(12).reshape((4, 3)), contexts)
            losses = [net(part).square() for part in parts]
        mx.autograd.backward(losses)
        if step == 2:
            trainer.load_states(states)
        trainer.step(4)
        trainer.set_learning_rate(trainer.learning_rate / 2)
        trainer.save_states(states)
    return [x.asnumpy() for param in net.collect_params().values() for x in param.list_data()]


@pytest.mark.parametrize("update_on_kvstore", [None, False])
def test_two_devices_train_as_one(update_on_kvstore, tmp_path):
    weight, bias = train(mx, 1, None, tmp_path / "states")
    found = train(mx, 2, update_on_kvstore, tmp_path / "states")
    for actual, expected in zip(found, [weight, weight, bias, bias], strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_training_agrees_with_mxnet(mxnet, tmp_path):
    args = 2, None, str(tmp_path / "states")
    for actual, expected in zip(train(mx, *args), mxnet(train, *args), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def ones(*names, ctx=None, **options):
    params = [gluon.Parameter(name, shape=(1,)) for name in names]
    for param in params:
        param.initialize("ones", ctx)
    return *params, gluon.Trainer(params, "sgd", {"learning_rate": 1}, **options)


def backward(param):
    with mx.autograd.record():
        mx.autograd.backward([x * 2 for x in param.list_data()])


def test_a_stale_gradient_is_refused_or_skipped():
    used, unused, trainer = ones("used", "unused")
    backward(used)
    unused.grad()[:] = 1
    with pytest.raises(UserWarning, match="`unused`"):
        trainer.step(1)
    for _ in range(2):
        trainer.step(1, ignore_stale_grad=True)
    assert (used.data().item(), unused.data().item()) == (-1, 1)


def test_gradients_can_change_between_summing_and_updating():
    param, trainer = ones("x", ctx=[mx.cpu(0), mx.cpu(1)], update_on_kvstore=False)
    backward(param)
    trainer.allreduce_grads()
    assert gluon.utils.clip_global_norm(param.list_grad(), 2**0.5) == pytest.approx(4 * 2**0.5)
    trainer.update(1)
    assert param.data(mx.cpu(1)).item() == pytest.approx(0, abs=1e-6)


def test_set_values_reach_the_store():
    param, trainer = ones("x", ctx=[mx.cpu(0), mx.cpu(1)])
    for start in 1, 10:
        param.set_data(mx.nd.array([start]))
        backward(param)
        trainer.step(1)
        assert param.data(mx.cpu(1)).item() == start - 4
    with pytest.raises(AssertionError, match="update_on_kvstore=False"):
        trainer.update(1)


def test_loss_scaling_skips_an_overflow():
    param, trainer = ones("x")
    with pytest.warns(UserWarning, match="stay float32"):
        amp.init()
    amp.init_trainer(trainer)
    for factor in 1e38, 2:
        with mx.autograd.record(), amp.scale_loss(param.data() * factor, trainer) as scaled:
            scaled.backward()
        trainer.step(1)
    assert param.data().item() == -1 and param.grad().item() == 2**16
    with pytest.raises(NotImplementedError, match="cast"):
        amp.convert_hybrid_block(nn.Dense(1))


def test_the_old_autograd():
    x = mx.nd.array([3])
    (gradient,), value = mx.contrib.autograd.grad_and_loss(lambda a, b: a * b * b, 1)(x + 1, x)
    assert (gradient.item(), value.item()) == (24, 36)
    assert mx.contrib.nd.box_iou is mx.nd.contrib.box_iou and mx.contrib.sym.box_iou


@pytest.mark.parametrize("hybridize", [False, True])
def test_memory_stays_flat_without_the_collector(hybridize):
    net, loss = nn.HybridSequential(), gluon.loss.L2Loss()
    net.add(nn.Dense(2), nn.BatchNorm())
    net.initialize()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})

    def run(steps):
        for _ in range(steps):
            with mx.autograd.record():
                error = loss(net(mx.nd.ones((2, 2))), mx.nd.zeros((2, 2)))
            error.backward()
            trainer.step(2)
        return len(gc.get_objects())

    run(3)
    gc.collect()
    gc.disable()
    try:
        early = run(100)
        assert run(900) - early < 100 and gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("module", [mx.nd, mx.np])
def test_uneven_slices(module):
    data = module.ones((2, 5))
    parts = gluon.utils.split_data(data, 3, batch_axis=1, even_split=False)
    assert [part.shape[1] for part in parts] == [2, 2, 1] and type(parts[0]) is type(data)
    with pytest.raises(ValueError, match="even_split=False"):
        gluon.utils.split_data(data, 3)


def test_download_checks_the_hash(tmp_path, monkeypatch, capsys):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "7")
            self.end_headers()
            self.wfile.write(b"weights")

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    sha1, path = hashlib.sha1(b"weights").hexdigest(), tmp_path / "net.params"
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/net.params"
        try:
            with pytest.raises(OSError, match=f"hash is {sha1}.*put it at {path}"):
                gluon.utils.download(url, tmp_path, sha1_hash="0" * 40, retries=0)
            assert not path.exists()
            path.write_bytes(b"damaged")
            assert gluon.utils.download(url, tmp_path, sha1_hash=sha1) == str(path)
        finally:
            server.shutdown()
    assert gluon.utils.check_sha1(path, sha1) and "100%" in capsys.readouterr().err
