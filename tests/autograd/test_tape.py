"""Recording, backward and grad."""

import gc
import weakref

import numpy as np
import pytest
from devices import cpu_only

import mxops as mx
from mxops import _backend, autograd, nd

pytestmark = pytest.mark.usefixtures("device")


def variable(*values, grad_req="write", api=nd):
    x = api.array(values)
    x.attach_grad(grad_req)
    return x


def flags():
    return autograd.is_recording(), autograd.is_training()


def test_scopes():
    assert flags() == (False, False)
    with autograd.record():
        assert flags() == (True, True)
        with autograd.pause():
            assert flags() == (False, False)
        with autograd.predict_mode():
            assert flags() == (True, False)
    with pytest.raises(KeyError), autograd.record(train_mode=False), autograd.train_mode():
        assert flags() == (True, True)
        raise KeyError
    assert (autograd.set_recording(True), autograd.set_recording(False)) == (False, True)
    assert (autograd.set_training(True), autograd.set_training(False)) == (False, True)


@pytest.mark.parametrize("grad_req, expected", [("write", 7), ("add", 14), ("null", 0)])
def test_grad_req(api, grad_req, expected):
    x = variable(3, grad_req=grad_req, api=api)
    assert x.grad.item() == 0 and type(x.grad) is type(x)
    for _ in range(2):
        with autograd.record():
            y = x * x + x
        y.backward()
    assert x.grad.item() == expected


def test_unreached_variables_keep_their_gradient_but_blocked_ones_get_zero():
    x, y, z = variable(1), variable(1), variable(1)
    with autograd.record():
        first, second = x + y + z, x * 2 + nd.stop_gradient(y) + z.detach()
    first.backward()
    second.backward()
    assert [v.grad.item() for v in (x, y, z)] == [2, 0, 1]


def test_several_heads():
    x = variable(1, 2)
    with autograd.record():
        y = x * 2
        z = y.sum()
    autograd.backward([y, z, x], [nd.array([10, 20], dtype="float64"), None, None])
    assert x.grad.tolist() == [23, 43]


def test_attaching_cuts_history():
    x = variable(1)
    with autograd.record():
        y = x * 2
        y.attach_grad()
        z = y * 3
    z.backward()
    assert (x.grad.item(), y.grad.item(), z.grad) == (0, 3, None)


def test_history_crosses_front_ends():
    x = variable(3)
    with autograd.record():
        y = mx.np.square((x * 2).as_np_ndarray())
    y.backward()
    assert x.grad.item() == 24 and isinstance(x.as_np_ndarray().grad, mx.np.ndarray)


def test_graphs_are_freed_unless_retained():
    x = variable(3)
    with autograd.record():
        shared = x * x
        y, z = shared + 1, shared + 2
    y.backward(retain_graph=True)
    y.backward()
    for head in y, z:
        with pytest.raises(mx.MXNetError, match="retain_graph=True"):
            head.backward()
    with autograd.record():  # as in MXNet, what has been freed is a constant from then on
        later = shared * x
    later.backward()
    assert x.grad.item() == 9


def test_bad_requests():
    x, unused = variable(1, 2), variable(1)
    with autograd.record():
        y = x * 2
    attempts = {
        "not recorded": lambda: (x * 2).backward(),
        r"must have shape \(2,\), got \(1,\)": lambda: y.backward(nd.ones(1)),
        "must be an mxops array": lambda: y.backward(np.ones(2)),
        "1 heads but 2": lambda: autograd.backward([y], [None, None]),
        "variable 1 is unreachable": lambda: autograd.grad(y, [x, unused]),
        "variable 0 is not marked": lambda: autograd.grad(y, nd.ones(2)),
        "grad_req must be one of": lambda: unused.attach_grad("sum"),
    }
    for pattern, attempt in attempts.items():
        with pytest.raises(mx.MXNetError, match=pattern):
            attempt()
    y.backward()
    assert x.grad.tolist() == [2, 2]


def test_grad_leaves_grad_alone_and_nests_to_any_order(api):
    x = variable(2, api=api)
    with autograd.record():
        y, derivatives = x * x * x, []
        for _ in range(5):
            (y,) = autograd.grad(y, x, create_graph=True)
            derivatives.append(y.item())
    assert derivatives == [12, 12, 6, 0, 0] and type(y) is type(x) and x.grad.item() == 0


