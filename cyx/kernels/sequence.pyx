"""The steps of recurrent layers, and the CTC loss. Arrays are stored in the build's precision."""

include "elements.pxi"
include "nonlinear/exponential.pxi"
include "nonlinear/activation.pxi"
include "sequence/cells.pxi"
include "sequence/ctc.pxi"
