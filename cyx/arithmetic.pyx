"""The commonest elementwise arithmetic, without NumPy's cost per call and on every thread."""

cimport numpy as cnp
from cython cimport floating

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

from mxops._cyx.memory import empty

cnp.import_array()

cdef extern from *:
    """
    /* These loops are bound by memory, and simple enough to leave to the vectoriser. */
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

cpdef enum Operation:
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE

cdef enum:
    JOB_SIZE = 8192

# An array's elements, or one value for all of them if `data` is NULL.
cdef struct Operand:
    const void *data
    double value

cdef struct Call:
    Operation operation
    Operand x
    Operand y
    void *out
    index_t size
    bint is_double


cdef inline floating apply(Operation operation, floating x, floating y) noexcept nogil:
    if operation == ADD:
        return x + y
    if operation == SUBTRACT:
        return x - y
    if operation == MULTIPLY:
        return x * y
    return x / y


cdef inline void sweep(
    Operation operation, const Call *call, floating *out, index_t start, index_t stop
) noexcept nogil:
    cdef const floating *x = <const floating *>call.x.data
    cdef const floating *y = <const floating *>call.y.data
    cdef floating value = <floating>(call.x.value if x == NULL else call.y.value)
    cdef index_t i
    if x == NULL:
        for i in range(start, stop):
            out[i] = apply[floating](operation, value, y[i])
    elif y == NULL:
        for i in range(start, stop):
            out[i] = apply[floating](operation, x[i], value)
    else:
        for i in range(start, stop):
            out[i] = apply[floating](operation, x[i], y[i])


cdef void dispatch(const Call *call, floating *out, index_t start, index_t stop) noexcept nogil:
    """Name the operation as a constant, so that each gets loops without a branch."""
    if call.operation == ADD:
        sweep(ADD, call, out, start, stop)
    elif call.operation == SUBTRACT:
        sweep(SUBTRACT, call, out, start, stop)
    elif call.operation == MULTIPLY:
        sweep(MULTIPLY, call, out, start, stop)
    else:
        sweep(DIVIDE, call, out, start, stop)


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    cdef index_t start = job * JOB_SIZE, stop = min(start + JOB_SIZE, call.size)
    if call.is_double:
        dispatch(call, <double *>call.out, start, stop)
    else:
        dispatch(call, <float *>call.out, start, stop)


cdef bint read_operand(source, cnp.ndarray like, Operand *operand) except -1:
    """Describe a number, or an array that matches `like`. Gives False for anything else."""
    operand.data, operand.value = NULL, 0
    if type(source) is float or (type(source) is int and -(1 << 53) < source < (1 << 53)):
        operand.value = source
        return True
    if not cnp.PyArray_CheckExact(source):
        return False
    cdef cnp.ndarray array = source
    cdef char *data = cnp.PyArray_BYTES(array)
    if cnp.PyArray_TYPE(array) != cnp.PyArray_TYPE(like) or not cnp.PyArray_ISCARRAY_RO(array):
        return False
    if not cnp.PyArray_SAMESHAPE(array, like):
        if cnp.PyArray_NDIM(array):
            return False
        operand.value = (<double *>data)[0] if is_double(array) else (<float *>data)[0]
        return True
    operand.data = data
    return True


cdef inline bint is_double(cnp.ndarray array) noexcept:
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64


def compute(int operation, x, y):
    """Combine float32 or float64 arrays of one shape, or one with a number. Others give None."""
    cdef Call call
    cdef cnp.ndarray like = x if cnp.PyArray_CheckExact(x) else y
    if not (is_double(like) or cnp.PyArray_TYPE(like) == cnp.NPY_FLOAT32):
        return None
    if not (read_operand(x, like, &call.x) and read_operand(y, like, &call.y)):
        return None
    if call.x.data == NULL and call.y.data == NULL:
        return None
    cdef cnp.ndarray out = empty((<object>like).shape, (<object>like).dtype)
    call.operation, call.is_double = <Operation>operation, is_double(like)
    call.out, call.size = cnp.PyArray_DATA(out), cnp.PyArray_SIZE(out)
    parallel_for(run_job, &call, ceil_div(call.size, JOB_SIZE), 0, 0.4 * <double>call.size)
    return out
