"""A deconvolution 20 million pixels wide, forward and backward, in bounded memory."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

from mxops import autograd, np, npx
from mxops.util import use_np

WIDTH = 20_000_000
MEMORY_LIMIT = 1.8 * 2**30  # input, output and gradient alone take 1.64 GiB


@use_np
def deconvolve_and_differentiate():
    """Give the peak memory of this process, in bytes."""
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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def test_wide_deconvolution():
    # In a process of its own, so that the peak is this test's alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        assert process.submit(deconvolve_and_differentiate).result() < MEMORY_LIMIT
