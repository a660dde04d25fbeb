"""Discrete Fourier transforms, and the frequencies that their results stand for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from mxops._backend import strided
from mxops._backend.interface import Buffer
from mxops._base import blocks, modes
from mxops._base.attributes import (
    ShapeLike,
    parse_axis,
    parse_choice,
    parse_float,
    parse_int,
    parse_ints,
)
from mxops._base.devices import Context
from mxops._base.dtypes import (
    FLOAT32,
    INEXACT,
    DTypeLike,
    accumulator,
    complex_dtype,
    parse_dtype,
    real_dtype,
    require_float,
    require_real,
)
from mxops._base.errors import ArgumentError
from mxops._base.geometry import Shape
from mxops._core.array import Array, Spec
from mxops._core.primitive import Primitive, vjp
from mxops._core.registry import Operator, operator
from mxops._ops import maths
from mxops._ops.arrange import with_size
from mxops._ops.channels import spread
from mxops._ops.copies import as_dtype, copy
from mxops._ops.creation import filled, np_array
from mxops._ops.padding import padded
from mxops._ops.parts import FromParts, ToParts
from mxops._ops.reorder import roll

Norm = Literal["backward", "ortho", "forward"]  # the direction that divides by the length
Lengths = Sequence[tuple[int, int | None]]  # each axis, and the length of its signal if given

_OPPOSITE: dict[Norm, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


@dataclass
class _Transform(Primitive):
    """A transform along one axis, of signals of `length` points."""

    axis: int
    length: int
    norm: Norm
    function: ClassVar[str]  # in `numpy.fft`

    def forward(self, out: Buffer, x: Buffer) -> None:
        lines = with_size(x.shape, self.axis, 1)
        tile = blocks.contiguous_tile((*lines, self.length))[:-1]
        for block in blocks.tiles(lines, tile if blocks.on_host(x) else lines):
            key = (*block[: self.axis], slice(None), *block[self.axis + 1 :])
            self._compute(out[key], x[key])

    def _compute(self, out: Buffer, x: Buffer) -> None:
        transform, length = getattr(np.fft, self.function), self.length
        # NumPy does an unscaled transform in double precision, which takes three times as long.
        # Dividing by a power of two and multiplying back avoids that, and is exact.
        unscaled = self.norm == ("forward" if self.function.startswith("i") else "backward")
        if unscaled and real_dtype(x.dtype) == FLOAT32 and length.bit_count() == 1:
            scaled = transform(x, length, self.axis, _OPPOSITE[self.norm])
            np.multiply(scaled, length, out=out)
        else:
            strided.assign(out, transform(x, length, self.axis, self.norm))

    def _adjoint(self, kind: type[_Transform]) -> _Transform:
        return kind(self.axis, self.length, _OPPOSITE[self.norm])

    def _weigh_mirrored(self, spectrum: Array, weight: float) -> Array:
        """Scale the bins of a half spectrum that also stand for a negative frequency."""
        weights = np.ones(self.length // 2 + 1)
        weights[1 : (self.length + 1) // 2] = weight
        factors = filled(weights.shape, weights, spectrum._dtype, spectrum._device)
        return maths.multiply(spectrum, spread(factors, spectrum.ndim, self.axis))


class Fft(_Transform):
    function = "fft"

    def infer(self, x: Array) -> Spec:
        return x.shape, x._dtype

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self._adjoint(InverseFft)(g)


class InverseFft(Fft):
    function = "ifft"

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self._adjoint(Fft)(g)


class RealFft(_Transform):
    function = "rfft"

    def infer(self, x: Array) -> Spec:
        return with_size(x.shape, self.axis, self.length // 2 + 1), complex_dtype(x._dtype)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self._adjoint(InverseRealFft)(self._weigh_mirrored(g, 0.5))


class InverseRealFft(_Transform):
    function = "irfft"

    def infer(self, x: Array) -> Spec:
        return with_size(x.shape, self.axis, self.length), real_dtype(x._dtype)

    def forward(self, out: Buffer, x: Buffer) -> None:
        if not blocks.on_host(x):  # cuFFT need not ignore what a real signal's spectrum cannot hold
            x = x.copy()
            for own_mirror in {0} if self.length % 2 else {0, self.length // 2}:
                np.swapaxes(x.imag, 0, self.axis)[own_mirror : own_mirror + 1] = 0
        super().forward(out, x)

    @vjp("x")
    def grad(self, g: Array) -> Array:
        return self._weigh_mirrored(self._adjoint(RealFft)(g), 2)


def resized(x: Array, axis: int, size: int) -> Array:
    """Crop the end of an axis, or extend it with zeros, unless it has that size already."""
    if x.shape[axis] == size:
        return x
    return padded(x, tuple((0, size - n if i == axis else 0) for i, n in enumerate(x.shape)))


def _inexact(x: Array) -> Array:
    """Convert to single precision at least."""
    return as_dtype(x, accumulator(x._dtype) if x._dtype in INEXACT else modes.default_float())


def _along(kind: type[_Transform], x: Array, axis: int, length: int | None, norm: Norm) -> Array:
    size, is_half = x.shape[axis], kind is InverseRealFft
    if length is None:
        length = 2 * (size - 1) if is_half else size
    if length < 1:
        raise ArgumentError(f"axis {axis} of shape {x.shape} gives a signal of no points")
    x = resized(_inexact(x), axis, length // 2 + 1 if is_half else length)
    return kind(axis, length, norm)(x if kind is RealFft else as_dtype(x, complex_dtype(x._dtype)))


def _along_each(kind: type[Fft], x: Array, lengths: Lengths, norm: Norm) -> Array:
    for axis, length in reversed(lengths):
        x = _along(kind, x, axis, length, norm)
    return x


def _fft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Compute the discrete Fourier transform"""
    return _along_each(Fft, x, lengths, norm)


