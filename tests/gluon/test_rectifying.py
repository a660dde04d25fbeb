"""A batch norm and its ReLU in a Sequential give what they give one by one."""

from unittest import mock

import numpy as np
import pytest

import mxops as mx
from mxops._ops.rectified_norm import RectifiedNorm
from mxops.gluon import nn


def trained(x, hooked, options):
    """Take three steps. A hook, which must see its layer's own result, keeps the layers apart."""
    net, seen = nn.HybridSequential(), []
    net.add(nn.BatchNorm(**options), nn.Activation("relu"), nn.Activation("tanh"))
    net.initialize()
    if hooked:
        net[0].register_forward_hook(lambda block, inputs, y: seen.append(y.min().item()))
    x.attach_grad()
    for _ in range(3):
        with mx.autograd.record():
            y = net(x)
        y.backward()
    assert len(seen) == 3 * hooked and all(least < 0 for least in seen)
    parameters = net.collect_params().values()
    gradients = [p.grad() for p in parameters if p.grad_req != "null"]
    return [a.asnumpy() for a in (y, x.grad, *gradients, *(p.data() for p in parameters))]


@pytest.mark.parametrize("options", [{}, {"axis": -1, "scale": False}, {"use_global_stats": True}])
def test_one_step_or_two(options):
    x = mx.nd.random.normal(shape=(4, 3, 5, 6))
    with mock.patch.object(
        RectifiedNorm, "infer", side_effect=RectifiedNorm.infer, autospec=True
    ) as fused:
        apart = trained(x, True, options)
        assert not fused.called
        together = trained(x, False, options)
        assert fused.called != ("use_global_stats" in options)
    for found, expected in zip(together, apart, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
