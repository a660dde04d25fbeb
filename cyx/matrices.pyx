"""Stacks of small matrices on every thread: triangular systems, and products."""

cimport numpy as cnp
from cython cimport floating

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

from numpy import matmul

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

cdef enum:
    PANEL = 256  # right-hand sides in a job, so that they stay in the first cache
    CALL_CYCLES = 200  # to start one product
    JOB_CYCLES = 20000

# Steps count elements. Those of `x` along a row are 1.
cdef struct System:
    const void *a
    void *x
    index_t a_steps[3]
    index_t x_steps[2]
    index_t order
    index_t sides
    bint lower
    bint is_double


cdef void solve_panel(
    const System *call, const floating *a, floating *x, index_t width
) noexcept nogil:
    cdef index_t step = call.x_steps[1], across = call.a_steps[2], done, i, j, stop, k
    cdef const floating *weights
    cdef const floating *known
    cdef floating *row
    cdef floating w0, w1, w2, w3
    for done in range(call.order):
        i = done if call.lower else call.order - 1 - done
        j = 0 if call.lower else i + 1
        stop, row, weights = j + done, x + i * step, a + i * call.a_steps[1]
        while j + 4 <= stop:
            w0, w1 = weights[j * across], weights[(j + 1) * across]
            w2, w3 = weights[(j + 2) * across], weights[(j + 3) * across]
            known = x + j * step
            for k in range(width):
                row[k] -= (w0 * known[k] + w1 * known[step + k]) + (
                    w2 * known[2 * step + k] + w3 * known[3 * step + k]
                )
            j += 4
        while j < stop:
            w0, known = weights[j * across], x + j * step
            for k in range(width):
                row[k] -= w0 * known[k]
            j += 1
        w0 = weights[i * across]
        for k in range(width):
            row[k] /= w0


cdef void solve_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const System *call = <const System *>context
    cdef index_t panels = ceil_div(call.sides, PANEL)
    cdef index_t matrix = job // panels, start = job % panels * PANEL
    cdef index_t width = min(<index_t>PANEL, call.sides - start)
    cdef index_t a = matrix * call.a_steps[0], x = matrix * call.x_steps[0] + start
    if call.is_double:
        solve_panel(call, <const double *>call.a + a, <double *>call.x + x, width)
    else:
        solve_panel(call, <const float *>call.a + a, <float *>call.x + x, width)


def substitute(cnp.ndarray a, cnp.ndarray x, bint lower):
    """Overwrite `x` with the solution of `a @ solution = x`, reading one triangle of `a`.

    Both have three axes and are float32 or float64. The rows of `x` are contiguous.
    """
    cdef System call
    cdef index_t size = cnp.PyArray_ITEMSIZE(x), count = cnp.PyArray_DIM(x, 0)
    cdef int axis
    call.a, call.x = cnp.PyArray_DATA(a), cnp.PyArray_DATA(x)
    for axis in range(3):
        call.a_steps[axis] = cnp.PyArray_STRIDE(a, axis) // size
    for axis in range(2):
        call.x_steps[axis] = cnp.PyArray_STRIDE(x, axis) // size
    call.order, call.sides = cnp.PyArray_DIM(x, 1), cnp.PyArray_DIM(x, 2)
    call.lower, call.is_double = lower, cnp.PyArray_TYPE(x) == cnp.NPY_FLOAT64
    cdef double cycles = <double>cnp.PyArray_SIZE(x) * (2 + <double>call.order / 6)
    parallel_for(solve_job, &call, count * ceil_div(call.sides, PANEL), 0, cycles)


ctypedef void (*Loop)(char **, const cnp.npy_intp *, const cnp.npy_intp *, void *) noexcept nogil

cdef struct Product:
    Loop loop
    void *loop_data
    char *buffers[3]
    cnp.npy_intp sizes[4]  # of the stack, the rows, the depth and the columns
    cnp.npy_intp steps[9]  # of each buffer along the stack, and then within each one's matrices
    index_t share


cdef void multiply_share(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Product part = (<const Product *>context)[0]
    cdef index_t start = job * part.share
    cdef int i
    for i in range(3):
        part.buffers[i] += start * part.steps[i]
    part.sizes[0] = min(part.share, <index_t>part.sizes[0] - start)
    part.loop(part.buffers, part.sizes, part.steps, part.loop_data)


def multiply(cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
    """Share NumPy's `matmul` of equal stacks, of three axes and one float dtype, among threads."""
    cdef cnp.ufunc ufunc = matmul
    cdef int i, which = matmul.types.index("{0}{0}->{0}".format((<object>out).dtype.char))
    cdef Product call
    cdef cnp.ndarray array
    call.loop, call.loop_data = <Loop><void *>ufunc.functions[which], ufunc.data[which]
    for i, array in enumerate((a, b, out)):
        call.buffers[i], call.steps[i] = cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0)
        call.steps[3 + 2 * i] = cnp.PyArray_STRIDE(array, 1)
        call.steps[4 + 2 * i] = cnp.PyArray_STRIDE(array, 2)
        call.sizes[i] = cnp.PyArray_DIM(a, i)
    call.sizes[3] = cnp.PyArray_DIM(b, 2)
    cdef index_t cycles = CALL_CYCLES + call.sizes[1] * call.sizes[2] * call.sizes[3] // 16
    call.share = ceil_div(JOB_CYCLES, cycles)
    cdef index_t count = call.sizes[0]
    parallel_for(multiply_share, &call, ceil_div(count, call.share), 0, <double>(count * cycles))
