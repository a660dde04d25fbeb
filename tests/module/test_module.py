"""Modules on their own: binding, parameters, devices and the loops."""

import logging
import pickle
from collections import namedtuple

import numpy as np
import pytest

import mxops as mx
from mxops.test_utils import assert_almost_equal

DATA = np.random.default_rng(0).normal(size=(24, 5)).astype("float32")
LABELS = (DATA[:, 0] > 0).astype("float32")
TWO = [mx.cpu(0), mx.cpu(1)]


def hidden():
    return mx.sym.tanh(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1"), name="h"
    )


def network(below=None):
    top = mx.sym.FullyConnected(hidden() if below is None else below, num_hidden=2, name="fc2")
    return mx.sym.SoftmaxOutput(top, name="softmax")


def batches(size=8):
    return mx.io.NDArrayIter(DATA, LABELS, size)


def fitted(module, num_epoch=3, **kwargs):
    mx.random.seed(1)
    settings = {"learning_rate": 0.5, "momentum": 0.9, "wd": 0.01}
    module.fit(batches(), num_epoch=num_epoch, optimizer_params=settings, **kwargs)
    return module


def assert_same_params(first, second):
    (first, _), (second, _) = first.get_params(), second.get_params()
    assert first.keys() == second.keys()
    for name in first:
        assert_almost_equal(first[name], second[name], 1e-4, 1e-6)


def test_fit_logs_and_calls_back(caplog, device):
    caplog.set_level(logging.INFO)
    seen = []
    fitted(
        mx.mod.Module(network(), context=device),
        num_epoch=8,
        eval_data=batches(),
        batch_end_callback=lambda x: seen.append((x.epoch, x.nbatch, x.locals["data_batch"].pad)),
    )
    assert seen[:4] == [(0, 0, 0), (0, 1, 0), (0, 2, 0), (1, 0, 0)]
    names, values = zip(*(line.split("=") for line in caplog.messages[-3:]), strict=True)
    assert names == (
        "Epoch[7] Train-accuracy",
        "Epoch[7] Time cost",
        "Epoch[7] Validation-accuracy",
    )
    assert float(values[2]) > 0.9


@pytest.mark.parametrize("in_store", "01")
@pytest.mark.parametrize("kvstore", ["local", "device"])
def test_devices_match_one(kvstore, in_store, monkeypatch):
    monkeypatch.setenv("MXNET_UPDATE_ON_KVSTORE", in_store)
    several = mx.mod.Module(network(), context=TWO, work_load_list=[1, 3])
    one = fitted(mx.mod.Module(network()))
    assert_same_params(fitted(several, kvstore=kvstore), one)
    assert several._exec_group.slices == [slice(0, 2), slice(2, 8)]
    assert several.output_shapes == [("softmax_output", (8, 2))]
    assert_almost_equal(several.predict(batches(7)), one.predict(DATA))
    assert several.score(batches(), "acc") == one.score(batches(), "acc")


def test_batches_for_each_device():
    module = fitted(mx.mod.Module(network(), context=TWO))
    module.forward([mx.io.DataBatch([mx.nd.array(DATA[i : i + 4])]) for i in (0, 4)], False)
    assert_almost_equal(module.get_outputs()[0], module.predict(DATA[:8]))


def test_input_gradients_follow_the_time_major_layout():
    graph = mx.sym.var("data") * 3
    graph._set_attr(__layout__="TN")
    module = mx.mod.Module(graph, label_names=None, context=TWO)
    module.bind([mx.io.DataDesc("data", (24, 5), layout="TN")], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([mx.nd.array(DATA)]))
    module.backward(mx.nd.array(DATA))
    assert_almost_equal(module.get_input_grads()[0], DATA * 3)
    assert [x.shape for x in module.get_outputs(False)[0]] == [(24, 2), (24, 3)]


def test_labels_come_back_after_a_batch_without():
    interrupted = mx.mod.Module(network())
    bare = namedtuple("Batch", "data")([mx.nd.ones((8, 5))])

    def interrupt(*_):
        interrupted.predict(DATA[:3])
        interrupted.forward(bare, is_train=False)

    fitted(interrupted, epoch_end_callback=interrupt)
    assert_same_params(interrupted, fitted(mx.mod.Module(network())))


def test_a_refused_shape_changes_nothing():
    module = fitted(mx.mod.Module(network()))
    before = module.predict(DATA)
    with pytest.raises(mx.MXNetError, match="fc1_weight"):
        module.predict(np.ones((3, 6)))
    assert_almost_equal(module.predict(DATA), before)


def test_fixed_and_shared_parameters():
    module = fitted(mx.mod.Module(network(), fixed_param_names=["fc1_bias"]))
    assert not module.get_params()[0]["fc1_bias"].asnumpy().any()
    other = mx.mod.Module(network())
    other.bind([("data", (2, 5))], [("softmax_label", (2,))], False, shared_module=module)
    module.update()
    assert_almost_equal(other.predict(DATA), module.predict(DATA))


def test_states():
    graph = mx.sym.var("data") + mx.sym.var("state")
    module = mx.mod.Module(graph, label_names=None, state_names=["state"], context=TWO)
    module.bind([("data", (4, 1))], for_training=False)
    module.init_params()
    module.set_states(value=2)
    module.predict(np.ones((4, 1)))
    module.set_states(module.get_outputs(merge_multi_context=False))
    assert_almost_equal(module.predict(np.ones((4, 1))), np.full((4, 1), 4))


