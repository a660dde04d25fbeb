"""Activations and softmax, which share their exponential."""

include "elements.pxi"
include "nonlinear/exponential.pxi"
include "nonlinear/activation.pxi"
include "nonlinear/softmax.pxi"
