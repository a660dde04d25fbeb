"""The short-time Fourier transform and its inverse, with PyTorch's arguments.

Frames are the columns of `im2col`, and `col2im` overlaps and adds them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.attributes import parse_bool, parse_choice, parse_int
from mxops._base.dtypes import COMPLEXES, DType, accumulator, real_dtype, require_inexact
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array, Spec, spec_of
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import operator
from mxops._ops import fourier, maths
from mxops._ops.broadcast import Broadcast
from mxops._ops.columns import col2im, im2col
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled
from mxops._ops.padding import PadMode, padded
from mxops._ops.parts import ToParts
from mxops._ops.promotion import common_dtype

_PAD_MODES: dict[str, PadMode] = {
    "reflect": "reflect",
    "constant": "constant",
    "replicate": "edge",
    "circular": "wrap",
}
_LEAST_ENVELOPE = 1e-11


class _Framing(NamedTuple):
    size: int
    hop: int
    win_length: int


def _parse_framing(n_fft: Any, hop_length: Any, win_length: Any) -> _Framing:
    size = parse_int("n_fft", n_fft, 1)
    hop = parse_int("hop_length", size // 4 if hop_length is None else hop_length, 1)
    width = size if win_length is None else parse_int("win_length", win_length, 1)
    if width > size:
        raise ArgumentError(f"win_length must be at most n_fft {size}, got {win_length}")
    return _Framing(size, hop, width)


def _parse_flag(name: str, value: Any, default: bool) -> bool:
    return default if value is None else parse_bool(name, value)


def _parse_norm(normalized: Any) -> str:
    return "ortho" if parse_bool("normalized", normalized) else "backward"


def _working_dtype(data: Array, window: Array | None) -> DType:
    return accumulator(common_dtype([x._dtype for x in (data, window) if x is not None]))


def _taper(window: Array | None, framing: _Framing, dtype: DType, data: Array) -> Array:
    """Give the window as a column, centred in a frame. None is the rectangular one."""
    size, _, width = framing
    if window is None:
        window = filled((width,), 1, dtype, data._device)
    if window.shape != (width,):
        raise ArgumentError(
            f"window must have shape (win_length,) = {(width,)}, got {window.shape}"
        )
    before = (size - width) // 2
    return view(padded(as_dtype(window, dtype), ((before, size - width - before),)), (size, 1))


def _extended(signals: Array, width: int, pad_mode: Any) -> Array:
    mode = _PAD_MODES[parse_choice("pad_mode", pad_mode, tuple(_PAD_MODES))]
    length = signals.shape[-1]
    if width > {"reflect": length - 1, "wrap": length}.get(mode, width):
        raise ArgumentError(f"pad_mode {pad_mode!r} cannot extend {length} samples by {width}")
    return padded(signals, ((0, 0), (0, 0), (width, width)), mode)


@operator("_npx_stft")
def stft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Array:
    """Transform windowed frames of a signal, or a batch of them, to (..., frequencies, frames).

    Real input needs `return_complex`. With False, a last axis holds real and imaginary parts.
    """
    require_inexact("input", input._dtype)
    if input.ndim not in (1, 2):
        raise ArgumentError(f"input must have 1 or 2 dimensions, got shape {input.shape}")
    size, hop, width = framing = _parse_framing(n_fft, hop_length, win_length)
    dtype = _working_dtype(input, window)
    is_complex = dtype in COMPLEXES
    if return_complex is None and not is_complex:
        raise ArgumentError("return_complex is required for real input; pass True")
    is_half = _parse_flag("onesided", onesided, not is_complex)
    if is_half and is_complex:
        raise ArgumentError("onesided must be False if the input or the window is complex")

    batch, length = input.shape[:-1], input.shape[-1]
    signals = view(as_dtype(input, dtype), (*(batch or (1,)), 1, length))
    if parse_bool("center", center):
        if align_to_window is not None:
            raise ArgumentError(f"align_to_window={align_to_window} needs center=False")
        signals = _extended(signals, size // 2, pad_mode)
    if size > signals.shape[-1]:
        raise ArgumentError(f"n_fft {size} is more than the {signals.shape[-1]} samples")
    if _parse_flag("align_to_window", align_to_window, False):
        before = (size - width) // 2
        signals = padded(signals, ((0, 0), (0, 0), (before, size - width - before)))

    frames = im2col(signals, size, hop)
    if window is not None or width < size:
        frames = maths.multiply(frames, _taper(window, framing, dtype, input))
    spectra = (fourier.rfft if is_half else fourier.fft)(frames, None, 1, _parse_norm(normalized))
    shape = batch + spectra.shape[1:]
    if _parse_flag("return_complex", return_complex, True):
        return view(spectra, shape)
    return view(ToParts(2)(spectra), (*shape, 2))


class _Nonvanishing(Primitive):
    """A copy of the overlapped squares of a window, once they are known to be safe to divide by."""

    def infer(self, x: Array) -> Spec:
        return spec_of(x)

    def forward(self, out: Buffer, x: Buffer) -> None:
        sizes = np.absolute(x)
        if sizes.min() < _LEAST_ENVELOPE:
            raise ArgumentError(
                f"the windows overlap and add to zero at sample {int(sizes.argmin())}, "
                "so it cannot be rebuilt; use a shorter hop_length, center=True or another window"
            )
        out[...] = x

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return g


def _overlapped(frames: Array, hop: int, start: int, length: int) -> Array:
    """Add up frames, and keep `length` samples from `start`, or as many as there are."""
    batch, size, count = frames.shape
    total = size + hop * (count - 1)
    signals = view(col2im(frames, total, size, hop), (batch, total))
    return padded(signals, ((0, 0), (-start, min(start + length - total, 0))))


@operator("_npx_istft")
def istft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Array:
    """Rebuild the signal whose `stft` is nearest to (..., frequencies, frames).

    `length` crops the result, or extends it with zeros.
    """
    if input._dtype not in COMPLEXES:
        raise ArgumentTypeError(f"input must be complex, got {input._dtype}")
    if input.ndim not in (2, 3) or not input.shape[-1]:
        raise ArgumentError(f"input must have 2 or 3 dimensions and a frame, got {input.shape}")
    size, hop, width = framing = _parse_framing(n_fft, hop_length, win_length)
    if hop > width:
        raise ArgumentError(f"hop_length must be at most win_length {width}, got {hop}")
    batch, (bins, count) = input.shape[:-2], input.shape[-2:]
    is_half = _parse_flag("onesided", onesided, bins != size)
    if bins != (needed := size // 2 + 1 if is_half else size):
        raise ArgumentError(
            f"input must have {needed} frequencies for n_fft {size} and onesided={is_half}, "
            f"got shape {input.shape}"
        )
    is_complex = parse_bool("return_complex", return_complex)
    if is_complex and is_half:
        raise ArgumentError("return_complex=True needs a spectrum that is not onesided")
    if not is_complex and window is not None and window._dtype in COMPLEXES:
        raise ArgumentTypeError("a complex window needs return_complex=True")
    start = size // 2 if parse_bool("center", center) else 0
    whole = size + hop * (count - 1) - 2 * start
    kept = whole if length is None else parse_int("length", length, 0)

    dtype = _working_dtype(input, window)
    taper = _taper(window, framing, dtype if is_complex else real_dtype(dtype), input)
    spectra = view(as_dtype(input, dtype), (*(batch or (1,)), bins, count))
    inverse = fourier.ifft if is_complex else fourier.irfft
    frames = maths.multiply(inverse(spectra, size, 1, _parse_norm(normalized)), taper)
    squares = Broadcast((1, size, count))(maths.square(taper))
    envelope = _Nonvanishing()(_overlapped(squares, hop, start, kept))
    signals = maths.divide(_overlapped(frames, hop, start, kept), envelope)
    return view(fourier.resized(signals, 1, kept), (*batch, kept))
