"""Convolution and both its gradients, for any geometry that a plan's tables describe.

A job copies one band of the source into a sheet, multiplies it by panels of weights, perhaps
between Winograd's transforms, and copies the result out. docs/kernels.md has the design.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from mxops._cyx.buffers cimport data_of, format_of
from mxops._cyx.index cimport ceil_div, index_t, round_up
from mxops._cyx.lanewise cimport larger
from mxops._cyx.simd cimport *
from mxops._cyx.threads cimport parallel_for

import numpy as np

from mxops._cyx.memory import empty

cnp.import_array()

cdef extern from "threads.h" nogil:
    int64_t atomic_get(const int64_t *p)
    void atomic_or(int64_t *p, int64_t value)

REAL = np.dtype(f"f{sizeof(real)}")
VECTOR_LANES = LANES
VECTOR_REGISTERS = REGISTERS

include "conv/plan.pxi"
include "conv/image.pxi"
include "conv/epilogue.pxi"
include "conv/pixels.pxi"
include "conv/planes.pxi"
include "conv/agenda.pxi"
include "conv/multiply.pxi"
include "conv/sliding.pxi"
include "conv/winograd.pxi"
include "conv/guard.pxi"
include "conv/band.pxi"
include "conv/clipping.pxi"
include "conv/weights.pxi"
include "conv/forward.pxi"
include "conv/gradient.pxi"
