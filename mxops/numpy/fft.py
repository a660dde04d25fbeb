"""Fourier transforms, as in `numpy.fft`, with gradients. Single precision stays single."""

from mxops._ops import fourier as _fourier
from mxops.numpy.multiarray import np_function as _function

fft = _function(_fourier.fft)
fft2 = _function(_fourier.fft2)
fftn = _function(_fourier.fftn)
ifft = _function(_fourier.ifft)
ifft2 = _function(_fourier.ifft2)
ifftn = _function(_fourier.ifftn)
rfft = _function(_fourier.rfft)
rfft2 = _function(_fourier.rfft2)
rfftn = _function(_fourier.rfftn)
irfft = _function(_fourier.irfft)
irfft2 = _function(_fourier.irfft2)
irfftn = _function(_fourier.irfftn)
hfft = _function(_fourier.hfft)
hfft2 = _function(_fourier.hfft2)
hfftn = _function(_fourier.hfftn)
ihfft = _function(_fourier.ihfft)
ihfft2 = _function(_fourier.ihfft2)
ihfftn = _function(_fourier.ihfftn)

fftshift = _function(_fourier.fftshift)
ifftshift = _function(_fourier.ifftshift)
fftfreq = _function(_fourier.fftfreq)
rfftfreq = _function(_fourier.rfftfreq)
