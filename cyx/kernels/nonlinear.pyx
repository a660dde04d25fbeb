"""Activations and softmax, which share their exponential."""

include "elements.pxi"
include "exponential.pxi"
include "activation.pxi"
include "softmax.pxi"