def _ifft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Compute the inverse discrete Fourier transform"""
    return _along_each(InverseFft, x, lengths, norm)


def _rfft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Transform real data to the non-negative half of its spectrum"""
    require_real("a", x._dtype)
    return _fft(_along(RealFft, x, *lengths[-1], norm), lengths[:-1], norm)


def _irfft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Rebuild real data from the non-negative half of its spectrum"""
    return _along(InverseRealFft, _ifft(x, lengths[:-1], norm), *lengths[-1], norm)


def _hfft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Transform half of a Hermitian signal to its real spectrum"""
    return _irfft(maths.conjugate(x), lengths, _OPPOSITE[norm])


def _ihfft(x: Array, lengths: Lengths, norm: Norm) -> Array:
    """Rebuild half of a Hermitian signal from its real spectrum"""
    return maths.conjugate(_rfft(x, lengths, _OPPOSITE[norm]))


def _parse_norm(norm: Any) -> Norm:
    return "backward" if norm is None else parse_choice("norm", norm, tuple(_OPPOSITE))


def _parse_lengths(shape: Shape, s: ShapeLike, axes: ShapeLike) -> Lengths:
    sizes = parse_ints("s", s)
    named = range(-len(shape if s is None else sizes), 0) if axes is None else axes
    chosen = [parse_axis("axes", axis, len(shape)) for axis in parse_ints("axes", named)]
    if not chosen:
        raise ArgumentError(f"there is no axis to transform: shape {shape}, s {s}, axes {axes}")
    if s is None:
        return [(axis, None) for axis in chosen]
    if len(sizes) != len(chosen):
        raise ArgumentError(f"s {s} and axes {axes} differ in length")
    pairs = zip(chosen, sizes, strict=True)
    return [(axis, shape[axis] if n == -1 else parse_int("s", n, 1)) for axis, n in pairs]


