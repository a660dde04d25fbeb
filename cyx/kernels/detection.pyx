"""Bounding boxes. Arrays are stored in the build's precision, and may be empty."""

from libc.math cimport NAN, exp, expf, log, logf, nextafter, nextafterf, trunc
from libc.stdint cimport int64_t

cdef extern from *:
    """
    /* Cython writes conversions to Python, never called, for each struct that is inside another. */
    #pragma GCC diagnostic ignored "-Wunused-function"
    """

include "elements.pxi"
include "nonlinear/exponential.pxi"
include "detection/overlap.pxi"
include "detection/ranking.pxi"
include "detection/coding.pxi"
include "detection/suppression.pxi"
include "detection/matching.pxi"
include "detection/targets.pxi"
include "detection/detections.pxi"
include "detection/proposals.pxi"
