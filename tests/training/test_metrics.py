import logging
from types import SimpleNamespace

import numpy as np
import pytest

import mxops as mx
from mxops.metric import _gluon

# A name, its settings, and the kind of batch that it takes.
OF_MXNET_1 = [
    *[(name, {}, "classes") for name in ("acc", "ce", "nll_loss", "pcc", "loss", "torch")],
    *[(name, {}, "values") for name in ("mae", "mse", "rmse", "pearsonr")],
    *[(name, {"average": how}, "binary") for name in ("f1", "mcc") for how in ("macro", "micro")],
    ("top_k_acc", {"top_k": 2}, "classes"),
    ("perplexity", {"ignore_label": 1}, "classes"),
    (["acc", "ce"], {}, "classes"),
]
OF_MXNET_2 = [
    *[
        (name, {"class_type": kind, "average": how, **extra}, batch)
        for name, extra in (("f1", {}), ("fbeta", {"beta": 2}))
        for kind, batch in (("multiclass", "classes"), ("multilabel", "flags"))
        for how in ("macro", "micro")
    ],
    ("fbeta", {"beta": 0.5, "threshold": 0.4}, "binary"),
    ("binaryaccuracy", {"threshold": 0.3}, "flags"),
    ("meanpairwisedistance", {"p": 4}, "values"),
    ("meancosinesimilarity", {}, "values"),
    *[(name, {"ignore_label": 1, "from_logits": True}, "classes") for name in ("ce", "perplexity")],
    *[(name, {}, "values") for name in ("mae", "mse", "rmse", "pearsonr")],
    *[(name, {}, "binary") for name in ("f1", "mcc")],
]


def scores(mx, cases, front_end):
    """Give the values after each of three batches. MXNet 1's restart locally before the last."""
    library = mx.gluon.metric if front_end == "np" else mx.metric
    array = np.array if front_end == "numpy" else getattr(mx, front_end).array
    results = []
    for name, options, kind in cases:
        metric, rng, values = library.create(name, **options), np.random.RandomState(0), []
        for size in 20, 11, 16:
            pred = rng.dirichlet(np.ones(2 if kind == "binary" else 4), size).astype("f")
            label = rng.randint(pred.shape[1], size=size)
            if kind in ("values", "flags"):
                label = pred + rng.randn(size, 4) if kind == "values" else rng.rand(size, 4) < 0.5
            if size == 16 and front_end != "np":
                metric.reset_local()
            metric.update([array(label.astype("f"))], [array(pred)])
            values += metric.get_name_value()
            if front_end != "np":
                values += metric.get_global_name_value()
        results.append([(key, float(value)) for key, value in values])
    return results


@pytest.mark.parametrize(
    ("peer", "cases", "front_end"), [("mx1", OF_MXNET_1, "nd"), ("mx2", OF_MXNET_2, "np")]
)
def test_values_follow_mxnet(mxnet, peer, cases, front_end, monkeypatch):
    monkeypatch.setattr(mx.gluon.metric, "create", _gluon.create)
    both = scores(mx, cases, front_end), mxnet(scores, cases, front_end, peer=peer)
    for case, ours, theirs in zip(cases, *both, strict=True):
        assert ours == [(name, pytest.approx(value, abs=1e-5)) for name, value in theirs], case


def test_numpy_arrays_serve_too(device):
    cases = OF_MXNET_1 + OF_MXNET_2
    assert scores(mx, cases, "numpy") == scores(mx, cases, "nd")


def test_a_config_makes_the_metric_again():
    for name, options, _ in OF_MXNET_1 + OF_MXNET_2:
        config = mx.metric.create(name, **options).get_config()
        assert mx.metric.create(**config).get_config() == config


def test_micro_pearson_pools_its_batches(rng):
    label, pred = rng.normal(size=(2, 30)) + np.arange(30) + 1e6
    metric = mx.metric.PearsonCorrelation(average="micro")
    for part in slice(7), slice(7, None):
        metric.update(label[part], pred[part])
    assert metric.get()[1] == pytest.approx(np.corrcoef(label, pred)[0, 1])


def test_functions_and_named_outputs(api):
    metric = mx.metric.create([lambda label, pred: (pred.sum(), 2), "mae"], output_names=["b"])
    metric.update_dict({"label": api.ones(2)}, {"a": api.ones(2), "b": api.ones(2) * 3})
    assert metric.get() == (["custom(<lambda>)", "mae"], [3, 2])
    metric.reset()
    assert np.isnan(metric.get()[1]).all()


@pytest.mark.parametrize("name", ["acc", "top_k_acc", "ce", "f1", "pcc", "mse", "pearsonr"])
def test_mismatched_batches_are_refused(name):
    for labels in [mx.nd.ones(3)], [mx.nd.ones(4)] * 2:
        with pytest.raises(mx.MXNetError):
            mx.metric.create(name).update(labels, [mx.nd.ones((4, 2))])


def test_callbacks_log_as_mxnet_does(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(mx.callback, "time", SimpleNamespace(time=iter(range(9)).__next__))
    metric, speedometer = mx.metric.Accuracy(), mx.callback.Speedometer(4, 2)
    for nbatch in range(3):
        metric.update(mx.nd.ones(2), mx.nd.ones(2))
        param = SimpleNamespace(epoch=1, nbatch=nbatch, eval_metric=metric)
        speedometer(param)
    mx.callback.log_train_metric(2)(param)
    mx.callback.ProgressBar(3, 10)(param)
    mx.callback.LogValidationMetricsCallback()(param)
    assert caplog.messages == [
        "Epoch[1] Batch [0-2]\tSpeed: 8.00 samples/sec\taccuracy=1.000000",
        "Iter[1] Batch[2] Train-accuracy=nan",
        "[=======---] 67%\r",
        "Epoch[1] Validation-accuracy=nan",
    ]
    assert metric.get_global() == ("accuracy", 1)


def test_a_checkpoint_is_saved_every_period():
    saves = []
    module = SimpleNamespace(save_checkpoint=lambda *args: saves.append(args))
    for epoch in range(5):
        mx.callback.module_checkpoint(module, "net", 2, True)(epoch)
    assert saves == [("net", 2, True), ("net", 4, True)]