def _forms(transform: Callable[[Array, Lengths, Norm], Array]) -> list[Operator]:
    """Make the operators of a transform along one axis, two, and any number."""

    def one(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
        """along one axis, for signals cropped or padded to `n` points."""
        length = None if n is None else parse_int("n", n, 1)
        return transform(a, [(parse_axis("axis", axis, a.ndim), length)], _parse_norm(norm))

    def two(
        a: Array, s: ShapeLike = None, axes: ShapeLike = (-2, -1), norm: str | None = None
    ) -> Array:
        """along two axes, for signals cropped or padded to shape `s`."""
        return many(a, s, axes, norm)

    def many(
        a: Array, s: ShapeLike = None, axes: ShapeLike = None, norm: str | None = None
    ) -> Array:
        """along `axes`, or all, for signals cropped or padded to shape `s`."""
        return transform(a, _parse_lengths(a.shape, s, axes), _parse_norm(norm))

    bodies: dict[str, Operator] = {"": one, "2": two, "n": many}
    for suffix, body in bodies.items():
        body.__name__ = body.__qualname__ = transform.__name__[1:] + suffix
        body.__doc__ = f"{transform.__doc__}, {body.__doc__}"
    return [operator(f"_npi_{body.__name__}")(body) for body in bodies.values()]


fft, fft2, fftn = _forms(_fft)
ifft, ifft2, ifftn = _forms(_ifft)
rfft, rfft2, rfftn = _forms(_rfft)
irfft, irfft2, irfftn = _forms(_irfft)
hfft, hfft2, hfftn = _forms(_hfft)
ihfft, ihfft2, ihfftn = _forms(_ihfft)


def _shifted(x: Array, axes: ShapeLike, direction: int) -> Array:
    named = range(x.ndim) if axes is None else parse_ints("axes", axes)
    chosen = tuple(parse_axis("axes", axis, x.ndim) for axis in named)
    shifts = tuple(direction * (x.shape[axis] // 2) for axis in chosen)
    return roll(x, shifts, chosen) if chosen else copy(x)


@operator("_npi_fftshift")
def fftshift(x: Array, axes: ShapeLike = None) -> Array:
    """Move the zero frequency to the middle of `axes`, or of all."""
    return _shifted(x, axes, 1)


@operator("_npi_ifftshift")
def ifftshift(x: Array, axes: ShapeLike = None) -> Array:
    """Undo `fftshift`."""
    return _shifted(x, axes, -1)


def _frequencies(name: str, n: int, d: float, ctx: Context | None, dtype: DTypeLike) -> Array:
    count, spacing = parse_int("n", n, 1), parse_float("d", d)
    if not spacing:
        raise ArgumentError(f"d must not be 0, got {d!r}")
    wanted = parse_dtype(dtype, modes.default_float())
    require_float("dtype", wanted)
    return np_array(getattr(np.fft, name)(count, spacing), wanted, ctx)


def fftfreq(n: int, d: float = 1.0, ctx: Context | None = None, dtype: DTypeLike = None) -> Array:
    """Give the frequency of each bin of `fft`, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, ctx, dtype)


def rfftfreq(n: int, d: float = 1.0, ctx: Context | None = None, dtype: DTypeLike = None) -> Array:
    """Give the frequency of each bin of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, ctx, dtype)


def _check_interleaved(data: Array, compute_size: int) -> None:
    require_float("data", data._dtype)
    parse_int("compute_size", compute_size, 1)  # MXNet's batch size, which changes no result
    if not data.ndim:
        raise ArgumentError("data must have at least one dimension, got shape ()")


@operator("_contrib_fft")
def interleaved_fft(data: Array, compute_size: int = 128) -> Array:
    """Transform real data along the last axis. Real and imaginary parts alternate in the result."""
    _check_interleaved(data, compute_size)
    return as_dtype(ToParts(data.ndim - 1)(fft(data)), data._dtype)


@operator("_contrib_ifft")
def interleaved_ifft(data: Array, compute_size: int = 128) -> Array:
    """Give the real part of the inverse of `contrib.fft`, without dividing by the length."""
    _check_interleaved(data, compute_size)
    if data.shape[-1] % 2:
        raise ArgumentError(f"data must have a last axis of even size, got shape {data.shape}")
    signal = ifft(FromParts(data.ndim - 1)(_inexact(data)), norm="forward")
    return as_dtype(signal, data._dtype)
