"""`fit` follows MXNet's losses, and each library goes on from the other's checkpoint."""

import numpy as np
import pytest

import mxops as mx


def train(mx, kind, prefix):
    """Give the losses of 20 steps and the final outputs, and save a checkpoint."""
    sym, random = mx.sym, np.random.RandomState(0)

    def conv(x, name, filters, kernel=3, stride=1):
        x = sym.Convolution(
            x,
            num_filter=filters,
            kernel=(kernel,) * 2,
            stride=(stride,) * 2,
            pad=(kernel // 2,) * 2,
            no_bias=True,
            name=name,
        )
        return sym.BatchNorm(x, fix_gamma=False, name=name + "_bn")

    data = sym.var("data")
    x = sym.relu(conv(data, "stem", 8))
    x = sym.relu(x + conv(sym.relu(conv(x, "a1", 8)), "a2", 8))
    x = sym.relu(conv(x, "skip", 16, 1, 2) + conv(sym.relu(conv(x, "b1", 16, 3, 2)), "b2", 16))
    images = random.normal(size=(20, 3, 12, 12))
    if kind == "resnet":
        x = sym.Pooling(x, global_pool=True, kernel=(1, 1), pool_type="avg")
        graph = sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=3, name="fc"), name="softmax")
        labels = images.mean((2, 3)).argmax(1)
    else:
        x = sym.Deconvolution(x, num_filter=3, kernel=(4, 4), stride=(2, 2), name="up")
        x = sym.Crop(x, data, offset=(1, 1))
        graph = sym.SoftmaxOutput(x, multi_output=True, name="softmax")
        labels = images.argmax(1)

    class Repeatable(mx.init.Initializer):
        def _init_weight(self, name, array):
            array[:] = random.normal(0, 0.2, array.shape)

    def loss(label, chances):
        return -np.log(np.take_along_axis(chances, label.astype(int)[:, None], 1)).mean()

    def note(progress):
        losses.append(progress.eval_metric.get()[1])
        progress.eval_metric.reset()
        mx.nd.waitall()  # or MXNet's reads race with its updates of the moving averages

    losses, module = [], mx.mod.Module(graph)
    module.fit(
        mx.io.NDArrayIter(images, labels, 4),
        eval_metric=mx.metric.np(loss),
        batch_end_callback=note,
        optimizer_params={"learning_rate": 0.02, "momentum": 0.9, "wd": 1e-3},
        initializer=Repeatable(),
        num_epoch=4,
    )
    module.save_checkpoint(prefix, 4, save_optimizer_states=True)
    return np.array(losses), images, labels


def resume(mx, prefix, images, labels):
    """Give the outputs after one more step from a checkpoint."""
    data = mx.io.NDArrayIter(images, labels, 4)
    module = mx.mod.Module.load(prefix, 4)
    module.bind(data.provide_data, data.provide_label)
    module.init_optimizer()
    module.forward_backward(next(data))
    module.update()
    mx.nd.waitall()
    return module.predict(data).asnumpy()


@pytest.mark.parametrize("kind", ["resnet", "fcn"])
def test_fit(kind, mxnet, tmp_path):
    ours, theirs = str(tmp_path / "ours"), str(tmp_path / "theirs")
    losses, *data = train(mx, kind, ours)
    assert len(losses) == 20 and losses[-5:].mean() < losses[:5].mean()
    np.testing.assert_allclose(losses, mxnet(train, kind, theirs)[0], rtol=1e-3)
    np.testing.assert_allclose(resume(mx, theirs, *data), mxnet(resume, ours, *data), atol=1e-3)


def losses_by_optimizer(mx, names):
    random, found = np.random.RandomState(0), {}
    data = random.normal(size=(20, 6))
    start = {"a_weight": (5, 6), "a_bias": (5,), "b_weight": (3, 5), "b_bias": (3,)}
    start = {name: random.normal(0, 0.5, shape) for name, shape in start.items()}
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="a"))
    net = mx.sym.FullyConnected(hidden, num_hidden=3, name="b")
    for name in names:
        losses = found[name] = []
        mx.mod.Module(mx.sym.SoftmaxOutput(net, name="softmax")).fit(
            mx.io.NDArrayIter(data, data[:, :3].argmax(1), 4),
            eval_metric="ce",
            batch_end_callback=lambda at, losses=losses: losses.append(at.eval_metric.get()[1]),
            optimizer=name,
            optimizer_params={"learning_rate": 0.05, "wd": 1e-2},
            arg_params={key: mx.nd.array(values) for key, values in start.items()},
            aux_params={},
            num_epoch=4,
        )
    return found


def test_fit_with_each_optimizer(mxnet):
    names = "sgd nag adam adagrad adadelta rmsprop ftrl ftml adamax nadam signum dcasgd lamb lars"
    ours, theirs = losses_by_optimizer(mx, names.split()), mxnet(losses_by_optimizer, names.split())
    for name, losses in ours.items():
        assert len(losses) == 20
        np.testing.assert_allclose(losses, theirs[name], rtol=1e-4, err_msg=name)
