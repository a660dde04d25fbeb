"""Complex arrays outside the operator table, `sign`, and what the transforms promise besides."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxops as mx

VALUES = [1 + 2j, 3 - 4j]


def test_python_numbers_make_single_precision(api, device):
    for array in api.array(VALUES), api.full(2, 1j), api.ones(2) * 1j, mx.np.asarray(1j):
        assert array.dtype == np.complex64
    assert_array_equal(api.array(VALUES).asnumpy(), VALUES)


def test_reading_and_writing_items(api, device):
    z = api.array(VALUES)
    assert complex(z[1]) == z[1].asnumpy().item() == 3 - 4j
    assert "3.-4.j" in repr(z)
    z[0] = 5j
    z *= 1j
    assert_array_equal(z[::-1].asnumpy(), [4 + 3j, -5])
    assert_array_equal(z.astype("int32").asnumpy(), [-5, 4])


def test_files_and_neighbours(tmp_path):
    z, path = mx.nd.array(VALUES), str(tmp_path / "z")
    mx.nd.save(path, {"z": z})
    shared = mx.nd.from_dlpack(np.from_dlpack(z))
    for copy in mx.nd.load(path)["z"], pickle.loads(pickle.dumps(z)), shared:
        assert_array_equal(copy.asnumpy(), z.asnumpy(), strict=True)


@pytest.mark.parametrize(
    "dtype, values, signs",
    [
        ("int8", [-128, 0, 4], [-1, 0, 1]),
        ("uint8", [0, 200], [0, 1]),
        ("float32", [-np.inf, -0.0, np.nan, 2], [-1, 0, 0, 1]),
        ("complex64", [0, 3 - 4j, complex(1, -np.inf)], [0, 0.6 - 0.8j, -1j]),
    ],
)
def test_sign_keeps_the_dtype_and_has_no_slope(api, device, dtype, values, signs):
    x = api.array(values, dtype=dtype)
    x.attach_grad()
    with mx.autograd.record():
        y = api.sign(x)
    y.backward()
    assert y.dtype == np.dtype(dtype)
    assert_allclose(y.asnumpy(), signs, rtol=1e-6)
    assert not x.grad.asnumpy().any()


def test_abs_and_angle_are_flat_at_zero(api):
    z = api.zeros(1, dtype="complex64")
    z.attach_grad()
    with mx.autograd.record():
        y = api.abs(z) + api.angle(z)
    y.backward()
    assert z.grad.asnumpy() == 0


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int32", "bool"])
def test_transforms_keep_single_precision(dtype, device):
    x = mx.np.ones((2, 16), dtype)
    for name in "fft", "ifft2", "rfftn", "ihfft":
        assert getattr(mx.np.fft, name)(x).dtype == np.complex64
    assert mx.np.fft.irfft(x).dtype == mx.np.fft.hfft(x).dtype == np.float32
    assert_allclose(mx.np.fft.rfft(x).asnumpy(), np.fft.rfft(np.ones((2, 16))), atol=1e-6)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name, device):
    for n in 1, 6, 7:
        expected = getattr(np.fft, name)(n, 0.5).astype(np.float32)
        assert_array_equal(getattr(mx.np.fft, name)(n, 0.5).asnumpy(), expected, strict=True)


def test_istft_inverts_stft(device, rng):
    x, window = mx.np.array(rng.standard_normal((2, 203), np.float32)), mx.np.hanning(24)
    spectra = mx.npx.stft(x, 32, 6, 24, window, return_complex=True)
    rebuilt = mx.npx.istft(spectra, 32, 6, 24, window, length=203)
    assert (spectra.dtype, rebuilt.dtype) == (np.complex64, np.float32)
    assert_allclose(rebuilt.asnumpy(), x.asnumpy(), atol=1e-5)


def test_istft_refuses_a_window_that_loses_samples(device):
    spectra = mx.np.ones((5, 4), "complex64")
    with pytest.raises(mx.MXNetError, match="add to zero at sample 0"):
        mx.npx.istft(spectra, 8, window=mx.np.hanning(8), center=False)
    with pytest.raises(mx.MXNetError, match="window must have shape"):
        mx.npx.istft(spectra, 8, window=mx.np.ones(7))


def test_where_with_a_condition_alone():
    rows, columns = mx.np.where(mx.np.array([[0, 1j], [2, 0]]))
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])
