"""`mx.rnn`."""

import numpy as np
import oracle
import pytest

import mxops as mx
from mxops.test_utils import assert_almost_equal


@pytest.fixture(autouse=True)
def mxnet_on_mkldnn(monkeypatch):
    """Without it, MXNet's executors run `RNN` wrongly or not at all."""
    monkeypatch.setitem(oracle.NATIVE_KERNELS, "MXNET_MKLDNN_ENABLED", "1")


def unroll_all(mx):
    """Give the names and the values of each kind of cell, unrolled in each way."""
    rnn, results = mx.rnn, []

    def stack(*cells):
        whole = rnn.SequentialRNNCell()
        for cell in cells:
            whole.add(cell)
        return whole

    def both_ways():
        return rnn.BidirectionalCell(rnn.GRUCell(2, "l_"), rnn.LSTMCell(2, "r_"))

    makers = [
        lambda: rnn.RNNCell(4, "relu"),
        lambda: stack(rnn.LSTMCell(4), rnn.DropoutCell(0.5), rnn.ResidualCell(rnn.GRUCell(4))),
        lambda: rnn.ResidualCell(both_ways()),
        lambda: rnn.ZoneoutCell(rnn.LSTMCell(4), 0.5, 0.5),
        lambda: rnn.FusedRNNCell(3, 2, "lstm", True, get_next_state=True),
        lambda: rnn.FusedRNNCell(3, 2, "gru", True, 0.5).unfuse(),
        lambda: rnn.ConvRNNCell((2, 1, 5, 5), 2, i2h_stride=(2, 2)),
        lambda: rnn.ConvLSTMCell((2, 1, 5, 5), 2, h2h_dilate=(2, 2)),
        lambda: rnn.ConvGRUCell((2, 1, 5, 5), 2),
    ]
    for make in makers:
        for layout, merge in ("NTC", True), ("TNC", False), ("TNC", None):
            with mx.name.NameManager():
                cell = make()
                outputs, _ = cell.unroll(3, mx.sym.var("data"), None, layout, merge)
            graph = mx.sym.Group(outputs) if isinstance(outputs, list) else outputs
            features = (1, 5, 5) if "Conv" in type(cell).__name__ else (4,)
            shape = ((2, 3) if layout == "NTC" else (3, 2)) + features
            executor = graph.simple_bind(mx.cpu(), data=shape)
            random = np.random.RandomState(0)
            for array in executor.arg_arrays:
                array[:] = random.normal(0, 0.5, array.shape)
            values = {k: x.asnumpy() for k, x in cell.unpack_weights(executor.arg_dict).items()}
            values.update((str(i), x.asnumpy()) for i, x in enumerate(executor.forward()))
            results.append((graph.list_arguments(), graph.list_outputs(), values))
    return results


def test_cells_match_mxnet(mxnet):
    for (*names, values), (*known, expected) in zip(unroll_all(mx), mxnet(unroll_all), strict=True):
        assert names == known and values.keys() == expected.keys()
        for key in expected:
            assert_almost_equal(values[key], expected[key], 1e-4, 1e-5)


def train_language_model(mx, fused):
    import random

    rng = np.random.RandomState(0)
    text = [[str(word % 7) for word in range(n, n + rng.randint(2, 7))] for n in range(40)]
    sentences, vocabulary = mx.rnn.encode_sentences(text, invalid_label=0)
    random.seed(0)
    np.random.seed(0)
    data = mx.rnn.BucketSentenceIter(sentences, 4, [3, 6], invalid_label=0)
    cell = mx.rnn.FusedRNNCell(8, 2) if fused else mx.rnn.FusedRNNCell(8, 2).unfuse()

    def generate(length):
        x = mx.sym.Embedding(mx.sym.var("data"), input_dim=len(vocabulary), output_dim=5)
        x, _ = cell.unroll(length, x, merge_outputs=True)
        x = mx.sym.FullyConnected(x.reshape((-1, 8)), num_hidden=len(vocabulary))
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(x, label, name="softmax"), ["data"], ["softmax_label"]

    class Repeatable(mx.init.Initializer):
        def _init_weight(self, name, array):
            array[:] = np.random.RandomState(sum(map(ord, name))).normal(0, 0.5, array.shape)

    losses = []
    mx.mod.BucketingModule(generate, data.default_bucket_key).fit(
        data,
        eval_metric=mx.metric.Perplexity(0),
        batch_end_callback=lambda x: losses.append(x.eval_metric.get()[1]),
        optimizer_params={"learning_rate": 0.1, "momentum": 0.9},
        initializer=Repeatable(),
        num_epoch=3,
    )
    return losses


@pytest.mark.parametrize("fused", [False, True])
def test_bucketing_follows_mxnet(fused, mxnet):
    expected = mxnet(train_language_model, fused)
    np.testing.assert_allclose(train_language_model(mx, fused), expected, rtol=1e-3)


@pytest.mark.parametrize("mode", ["rnn_relu", "rnn_tanh", "lstm", "gru"])
def test_a_fused_checkpoint_loads_unfused(mode, tmp_path, rng):
    def bound(cell):
        graph, _ = cell.unroll(3, mx.sym.var("data"), merge_outputs=True)
        module = mx.mod.Module(graph, label_names=None)
        module.bind([("data", (2, 3, 5))], for_training=False)
        return module

    cell = mx.rnn.FusedRNNCell(4, 2, mode, bidirectional=True)
    fused, unfused = bound(cell), bound(cell.unfuse())
    fused.init_params(mx.init.Xavier())
    mx.rnn.do_rnn_checkpoint(cell, tmp_path / "m")(0, fused.symbol, *fused.get_params())
    unfused.set_params(*mx.rnn.load_rnn_checkpoint(cell.unfuse(), tmp_path / "m", 1)[1:])
    data = rng.normal(size=(2, 3, 5))
    assert_almost_equal(unfused.predict(data), fused.predict(data), 1e-4, 1e-6)


def test_sentences():
    encoded, vocabulary = mx.rnn.encode_sentences([["a", "b"], ["b"]], invalid_label=0)
    assert encoded == [[1, 2], [2]]
    assert mx.rnn.encode_sentences([["z", "a"]], vocabulary, unknown_token="?", start_label=1)[
        0
    ] == [[3, 1]]
    with pytest.raises(AssertionError, match="Unknown token y"):
        mx.rnn.encode_sentences([["y"]], vocabulary)
    (batch,) = mx.rnn.BucketSentenceIter([[1, 2]], 1, [3], layout="TN")
    assert batch.label[0].asnumpy().tolist() == [[2], [-1], [-1]]
