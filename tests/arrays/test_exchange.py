"""Sharing memory with NumPy, CuPy and PyTorch."""

import numpy as np
import pytest

import mxops as mx
from mxops import nd, npx

on_a_real_gpu = pytest.mark.parametrize(
    "gpu", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)

IMPORTS_WRITABLE = np.lib.NumpyVersion(np.__version__) >= "2.2.5"


def test_dlpack_with_numpy():
    values = np.arange(6.0).reshape(2, 3)
    x = npx.from_dlpack(values)
    values[0, 0] = 7
    assert type(x) is mx.np.ndarray and x[0, 0] == 7
    assert np.shares_memory(np.from_dlpack(npx.from_numpy(values)), values)
    if IMPORTS_WRITABLE:  # a read-only array cannot be exported again
        assert np.shares_memory(np.from_dlpack(x), values)
    assert not hasattr(x, "__cuda_array_interface__")


def test_a_capsule_serves_once():
    x = nd.ones(3)
    capsule = x.to_dlpack_for_write()
    y = nd.from_dlpack(capsule)
    x += 1
    assert y.tolist() == [2, 2, 2]
    with pytest.raises(TypeError, match="unused"):
        nd.from_dlpack(capsule)


@pytest.mark.skipif(not IMPORTS_WRITABLE, reason="it shares read-only")
def test_exported_weights_are_not_cached():
    x, w = nd.ones((1, 16, 8, 8)), nd.ones((16, 16, 3, 3))
    assert nd.Convolution(x, w, kernel=3, num_filter=16).mean().item() == 144
    twin = nd.from_dlpack(w)
    twin *= 2
    assert nd.Convolution(x, w, kernel=3, num_filter=16).mean().item() == 288


def test_what_cannot_be_shared_is_refused():
    with pytest.raises(ValueError, match="C-contiguous"):
        nd.from_dlpack(np.ones((3, 3))[:, :2])
    with pytest.raises(BufferError, match=r"to_dlpack: .*bfloat16") as caught:
        nd.ones(2, dtype="bfloat16").to_dlpack_for_read()
    assert isinstance(caught.value, mx.MXNetError)


@on_a_real_gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_sharing_on_a_gpu(library, gpu):
    other = pytest.importorskip(library)
    x = nd.arange(4)
    views = (
        other.from_dlpack(x),
        other.asarray(x, **({"device": "cuda"} if library == "torch" else {})),
    )
    views[0][0], views[1][1] = 5, 6
    assert x.tolist() == [5, 6, 2, 3]
    back, copy = nd.from_dlpack(views[0]), mx.np.array(views[0][::2])
    back += nd.from_dlpack(nd.ones(4).to_dlpack_for_read())
    assert back.ctx == copy.ctx == gpu and x.tolist() == [6, 7, 3, 4] and copy.tolist() == [5, 2]


@on_a_real_gpu
def test_kernels_run_on_the_current_stream(gpu):
    import cupy

    x = nd.ones((8, 32, 64, 64))
    x.wait_to_read()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(20):
            x = nd.Pooling(x + 1, kernel=3, pad=1)
        assert x.mean().item() == 21
