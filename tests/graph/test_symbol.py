"""Building, naming and inspecting symbols."""

import copy
import pickle

import numpy as np
import pytest

import mxops as mx

sym = mx.sym


def _survey(mx):
    sym = mx.sym
    with mx.name.NameManager():
        x, y = sym.var("x", lr_mult=2), sym.var("y", shape=(2, 4, 5, 5), dtype="float32")
        with mx.AttrScope(ctx_group="a", __mood__="calm"):
            net = sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4)
        with mx.name.Prefix("block_"):
            net = sym.LeakyReLU(sym.BatchNorm(data=net, name="bn"), act_type="prelu")
        net = sym.maximum(1, 2 / (1 - net * y) ** 2) + (-net > 0)
        net = sym.UpSampling(net, scale=2, sample_type="bilinear", num_filter=4)
        left, right = sym.split(sym.concat(net, net), 2)
        net = sym.FullyConnected((left - right).flatten(), num_hidden=3, no_bias=True)
        net = sym.Group([sym.SoftmaxOutput(net, name="softmax"), sym.LinearRegressionOutput(net)])
        joined = sym.FullyConnected(num_hidden=2, name="fc")(fc_data=left, name="top")
    notes = {
        name: {key: text for key, text in attrs.items() if key.endswith("_")}
        for name, attrs in net.attr_dict().items()
    }
    return [
        (net.list_arguments(), net.list_auxiliary_states(), net.list_inputs()),
        (net.get_internals().list_outputs(), net[0].get_children().list_outputs()),
        (repr(net), net.name, repr(left), joined.list_arguments(), joined.list_outputs()),
        {name: attrs for name, attrs in notes.items() if attrs},
        net.infer_shape(x=(2, 3, 5, 5)),
        [[np.dtype(d).name for d in found] for found in net.infer_type(x="float32")],
        joined.infer_shape_partial()[1:],
    ]


def test_names_attributes_and_shapes_are_mxnets(mxnet):
    assert _survey(mx) == mxnet(_survey)


def test_inputs_that_are_left_out_become_variables():
    net = sym.BatchNorm(sym.FullyConnected(num_hidden=2, name="fc"), name="bn")
    assert net.list_arguments() == ["fc_data", "fc_weight", "fc_bias", "bn_gamma", "bn_beta"]
    assert net.infer_shape(fc_data=(5, 3, 2)) == (
        [(5, 3, 2), (2, 6), (2,), (2,), (2,)],
        [(5, 2)],
        [(2,), (2,)],
    )
    half, single = np.float16, np.float32
    assert net.infer_type(fc_data=half) == ([half] * 3 + [single] * 2, [half], [single] * 2)


def test_unknown_shapes():
    net = sym.FullyConnected(sym.var("x"), num_hidden=2, name="fc")
    assert net.infer_shape_partial() == ([(), (), ()], [()], [])
    assert net.infer_shape_partial(x=(0, 3)) == ([(0, 3), (2, 3), (2,)], [(0, 2)], [])
    assert net.infer_type() == (None, None, None)
    with pytest.warns(UserWarning, match="x, fc_weight"):
        assert net.infer_shape() == (None, None, None)


def test_a_batch_size_flows_back_to_a_first_state():
    state = sym.FullyConnected(sym.zeros((0, 3)), num_hidden=4, name="h")
    net = sym.FullyConnected(sym.var("x"), num_hidden=4) + state
    for batch in 5, 2:
        executor = net.simple_bind(mx.cpu(), x=(batch, 7))
        assert executor.arg_dict["h_weight"].shape == (4, 3)
        assert executor.forward()[0].shape == (batch, 4)


def test_shapes_are_inferred_beyond_memory():
    net = sym.Pooling(sym.relu(sym.var("x")), kernel=(2, 2), stride=(2, 2))
    assert net.infer_shape(x=(2**10, 2**6, 2**10, 2**10))[1] == [(2**10, 2**6, 2**9, 2**9)]


def test_copies_are_independent():
    net = sym.Activation(sym.var("x"), act_type="relu", name="act")
    for twin in copy.copy(net), copy.deepcopy(net), pickle.loads(pickle.dumps(net)):
        assert twin.tojson() == net.tojson()
        twin._set_attr(lr_mult="2")
        assert (twin.attr("lr_mult"), net.attr("lr_mult")) == ("2", None)