def test_misuse_is_named():
    module = mx.mod.Module(network())
    with pytest.raises(AssertionError, match="call bind"):
        module.init_params()
    with pytest.raises(ValueError, match="'x'"):
        mx.mod.Module(network(), data_names=["x"])
    with pytest.raises(ValueError, match="idle"):
        mx.mod.Module(network(), context=TWO).fit(batches(1), num_epoch=1)
    params, _ = fitted(module).get_params()
    with pytest.raises(RuntimeError, match="fc1_bias"):
        module.set_params({}, {})
    with pytest.raises(ValueError, match="extra"):
        module.set_params(params | {"extra": mx.nd.ones(1)}, {}, allow_missing=True)


@pytest.mark.parametrize("context", [mx.cpu(), TWO])
def test_training_resumes(context, tmp_path):
    fitted(mx.mod.Module(network(), context=context), 2).save_checkpoint(tmp_path / "m", 2, True)
    resumed = mx.mod.Module.load(tmp_path / "m", 2, True, context=context)
    with pytest.warns(UserWarning, match="already initialized"):
        fitted(resumed, begin_epoch=2)
    assert_same_params(resumed, fitted(mx.mod.Module(network(), context=context)))


def test_a_chain_with_a_python_loss_matches_one_module():
    def gradient(scores, labels):
        return scores.softmax() - labels.one_hot(2)

    whole = fitted(mx.mod.Module(network()), 0)
    start = {name: x.copy() for name, x in whole.get_params()[0].items()}
    chain = mx.mod.SequentialModule().add(mx.mod.Module(hidden(), label_names=None))
    top = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc2")
    chain.add(mx.mod.Module(top, ["x"], None), auto_wiring=True)
    chain.add(mx.mod.PythonLossModule(grad_func=gradient), auto_wiring=True, take_labels=True)
    fitted(chain, arg_params=start)
    assert_same_params(chain, fitted(mx.mod.Module(network())))
    assert chain.predict(batches(5)).shape == (24, 2)


def test_a_bucket_may_lack_parameters(tmp_path):
    def generate(key):
        below = hidden() if key else mx.sym.var("data").slice_axis(1, 0, 4)
        return network(below), ["data"], ["softmax_label"]

    data = batches()
    module = fitted(mx.mod.BucketingModule(generate, 1), 1)
    before = {name: x.asnumpy() for name, x in module.get_params()[0].items()}
    batch = next(data)
    batch.bucket_key, batch.provide_data, batch.provide_label = (
        0,
        data.provide_data,
        data.provide_label,
    )
    module.forward_backward(batch)
    module.update()
    changed = {k for k, x in module.get_params()[0].items() if (x.asnumpy() != before[k]).any()}
    assert changed == {"fc2_weight", "fc2_bias"}
    module.save_checkpoint(tmp_path / "b", 1)
    loaded = mx.mod.BucketingModule.load(tmp_path / "b", 1, generate, 1)
    loaded.bind(data.provide_data, data.provide_label)
    assert_almost_equal(loaded.predict(DATA), module.predict(DATA))


@pytest.mark.parametrize("epoch_size", [None, 5])
def test_feed_forward(epoch_size, tmp_path):
    model = mx.model.FeedForward.create(
        network(),
        DATA,
        LABELS,
        TWO,
        20,
        epoch_size,
        eval_data=(DATA, LABELS),
        numpy_batch_size=10,
        learning_rate=1,
        momentum=0.9,
    )
    assert model.score(batches()) > 0.9
    model.save(tmp_path / "f")
    outputs, data, _ = mx.model.FeedForward.load(tmp_path / "f", 20).predict(DATA, return_data=True)
    assert_almost_equal(data, DATA)
    assert_almost_equal(pickle.loads(pickle.dumps(model)).predict(batches(7)), outputs)


def test_monitor(caplog):
    caplog.set_level(logging.INFO)
    monitor = mx.mon.Monitor(2, lambda x: mx.nd.array([x.size]), "fc1", sort=True)
    fitted(mx.mod.Module(network()), 1, monitor=monitor)
    rows = [line.split()[1:] for line in caplog.messages if line.startswith("Batch")]
    sizes = {"fc1_bias": "4.0", "fc1_output": "32.0", "fc1_weight": "20.0"}
    assert rows == [[step, *pair] for step in "13" for pair in sizes.items()]


def test_summary(capsys):
    mx.viz.print_summary(network(), {"data": (1, 5)})
    lines = capsys.readouterr().out.splitlines()
    assert lines[5].split() == ["fc1(FullyConnected)", "4", "24", "data"]
    assert lines[-2] == "Total params: 34"


def test_names_in_a_drawing_stay_text():
    pytest.importorskip("graphviz")
    graph = network(mx.sym.relu(mx.sym.var("data"), name="<b>a:b\\N</b>"))
    source = mx.viz.plot_network(graph, shape={"data": (1, 5)}).source
    assert r'label="<b>a:b\\N</b>"' in source
    assert "fc2 -> 1 [label=5" in source and "fc2_weight" not in source
