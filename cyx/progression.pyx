"""Arithmetic progressions, in one pass and on every thread."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

cdef enum:
    JOB_SIZE = 8192

ctypedef fused whole:  # unsigned, so that they wrap
    uint32_t
    uint64_t

cdef struct Call:
    void *out
    index_t size
    int out_type
    double start
    double step
    uint64_t whole_start
    uint64_t whole_step


cdef void count_floats(const Call *call, floating *out, index_t first, int count) noexcept nogil:
    cdef double start = call.start, step = call.step
    cdef int i  # narrow, since only those convert in vectors
    for i in range(count):
        out[first + i] = <floating>(start + (<double>first + i) * step)


cdef void count_wholes(const Call *call, whole *out, index_t first, int count) noexcept nogil:
    cdef whole value = <whole>(call.whole_start + <uint64_t>first * call.whole_step)
    cdef whole step = <whole>call.whole_step
    cdef index_t i
    for i in range(first, first + count):
        out[i] = value
        value += step


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef index_t first = job * JOB_SIZE
    cdef int count = <int>min(call.size - first, <index_t>JOB_SIZE)
    if call.out_type == cnp.NPY_FLOAT32:
        count_floats(call, <float *>call.out, first, count)
    elif call.out_type == cnp.NPY_FLOAT64:
        count_floats(call, <double *>call.out, first, count)
    elif call.out_type == cnp.NPY_INT32:
        count_wholes(call, <uint32_t *>call.out, first, count)
    else:
        count_wholes(call, <uint64_t *>call.out, first, count)


def count(cnp.ndarray out, start, step):
    """Fill `out` with `start + i * step`. Gives False for a dtype or layout that it cannot do."""
    cdef Call call
    call.out_type = cnp.PyArray_TYPE(out)
    call.out, call.size = cnp.PyArray_DATA(out), cnp.PyArray_SIZE(out)
    if not cnp.PyArray_ISCARRAY(out):
        return False
    if call.out_type in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
        call.start, call.step = start, step
    elif call.out_type in (cnp.NPY_INT32, cnp.NPY_INT64) and type(start) is type(step) is int:
        call.whole_start, call.whole_step = <uint64_t><int64_t>start, <uint64_t><int64_t>step
    else:
        return False
    parallel_for(run_job, &call, ceil_div(call.size, JOB_SIZE), 0, <double>call.size)
    return True
