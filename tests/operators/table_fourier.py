"""Rows for the Fourier transforms. MXNet has none of them on the CPU."""

import numpy as np
import scipy.fft
from rows import Call, Row, between, never, normal, of, ones, pick

_PAD_MODES = {"replicate": "edge", "circular": "wrap"}
_SPECTRA = ones(5, 4, dtype=complex)


def _complex_normal(rng, shape):
    return normal(rng, shape) + 1j * normal(rng, shape)


def _transform(name, suffix):
    def sample(rng):
        data = normal(rng, between(rng, 2, 5, between(rng, 2, 3)))
        norm = pick(rng, None, "backward", "ortho", "forward")
        if not suffix:
            axis = between(rng, -2, 1)
            return Call(data, n=pick(rng, None, between(rng, 1, 7)), axis=axis, norm=norm)
        axes = pick(rng, (-2, -1), (1, 0), (0, -1) if suffix == "2" else (0,))
        return Call(data, s=pick(rng, None, between(rng, 1, 6, len(axes))), axes=axes, norm=norm)

    errors = [(Call(ones(2, 2), norm="unit"), "norm must be one of")]
    errors.append((Call(ones(2, 0, 0)), "no points"))
    if suffix:
        errors.append((Call(ones(2, 2), s=(2,), axes=(0, 1)), "differ in length"))
        errors.append((Call(ones(2, 2), s=(2, 0)), "s must be at least 1"))
    else:
        errors.append((Call(ones(2), n=0), "n must be at least 1"))
    definition = getattr(scipy.fft, name + suffix)
    options = {"draws": 5, "chooses_dtype": True, "mxnet": never, "large": of()}
    return Row(f"np.fft.{name}{suffix}", sample, definition, tuple(errors), **options)


def _interleaved_fft(data):
    return np.fft.fft(data).view(float)


def _interleaved_ifft(data):
    return np.fft.ifft(np.ascontiguousarray(data).view(complex), norm="forward").real


def _framing(rng):
    """Draw the attributes that both directions take."""
    size = between(rng, 4, 9)
    width = pick(rng, size, between(rng, 3, size))
    options = {"n_fft": size, "hop_length": between(rng, 1, 2), "win_length": width}
    options["center"] = width < size or pick(rng, True, False)
    return options | {"normalized": pick(rng, True, False), "onesided": pick(rng, True, False)}


def _sample_stft(rng):
    options = _framing(rng) | {"pad_mode": pick(rng, "reflect", "constant", *_PAD_MODES)}
    return Call(normal(rng, pick(rng, (11,), (2, 12))), **options, return_complex=False)


def _sample_istft(rng):
    options = _framing(rng)
    bins = options["n_fft"] // 2 + 1 if options["onesided"] else options["n_fft"]
    return Call(_complex_normal(rng, pick(rng, (bins, 4), (2, bins, 3))), **options)


def _rectangle(n_fft, win_length):
    return np.roll(np.arange(n_fft) < win_length, (n_fft - win_length) // 2)


def _stft(signal, n_fft, hop_length, win_length, center, normalized, onesided, pad_mode, **_):
    widths = [(0, 0)] * (signal.ndim - 1) + [(center * (n_fft // 2),) * 2]
    signal = np.pad(signal, widths, _PAD_MODES.get(pad_mode, pad_mode))
    frames = np.lib.stride_tricks.sliding_window_view(signal, n_fft, -1)[..., ::hop_length, :]
    spectra = np.fft.fft(frames * _rectangle(n_fft, win_length), norm=normalized * "ortho" or None)
    spectra = spectra[..., : n_fft // 2 + 1 if onesided else None].swapaxes(-1, -2)
    return np.stack([spectra.real, spectra.imag], -1)


def _istft(spectra, n_fft, hop_length, win_length, center, normalized, onesided):
    window, count = _rectangle(n_fft, win_length), spectra.shape[-1]
    frames = np.fft.irfft(spectra, n_fft, -2, normalized * "ortho" or None)
    envelope = np.zeros(n_fft + hop_length * (count - 1))
    signal = np.zeros(spectra.shape[:-2] + envelope.shape)
    for i in range(count):
        signal[..., i * hop_length : i * hop_length + n_fft] += frames[..., i] * window
        envelope[i * hop_length : i * hop_length + n_fft] += window
    kept = slice(n_fft // 2, -(n_fft // 2)) if center else slice(None)
    return signal[..., kept] / envelope[kept]


def _bad_stft(signal=None, **changes):
    signal = ones(12) if signal is None else signal
    return Call(signal, **{"n_fft": 8, "return_complex": True, **changes})


_STFT_ERRORS = (
    (_bad_stft(return_complex=None), "return_complex is required"),
    (_bad_stft(ones(1, 1, 12)), "1 or 2 dimensions"),
    (_bad_stft(ones(12, dtype="i4")), "got int32"),
    (_bad_stft(ones(12, dtype=complex), onesided=True), "onesided must be False"),
    (_bad_stft(n_fft=3), "hop_length must be at least 1"),
    (_bad_stft(n_fft=13, center=False), "n_fft 13 is more than the 12 samples"),
    (_bad_stft(n_fft=24), "'reflect' cannot extend 12 samples by 12"),
    (_bad_stft(win_length=9), "win_length must be at most"),
    (_bad_stft(pad_mode="edge"), "pad_mode must be one of"),
    (_bad_stft(align_to_window=True), "needs center=False"),
)
_ISTFT_ERRORS = (
    (Call(ones(5, 4), n_fft=8), "input must be complex"),
    (Call(_SPECTRA[0], n_fft=8), "2 or 3 dimensions"),
    (Call(_SPECTRA, n_fft=10), "must have 6 frequencies"),
    (Call(_SPECTRA, n_fft=8, onesided=False), "must have 8 frequencies"),
    (Call(_SPECTRA, n_fft=8, hop_length=5, win_length=4), "hop_length must be at most"),
    (Call(_SPECTRA, n_fft=8, return_complex=True), "not onesided"),
    (Call(_SPECTRA, n_fft=8, length=-1), "length must be at least"),
)

ROWS = [
    *(
        Row(f"np.fft.{name}", of(axes=[None, 0, (-1,)]), getattr(np.fft, name), mxnet=never)
        for name in ("fftshift", "ifftshift")
    ),
    Row("nd.contrib.fft", of(), _interleaved_fft, mxnet=never),
    Row(
        "nd.contrib.ifft",
        lambda rng: Call(normal(rng, (2, pick(rng, 2, 6, 8)))),
        _interleaved_ifft,
        ((Call(ones(2, 3)), "even size"),),
        mxnet=never,
        large=of(),
    ),
    Row(
        "npx.stft",
        _sample_stft,
        _stft,
        _STFT_ERRORS,
        chooses_dtype=True,
        mxnet=never,
        large=lambda rng: Call(normal(rng, (16, 16384)), n_fft=512, return_complex=True),
    ),
    *(
        _transform(name, suffix)
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for suffix in ("", "2", "n")
    ),
    Row(
        "npx.istft",
        _sample_istft,
        _istft,
        _ISTFT_ERRORS,
        chooses_dtype=True,
        mxnet=never,
        large=lambda rng: Call(_complex_normal(rng, (16, 257, 128)), n_fft=512),
    ),
]
