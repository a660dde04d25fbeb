"""Reductions and running sums along the middle of (outer, length, inner), and row normalisation."""

include "elements.pxi"

from libc.math cimport sqrt

cdef enum:
    JOB_ELEMENTS = 16_384
    MOST_COLUMNS = 1024  # of a job whose lanes run across `inner`
    BAND = 8  # rows read side by side; more would evict each other from the cache

include "reductions/terms.pxi"
include "reductions/folds.pxi"
include "reductions/row_norm.pxi"
