"""Loops and branches in graphs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxops as mx

nd, sym = mx.nd, mx.sym
VALUES = {"x": [[1.0, 2], [3, 4], [5, 6]], "s": [0.5, 1], "w": [0.25, 2]}


def _loop(F, x, s, w):
    twice = w * 2
    outputs, [last] = F.contrib.foreach(lambda row, t: (t[0] * twice + row, [t[0] * row]), x, [s])
    return [outputs, last]


def _nested(F, x, s, w):
    def body(row, state):
        inner, _ = F.contrib.foreach(lambda item, _: (item * w.sum(), []), row, [])
        return [], state * inner.reshape(-1)

    return [F.contrib.foreach(body, x, s)[1]]


def _while(F, x, s, w, bound=2):
    outputs, (_, last) = F.contrib.while_loop(
        lambda i, t: i < bound,
        lambda i, t: (t * w, (i + 1, t * x.sum(0))),
        (F.zeros(1, dtype="int64"), s),
        max_iterations=2,
    )
    return [outputs, last]


def _branches(F, x, s, w):
    return [F.contrib.cond(s.sum() > at, lambda: s * w, lambda: x.sum(0)) for at in (0, 9)]


MODELS = pytest.mark.parametrize("model", [_loop, _nested, _while, _branches])


def _graph(model, **options):
    return sym.Group(model(sym, *map(sym.var, VALUES), **options))


def _evaluate(mx, text, values):
    arrays = {name: mx.nd.array(x) for name, x in values.items()}
    net = mx.sym.load_json(text)
    return [x.asnumpy() for x in net.eval(**arrays)], net.tojson()


@MODELS
def test_graphs_agree_with_arrays(model, device):
    arrays = [nd.array(values) for values in VALUES.values()]
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        expected = model(nd, *arrays)
    mx.autograd.backward(expected)
    net = sym.load_json(_graph(model).tojson())
    executor = net.simple_bind(device, x=(3, 2), s=(2,), w=(2,))
    assert [x.shape for x in executor.outputs] == [x.shape for x in expected]
    for is_train in False, True:
        results = executor.forward(is_train, **dict(zip(VALUES, arrays, strict=True)))
        assert [x.tolist() for x in results] == [x.tolist() for x in expected]
    executor.backward()
    for name, array in zip(VALUES, arrays, strict=True):
        assert_allclose(executor.grad_dict[name], array.grad)


@MODELS
def test_mxnet_reads_these_graphs_and_writes_them_back(model, mxnet):
    text = _graph(model).tojson()
    assert sym.load_json(text).tojson() == text
    expected, rewritten = mxnet(_evaluate, text, VALUES)
    for result, values in zip(_evaluate(mx, rewritten, VALUES)[0], expected, strict=True):
        assert_allclose(result, values)


def test_a_loop_of_no_steps_gives_zeros():
    (outputs, last), _ = _evaluate(mx, _graph(_while, bound=0).tojson(), VALUES)
    assert (outputs.tolist(), last.tolist()) == ([[0, 0]] * 2, VALUES["s"])


def test_weights_and_states_inside_a_loop_are_found():
    def body(row, _):
        return sym.BatchNorm(sym.FullyConnected(row, num_hidden=3, name="fc"), name="bn"), []

    net, _ = sym.contrib.foreach(body, sym.var("x"), [])
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    arguments, outputs, _ = net.infer_shape(x=(5, 2, 4))
    assert (arguments[1], outputs) == ((3, 4), [(5, 2, 3)])
    assert net.infer_type(x="float64")[1] == [np.float64]


def test_a_hybridized_block_loops_over_a_cell():
    class Unrolled(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.cell = mx.gluon.rnn.LSTMCell(3)

        def hybrid_forward(self, F, x, states):
            return F.contrib.foreach(self.cell, x, states)[0]

    net, x = Unrolled(), nd.ones((4, 2, 5))
    net.initialize()
    net.hybridize()
    result = net(x, net.cell.begin_state(2))
    net.hybridize(False)
    assert_allclose(result, net(x, net.cell.begin_state(2)), atol=1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: sym.contrib.foreach(lambda row, t: (t, t), x, x), "does not use"),
        (lambda x: sym.contrib.foreach(lambda row, t: (row + t, []), x, x), "must return 1 states"),
        (lambda x: sym.contrib.cond(x, lambda: x, lambda: [x, x]), "as many outputs"),
        (lambda x: sym.contrib.cond(x, lambda: x, lambda: x.tile(2)).eval(x=nd.ones(1)), "like"),
        (
            lambda x: sym.load_json(
                _graph(_branches).tojson().replace('locs": "[0]', 'locs": "[9]')
            ),
            "do not fit",
        ),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(mx.MXNetError, match=message):
        build(sym.var("x"))


def test_zipfian_counts_follow_the_classes():
    net = sym.Group(sym.contrib.rand_zipfian(sym.var("x"), 50, 4))
    drawn, of_true, of_drawn = (x.asnumpy() for x in net.eval(x=nd.arange(4)))
    assert_allclose(of_true.sum(), 50)
    assert_allclose(of_drawn, of_true[drawn])
