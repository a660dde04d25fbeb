"""How the gamma distribution's quantiles move with its shape: the gradient of its draws."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, cbrt, log

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cdef enum:
    JOB_SIZE = 1024


cdef double digamma(double x) noexcept nogil:
    cdef double shift = 0
    while x < 16:
        shift -= 1 / x
        x += 1
    cdef double s = 1 / (x * x)
    return shift + log(x) - 0.5 / x - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s / 240)))


cdef double gamma_slope(double shape, double x) noexcept nogil:
    """Differentiate a quantile in the shape, by the CDF's series or Wilson and Hilferty's cube."""
    cdef double root, term = 1, n = shape, step, factor, total
    if not (0 < x < INFINITY and shape > 0):
        return 0 if x == 0 else NAN
    if shape > 1e4:
        root = cbrt(x / shape)
        return root * root * (1.5 + 1 / (6 * shape) - 0.5 * root)
    total = factor = digamma(shape + 1) - log(x)
    while n < x or term > 1e-13:
        n += 1
        step = 1 / n
        term *= x * step
        factor += step
        total += term * factor
    return total * x / shape


cdef struct Slopes:
    double *values
    const double *shapes
    index_t size


cdef void slopes_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Slopes *call = <const Slopes *>context
    cdef index_t i
    for i in range(job * JOB_SIZE, min((job + 1) * JOB_SIZE, call.size)):
        call.values[i] = gamma_slope(call.shapes[i], call.values[i])


def to_gamma_slopes(cnp.ndarray values, cnp.ndarray shapes):
    """Replace float64 gamma draws by their derivatives in `shapes`, an array like them."""
    cdef Slopes call
    call.values, call.size = <double *>cnp.PyArray_DATA(values), cnp.PyArray_SIZE(values)
    call.shapes = <const double *>cnp.PyArray_DATA(shapes)
    parallel_for(slopes_job, &call, ceil_div(call.size, JOB_SIZE), 0, <double>call.size * 200)