def test_third_derivative_of_a_convolution():
    scale, window = variable(2), {"kernel": 2, "num_filter": 1}
    with autograd.record():
        image, weight = nd.ones((1, 1, 3)) * scale, nd.ones((1, 1, 2)) * scale
        y = nd.Deconvolution(nd.Convolution(image, weight, **window), weight, **window).sum()
        for _ in range(3):
            (y,) = autograd.grad(y, scale, create_graph=True)
    assert y.item() == 8 * 6


@pytest.mark.parametrize(
    "write",
    [
        lambda x, y, fresh: x.__iadd__(1),
        lambda x, y, fresh: y.__setitem__(0, 1),
        lambda x, y, fresh: y[0].__imul__(2),
        lambda x, y, fresh: nd.exp(fresh, out=y),
        lambda x, y, fresh: fresh.__iadd__(y),
        lambda x, y, fresh: fresh.__setitem__(0, y[0]),
    ],
)
def test_writes_that_the_tape_cannot_follow(write):
    x = variable(1, 2)
    with autograd.record(), pytest.raises(mx.MXNetError, match="while recording"):
        write(x, x * 2, nd.zeros(2))


def test_writes_that_it_can():
    x, by_out, by_slice, untracked = variable(1, 2), nd.zeros(2), nd.zeros((3, 2)), nd.zeros(2)
    with autograd.record():
        untracked += 1
        untracked[0] = 5
        nd.square(x, out=by_out)
        by_slice[:] = by_out
        y = by_slice * untracked
    y.backward()
    assert x.grad.tolist() == [30, 12]


@pytest.mark.parametrize(
    "reach", [lambda x: x, lambda x: x[1:], lambda x: x.detach().reshape(2, 1)]
)
def test_overwriting_a_saved_value_is_noticed(reach):
    x, constant = variable(1, 2), nd.ones(2)
    with autograd.record():
        y, z = x * constant, nd.exp(x)
    reach(constant)[:] = 5
    reach(z)[:] = 5
    for head, name in (y, "multiply"), (z, "exp"):
        with pytest.raises(mx.MXNetError, match=f"backward of {name}: .* was overwritten"):
            head.backward()


def test_overwriting_a_value_that_is_not_needed_is_fine():
    x, w = variable(1, 2), variable(3, 4)
    with autograd.record():
        y = x * w
    x[:] = 0
    assert autograd.grad(y, x)[0].tolist() == [3, 4]


def test_gradients_never_share_memory():
    x, y, head = variable(0, 0), variable(0, 0), nd.ones(2)
    for given in None, head:
        with autograd.record():
            total = (x + y).reshape(-1)
        returned = autograd.grad(total, [x, y], given, retain_graph=True)
        total.backward(given)
        for gradient in x.grad, y.grad, *returned, head:
            assert gradient.tolist() == [1, 1]
            if gradient is not head:
                gradient[:] = 9


def test_a_gradient_can_be_the_next_head_gradient():
    x, y = variable(0), variable(0)
    x.grad[:], y.grad[:] = 1, 2
    autograd.backward([x, y], [y.grad, x.grad])
    assert (x.grad.item(), y.grad.item()) == (2, 1)


def test_holders_of_grad_and_its_views_see_each_backward():
    x = variable(1, 2)
    held, views = x.grad, []
    for factor in 2, 3, 4:
        with autograd.record():
            y = x * factor
        y.backward()
        views.append(x.grad[1:])
        assert held.tolist() == [factor] * 2 and {view.item() for view in views} == {factor}


@cpu_only
def test_backward_allocates_only_the_needed_gradients(monkeypatch):
    x, w = nd.ones((1, 2, 9)), nd.ones((3, 2, 4))
    w.attach_grad()
    with autograd.record():
        y = nd.Convolution(x, w, kernel=4, num_filter=3)
    made = []
    monkeypatch.setattr(
        _backend.host, "empty", lambda *spec: made.append(np.empty(*spec)) or made[-1]
    )
    y.backward()
    assert [buffer.shape for buffer in made] == [w.shape] and w.grad._data is made[0]


@cpu_only
@pytest.mark.parametrize("run_backward", [True, False])
def test_a_long_tape_works_and_frees_its_buffers_without_the_collector(run_backward):
    x = variable(1)
    gc.disable()
    try:
        with autograd.record():
            y = nd.exp(x)
            saved = weakref.ref(y._data)
            for _ in range(100_000):
                y = y + x
        assert saved() is not None
        if run_backward:
            y.backward()
            assert x.grad.item() == pytest.approx(100_000 + np.e)
        else:
            del y
        assert saved() is None
    finally:
        gc.enable()
