"""Running one module in PyTorch and in mxops. Without torch, it looks in the peer's environment."""

import importlib.util
import sys

import numpy as np
import oracle
import pytest

import mxops as mx

if not importlib.util.find_spec("torch"):
    python = "python{}.{}".format(*sys.version_info)
    sys.path.append(str(oracle.PEERS / "torch" / "lib" / python / "site-packages"))
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


class Lambda(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args):
        return self.function(*args)


def noise(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype)


def as_array(tensor):
    values = np.atleast_1d(tensor.detach().numpy())
    return mx.nd.array(values, dtype=values.dtype)


def assert_close(found, expected, note="", tolerance=1e-4, floor=1e-6):
    """Compare to a share of the largest value."""
    found, expected = found.asnumpy(), np.atleast_1d(expected.detach().numpy())
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), note
    found, expected = found.astype(float), expected.astype(float)
    bound = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0) + floor
    np.testing.assert_allclose(found, expected, rtol=0, atol=bound, err_msg=str(note))


def assert_same(module, block, *inputs, training=False, notes=None, **bounds):
    """Compare the outputs, the gradients of inputs and parameters, and then the buffers."""
    flatten = torch.utils._pytree.tree_leaves
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    arrays = list(map(as_array, inputs))
    for array, tensor in zip(arrays, inputs, strict=True):
        if tensor.requires_grad:
            array.attach_grad()
    module.train(training).zero_grad()
    expected = flatten(module(*inputs))
    with mx.autograd.record(train_mode=training):
        found = flatten(block(*arrays))
    pairs = list(zip(found, expected, strict=True))
    for position, (x, y) in enumerate(pairs):
        assert_close(x, y, notes[position] if notes else f"output {position}", **bounds)
    pairs = [(x, y, noise(*y.shape, dtype=y.dtype)) for x, y in pairs if y.requires_grad]
    if not pairs:
        return
    ours, theirs, heads = zip(*pairs, strict=True)
    torch.autograd.backward(theirs, heads)
    mx.autograd.backward(list(ours), list(map(as_array, heads)), train_mode=training)
    for position, (array, tensor) in enumerate(zip(arrays, inputs, strict=True)):
        if tensor.grad is not None:
            assert_close(array.grad, tensor.grad, notes[position] if notes else "input", **bounds)
    params = block.collect_params()
    for name, tensor in module.named_parameters():
        if tensor.grad is not None:
            assert_close(params[name].grad(), tensor.grad, name, **bounds)
    for name, tensor in module.named_buffers():
        if not name.endswith("num_batches_tracked"):
            assert_close(params[name].data(), tensor, name, **bounds)


def assert_cases(cases):
    """Check (note, function, input) triples in one trace, since each trace takes a while."""
    notes, functions, inputs = zip(*cases, strict=True)
    parts = {f"case{at}": f for at, f in enumerate(functions) if isinstance(f, nn.Module)}
    module = Lambda(lambda *xs: [f(x) for f, x in zip(functions, xs, strict=True)], **parts)
    block = mx.convert.from_torch(module.eval(), inputs, dynamic=False)
    assert_same(module, block, *inputs, notes=notes, floor=1e-5)
