"""A deconvolution 20 million pixels wide, forward and backward, in bounded memory."""

from mxops import autograd, np, npx
from mxops.util import use_np

WIDTH = 20_000_000


@use_np
def test_wide_deconvolution(budget):
    budget(1.5 * 2**30, elements=16 * (WIDTH + 3))  # with the workspace, under 1.8 GiB
    data, weight = np.ones((1, 3, 1, WIDTH)), np.ones((3, 4, 4, 4))
    data.attach_grad()
    with autograd.record():
        out = npx.deconvolution(data=data, weight=weight, num_filter=4, kernel=(4, 4), no_bias=True)
    assert out.shape == (1, 4, 4, WIDTH + 3)
    assert out[0][0][2][4] == 12
    assert out[0, -1, -1, -5:].tolist() == [12, 12, 9, 6, 3]
    assert data.grad.shape == data.shape
    assert data.grad.min() == data.grad.max() == 0

    out.backward()
    assert data.grad.min() == data.grad.max() == 64
