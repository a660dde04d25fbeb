"""What a user does with a GPU besides computing on it."""

import pickle
import subprocess
import sys

import emulator
import numpy as np
import pytest

import mxops as mx
from mxops import autograd, nd, npx


def test_cupy_is_imported_only_for_a_gpu():
    script = "import sys, mxops as mx; mx.nd.ones(2) + 1; mx.nd.waitall(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "mxops" in modules.split() and "cupy" not in modules.split()


@pytest.mark.parametrize(
    ("status", "message"),
    [(None, "CuPy is missing.*pip install"), (35, "driver is missing"), (100, "no NVIDIA GPU")],
)
def test_says_what_is_missing(status, message, emulated):
    def fail():
        raise emulator.CUDARuntimeError(status)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(emulator.cuda.runtime, "getDeviceCount", fail)
        patch.setitem(sys.modules, "cupy", status and emulator)
        assert mx.num_gpus() == 0
        with pytest.raises(mx.MXNetError, match=rf"ones: gpu\(0\) is not available: .*{message}"):
            nd.ones(1, ctx=mx.gpu())


def test_a_gpu_that_is_not_there(gpu):
    with pytest.raises(ValueError, match=f"num_gpus.. is {mx.num_gpus()}"):
        nd.ones(1).as_in_context(mx.gpu(mx.num_gpus()))


def test_moving_arrays(api, gpu):
    host = api.array(np.arange(6).reshape(2, 3), ctx=mx.cpu())
    for other in gpu, mx.gpu(0):
        x = host.as_in_context(other).to_device(gpu)
        assert x.context == (x + 1).device == api.array(x).ctx == gpu and x.as_in_context(gpu) is x
        copies = x.copyto(mx.cpu()), x.copyto(gpu), api.array(x, dtype="int8", ctx=other)
        targets = api.zeros((2, 3), dtype="float64", ctx=mx.cpu()), api.zeros((2, 3), ctx=other)
        assert [x.copyto(target).ctx for target in targets] == [mx.cpu(), other]
        targets[1][:] += 1
        x[1] = host[0]
        assert x.tolist() == [[0, 1, 2]] * 2 and (targets[1] - 1).tolist() == host.tolist()
        assert [y.tolist() for y in (*copies, targets[0])] == [host.tolist()] * 4


def test_gradients_cross_devices(gpu):
    x = nd.array([1, 2], ctx=mx.cpu())
    x.attach_grad()
    with autograd.record():
        y = (x.as_in_context(gpu) ** 2).as_in_context(mx.gpu(0)).copyto(mx.cpu()) * x
    y.backward()
    assert x.grad.ctx == mx.cpu() and x.grad.tolist() == [3, 12]


def _with_head(x, head):
    x.attach_grad()
    with autograd.record():
        y = x * 2
    y.backward(head)


@pytest.mark.parametrize(
    "mix",
    [
        lambda a, b: a + b,
        lambda a, b: a.__iadd__(b),
        lambda a, b: nd.concat(a, a, b, dim=0),
        lambda a, b: nd.take(a, b),
        lambda a, b: nd.pick(a.reshape(2, 1), b),
        lambda a, b: nd.exp(a, out=b),
        lambda a, b: nd.BatchNorm(a.reshape(1, 2), a, a, a, b),
        lambda a, b: autograd.mark_variables(a, b),
        _with_head,
    ],
)
def test_mixing_devices_is_refused(mix, gpu):
    for other in {mx.cpu(), mx.gpu(0)} - {gpu}:
        for first, second in (gpu, other), (other, gpu):
            with pytest.raises(mx.MXNetError, match=r"is on .* but .* is on .*as_in_context"):
                mix(nd.ones(2, ctx=first), nd.ones(2, ctx=second))


def test_the_refusal_names_operator_and_arguments(gpu):
    x, w = mx.np.ones((1, 1, 3)), mx.np.ones((1, 1, 3), ctx=mx.cpu())
    with pytest.raises(ValueError, match=r"Convolution: data is on gpu.* but weight is on cpu"):
        npx.convolution(x, w, kernel=3)


def test_work_follows_its_arrays_and_not_the_default_device(gpu):
    x = nd.ones((2, 3), ctx=mx.gpu(0))
    x.attach_grad("add")
    for _ in range(2):
        with autograd.record():
            y = nd.softmax(x[[1, 0]] * 2).sum() + x.sum()
        nd.ones(1)
        y.backward()
    nd.ones(1)
    x[0] = 5
    nd.ones(1)
    x -= x.grad
    assert x.ctx == mx.gpu(0) and np.allclose(x.asnumpy(), [[3] * 3, [-1] * 3])
    with mx.cpu():
        assert nd.random.uniform(out=x).ctx == mx.gpu(0)


def test_seeding(gpu):
    def draw(device):
        return nd.random.normal(shape=5, ctx=device).tolist()

    devices = list({mx.cpu(), mx.gpu(0), gpu})
    mx.random.seed(7)
    first = list(map(draw, devices))
    mx.random.seed(7)
    assert list(map(draw, devices[::-1]))[::-1] == first
    assert len(set(map(tuple, first))) == len(devices)
    mx.random.seed(7)
    mx.random.seed(8, gpu)
    alone = draw(gpu)
    mx.random.seed(8, mx.gpu(0))
    assert draw(mx.gpu(0)) == alone and draw(mx.cpu()) == first[devices.index(mx.cpu())]


def test_printing_and_pickling(gpu):
    x = mx.np.ones(2)
    assert repr(x) == f"array([1., 1.], device={gpu})" and str(x) == f"[1. 1.] @{gpu}"
    assert repr(x.as_nd_ndarray()) == f"\n[1. 1.]\n<NDArray 2 @{gpu}>"
    twin = pickle.loads(pickle.dumps(x))
    assert twin.device == gpu and twin.tolist() == [1, 1]


def test_corners_of_arithmetic_agree_with_the_cpu(gpu):
    values = [0.0, -0.0, 1.0, 0.1, -0.1, 7.0, -7.5, 1e10, np.inf, np.nan]
    whole = [0, 1, -1, 3, -7, 2**62 + 1]
    for numbers, dtype in (values, "float32"), (values, "float64"), (whole, "int64"):
        for function in nd.modulo, nd.divide, nd.maximum, lambda a, b: a // b:
            arrays = [nd.array(numbers, ctx, dtype) for ctx in (gpu, mx.cpu())]
            found, expected = (function(x.reshape(-1, 1), x.reshape(1, -1)) for x in arrays)
            np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-6)
    assert np.signbit(nd.full(1, -0.0).asscalar())


def test_scattering_repeats_bit_for_bit(gpu, rng):
    table, head = nd.zeros((3, 8)), nd.array(rng.standard_normal((5000, 8)))
    rows, gradients = nd.array(rng.integers(3, size=5000)), set()
    table.attach_grad()
    for _ in range(3):
        with autograd.record():
            y = nd.take(table, rows)
        y.backward(head)
        gradients.add(table.grad.asnumpy().tobytes())
    assert len(gradients) == 1


def test_memory(gpu):
    free, total = mx.gpu_memory_info(gpu.device_id)
    assert 0 < free <= total
    with pytest.raises(MemoryError, match=rf"zeros: cannot allocate .* on gpu\({gpu.device_id}\)"):
        nd.zeros(total)
    gpu.empty_cache()
    x = nd.ones(4) * 2
    x.wait_to_read()
    nd.waitall()
    assert x.sum().item() == 8
