"""Binding a symbol to arrays, and running it."""

import numpy as np
import pytest

import mxops as mx

nd, sym = mx.nd, mx.sym


@pytest.mark.parametrize("is_train", [True, False])
def test_gradients_are_written_added_or_skipped(is_train, device):
    a, b, c = map(sym.var, "abc")
    arrays = {"a": nd.array([2.0]), "b": nd.array([3.0]), "c": nd.array([5.0])}
    buffers = {name: nd.ones(1) for name in "abc"}
    executor = (a * b * c).bind(device, arrays, buffers, {"a": "write", "b": "add"})
    assert executor.forward(is_train)[0].asscalar() == 30
    executor.backward(nd.array([2.0]))
    executor.backward([nd.array([1.0])])
    assert [x.asscalar() for x in buffers.values()] == [15, 31, 1]
    assert arrays["a"].grad is None


def test_outputs_are_the_same_arrays_each_time_and_never_the_inputs():
    x = sym.var("x")
    executor = sym.Group([x, x + 1]).simple_bind(mx.cpu(), x=(2,))
    same, more = executor.outputs
    executor.forward(x=np.array([1, 2]))
    executor.arg_dict["x"][:] = 7
    assert (same.tolist(), more.tolist()) == ([1, 2], [2, 3])
    assert list(executor.output_dict) == ["x", f"{executor._symbol[1].name}_output"]


def test_states_change_only_in_training():
    executor = sym.BatchNorm(sym.var("x"), momentum=0.5, name="bn").simple_bind(mx.cpu(), x=(2, 1))
    executor.forward(x=nd.array([[2], [6]]))
    executor.backward()
    assert executor.aux_dict["bn_moving_mean"].asscalar() == 0
    executor.forward(is_train=True)
    assert executor.aux_dict["bn_moving_mean"].asscalar() == 2


def test_backward_after_inference_uses_the_same_random_numbers():
    executor = sym.Dropout(sym.var("x"), mode="always").simple_bind(mx.cpu(), x=(50,))
    (result,) = executor.forward(x=nd.ones(50))
    executor.backward()
    assert executor.grad_arrays[0].tolist() == result.tolist()


def test_reshape_shares_the_weights():
    executor = sym.FullyConnected(sym.var("x"), num_hidden=1).simple_bind(mx.cpu(), x=(4, 2))
    with pytest.raises(mx.MXNetError, match="allow_up_sizing"):
        executor.reshape(x=(5, 2))
    smaller = executor.reshape(x=(3, 2))
    for array in executor.arg_arrays:
        array[:] = 1
    assert smaller.forward()[0].tolist() == executor.outputs[0][:3].tolist() == [[3]] * 3


def test_bad_requests_and_head_gradients_are_refused():
    net = sym.var("x") * 2
    with pytest.raises(mx.MXNetError, match="grad_req must be one of"):
        net.bind(mx.cpu(), [nd.ones(2)], grad_req="append")
    with pytest.raises(mx.MXNetError, match="a head gradient must be"):
        net.simple_bind(mx.cpu(), x=(2,)).backward(np.ones(2))


def test_a_monitor_sees_each_operator():
    executor = sym.exp(sym.relu(sym.var("x"), name="r"), name="e").simple_bind(mx.cpu(), x=(1,))
    seen = []
    executor.set_monitor_callback(lambda name, array: seen.append((name, array.asscalar())), True)
    executor.forward()
    assert seen == [("x", 0), ("r_data", 0), ("r_output", 0), ("e_data", 0), ("e_output", 1)]


def test_a_custom_operator_makes_its_own_inputs():
    class Scale(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * in_data[1] + 1)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[1], req[1], out_grad[0] * in_data[0])

    @mx.operator.register("scale_by_input")
    class ScaleProp(mx.operator.CustomOpProp):
        def __init__(self, note):
            super().__init__()
            assert note == "[1, 2]"

        def list_arguments(self):
            return ["data", "factor"]

        def infer_shape(self, shapes):
            return [shapes[0]] * 2, shapes[:1], []

        def create_operator(self, ctx, shapes, dtypes):
            return Scale()

    net = sym.Custom(data=sym.var("x"), op_type="scale_by_input", note=[1, 2], name="s")
    executor = sym.load_json(net.tojson()).simple_bind(mx.cpu(), x=(2,))
    assert executor.forward(True, x=nd.array([3, 4]))[0].tolist() == [1, 1]
    executor.backward()
    assert executor.grad_dict["s_factor"].tolist() == [3, 4]


def test_a_custom_operator_chooses_its_dtypes():
    @mx.operator.register("to_integers")
    class Prop(mx.operator.CustomOpProp):
        def infer_type(self, dtypes):
            return dtypes, [np.int32], []

    net = sym.Custom(sym.var("x"), op_type="to_integers")
    assert net.infer_type(x="float16")[1] == [np.int32]
    assert net.simple_bind(mx.cpu(), x=(2,)).outputs[0].dtype == np.int32


def test_a_cached_op_is_recorded():
    function, x = nd.CachedOp(sym.var("a") * sym.var("b") + 1), nd.array([3])
    x.attach_grad()
    with mx.autograd.record():
        function(x, x).backward()
    assert (x.grad.asscalar(), function(x, x, out=nd.zeros(1)).asscalar()) == (6, 10)
    with pytest.raises(mx.MXNetError, match="got 1 arrays"):
        function(x)
