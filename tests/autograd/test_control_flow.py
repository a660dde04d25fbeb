import pytest

import mxops as mx


@pytest.fixture
def flow(api):
    return mx.nd.contrib if api is mx.nd else mx.npx


def test_foreach(api, flow, device):
    def body(rows, states):
        state = states[0] * rows[0] + rows[1][0]
        return (state, [rows[0]]), [state]

    x, start = api.array([[2], [3]]), api.array([5])
    x.attach_grad()
    start.attach_grad()
    with mx.autograd.record():
        (outputs, [copy]), [last] = flow.foreach(body, [x, [api.ones((2, 1))]], [start])
    outputs.backward()
    assert type(outputs) is type(x) and outputs.tolist() == [[11], [34]] and last.item() == 34
    assert copy.tolist() == x.tolist()
    assert x.grad.tolist() == [[20], [11]] and start.grad.item() == 8


def test_the_rows_of_a_vector_are_its_elements(api, flow):
    outputs, states = flow.foreach(lambda row, states: (row, states), api.ones(3), [])
    assert outputs.shape == (3, *api.ones(3)[0].shape) and states == []


def test_while_loop_pads_with_zeros(api, flow, device):
    x = api.array([2])
    x.attach_grad()
    with mx.autograd.record():
        [outputs], [last] = flow.while_loop(lambda y: y < 5, lambda y: ([y], y * x), (x,), 4)
    last.backward()
    assert outputs.tolist() == [[2], [4], [0], [0]] and x.grad.item() == 12
    assert flow.while_loop(lambda y: False, None, x, api.array([4])) == ([], x)
    assert flow.while_loop(lambda y: True, lambda y: (None, y + 1), x, 3)[1].item() == 5


def test_cond():
    assert mx.nd.contrib.cond(mx.nd.zeros(1), lambda: 1, lambda: 2) == 2
    inputs = [mx.np.ones(1), mx.np.zeros(1)]
    assert mx.npx.cond(lambda a, b: a > b, lambda a, b: a, None, inputs) is inputs[0]


@pytest.mark.parametrize(
    "func, limit, message",
    [
        (lambda x: (x, x), None, "max_iterations"),
        (lambda x: x, 2, "as a pair"),
        (lambda x: (x, [x, x]), 2, "1 loop variables"),
        (lambda x: (x, x.tile(2)), 2, "outputs of func"),
    ],
)
def test_bad_loops(func, limit, message):
    with pytest.raises(ValueError, match=message):
        mx.nd.contrib.while_loop(lambda x: True, func, [mx.nd.ones(1)], limit)