def test_a_very_deep_graph():
    net = sym.var("x")
    for _ in range(100_000):
        net = net + 1
    executor = sym.load_json(net.tojson()).simple_bind(mx.cpu(), x=(1,))
    assert executor.forward(is_train=True)[0].asscalar() == 100_000
    executor.backward()
    assert executor.grad_arrays[0].asscalar() == 1


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda x: sym.Convolution(x, kernel=(1, 1)), "Convolution: num_filter is required"),
        (lambda x: sym.sum(x, slope=1), "no attribute 'slope'"),
        (lambda x: sym.relu(mx.nd.ones(1)), "data must be a Symbol"),
        (lambda x: sym.relu(sym.Group([x, x])), "2 outputs"),
        (lambda x: sym.FullyConnected(x, x, x, num_hidden=1, no_bias=True), "data, weight"),
        (lambda x: x + "1", "with a str"),
        (lambda x: x["y"], "0 outputs are named 'y'"),
        (lambda x: x.infer_shape(y=(1,)), "no input 'y'"),
        (lambda x: sym.dot(x, x, name="d").infer_shape(x=(2, 3)), "dot 'd': .* 3 and 2"),
        (lambda x: sym.relu(x).simple_bind(mx.cpu()), "cannot tell the shapes of x"),
        (lambda x: x.bind(mx.cpu(), {}), "args lacks x"),
        (bool, "not on Symbol"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(mx.MXNetError, match=message):
        build(sym.var("x"))


def test_a_weight_is_found_through_the_vector_that_it_joins():
    parts = sym.var("w", shape=(12, 0)).reshape(-1), sym.var("rest", shape=(60,))
    net = sym.RNN(sym.var("x"), sym.concat(*parts, dim=0), mode="lstm", state_size=3, num_layers=1)
    assert net.infer_shape(x=(2, 1, 7))[0][1] == (12, 7)


def test_sources_take_a_dtype_by_position():
    sources = sym.zeros(2, "int32"), sym.eye(2, 2, 0, "int32"), sym.ones(2, "int32")
    sources += (
        sym.arange(0, 2, 1, 1, False, "a", "int32"),
        sym.linspace(0, 1, 2, True, "b", "int32"),
    )
    assert {x.dtype for x in sym.Group(sources).eval()} == {np.int32}
    assert sym.random.randint(0, 1, 2, "int64").eval()[0].dtype == np.int64


def test_methods_shared_with_arrays():
    x = sym.var("x")
    assert x.expand_dims(0, inplace=True).flatten(inplace=True).infer_shape(x=(2,))[1] == [(1, 2)]
    with pytest.raises(mx.base.NotImplementedForSymbol, match="asnumpy"):
        x.asnumpy()


def test_an_operator_without_attributes_keeps_notes():
    with mx.AttrScope(group="4"):
        net = sym.load_json(sym.make_loss(sym.var("x"), grad_scale=2).tojson())
    assert net.list_attr() == {"group": "4", "grad_scale": "2"}
    assert net.eval(x=mx.nd.ones(1))[0].asscalar() == 1


def test_num_args_alone_makes_variables():
    assert sym.Concat(num_args=2, name="c").list_arguments() == ["c_arg0", "c_arg1"]


@pytest.mark.parametrize(
    ("layer", "partial", "result", "expected"),
    [
        (lambda x: sym.split(x, 3)[1], (0, 15, 0), (3, 5, 2), (3, 15, 2)),
        (
            lambda x: sym.Convolution(x, kernel=(3, 3), num_filter=2),
            (0, 3, 0, 0),
            (5, 2, 6, 7),
            (5, 3, 8, 9),
        ),
        (lambda x: x.reshape((-4, 2, -1, 12)), (0, 3, 4), (2, 3, 12), (6, 3, 4)),
        (lambda x: sym._internal._identity_with_attr_like_rhs(x.softmax(), x), (), (2,), (2,)),
    ],
)
def test_an_input_shape_follows_from_the_result(layer, partial, result, expected):
    net = layer(sym.var("x", shape=partial)) + sym.ones(result)
    assert net.infer_shape()[0][0] == expected


def test_other_inputs_follow_from_the_first():
    x = sym.var("x")
    assert sym.sample_normal(x).infer_shape(x=(2, 3))[0] == [(2, 3)] * 2
    proposal = sym.contrib.Proposal(x, scales=(1, 2), ratios=(1,))
    assert proposal.infer_shape(x=(1, 4, 5, 5))[0][1:] == [(1, 8, 5, 5), (1, 3)]


def test_clashing_dtypes_are_refused():
    with pytest.raises(mx.MXNetError, match="one dtype"):
        (sym.var("x") + sym.var("y")).infer_type(x="float16", y="float32")


def test_an_output_shaped_by_values_waits_for_forward():
    x = sym.var("x")
    executor = sym.contrib.boolean_mask(x, x).bind(mx.cpu(), [mx.nd.array([0, 2])])
    with pytest.raises(mx.MXNetError, match="call forward first"):
        executor.outputs  # noqa: B018
    assert executor.forward()[0].tolist() == [2]
