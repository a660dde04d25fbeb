# Spans of indices, and access to arrays in any storage format.

cimport numpy as cnp
from libc.math cimport INFINITY, isnan

from mxops._cyx.buffers cimport data_of, format_of
from mxops._cyx.index cimport ceil_div, index_t, round_up
from mxops._cyx.lanewise cimport *
from mxops._cyx.simd cimport *
from mxops._cyx.threads cimport Task, parallel_for

cdef struct Span:
    index_t first
    index_t size

cdef struct Array:
    char *data
    int format


cdef inline Span between(index_t first, index_t last) noexcept nogil:
    return Span(first, max(last - first, 0))


cdef inline index_t end_of(Span span) noexcept nogil:
    return span.first + span.size


cdef inline Span overlap(Span a, Span b) noexcept nogil:
    return between(max(a.first, b.first), min(end_of(a), end_of(b)))


cdef inline Span part_of(Span whole, index_t size, index_t number) noexcept nogil:
    return overlap(Span(whole.first + number * size, size), whole)


cdef inline Array array_of(cnp.ndarray array) noexcept:
    return Array(<char *>data_of(array), NATIVE if array is None else format_of(array))


cdef inline index_t shape_of(cnp.ndarray array, int axis) noexcept:
    return <index_t>cnp.PyArray_DIM(array, axis)


cdef inline Array native(const void *data) noexcept nogil:
    return Array(<char *>data, NATIVE)


cdef inline bint is_stored_as(Array array, int format) noexcept nogil:
    """Test for a 16-bit format, in a way that drops its code from float64 builds."""
    return sizeof(real) == 4 and array.format == format


cdef inline index_t item_bytes(Array array) noexcept nogil:
    return <index_t>sizeof(real) if array.format == NATIVE else 2


cdef inline Array shifted(Array array, index_t elements) noexcept nogil:
    return Array(array.data + elements * item_bytes(array), array.format)


cdef inline int lanes_within(index_t remaining) noexcept nogil:
    return <int>min(remaining, <index_t>LANES)


cdef inline vec read_part(Array array, index_t at, int lanes) noexcept nogil:
    """Load the first `lanes` lanes, and zero in the rest."""
    return load_as(array.format, array.data, at, 0, lanes)


cdef inline void write_part(Array array, index_t at, vec value, int lanes) noexcept nogil:
    store_as(array.format, array.data, at, value, 0, lanes)


cdef inline vec read(Array array, index_t at, int lanes) noexcept nogil:
    """Like `read_part`, for loops in which most vectors are whole."""
    if lanes == LANES and array.format == NATIVE:
        return load(<real *>array.data + at)
    return read_part(array, at, lanes)


cdef inline void write(Array array, index_t at, vec value, int lanes) noexcept nogil:
    if lanes == LANES and array.format == NATIVE:
        store(<real *>array.data + at, value)
    else:
        write_part(array, at, value, lanes)


cdef inline double read_one(Array array, index_t at) noexcept nogil:
    if array.format == NATIVE:
        return (<real *>array.data)[at]
    return first_lane(read(array, at, 1))


cdef inline void write_one(Array array, index_t at, double value) noexcept nogil:
    if array.format == NATIVE:
        (<real *>array.data)[at] = <real>value
    else:
        write(array, at, splat(<real>value), 1)


cdef inline void fetch(Array array, index_t at) noexcept nogil:
    """Prefetch. The address may lie past the array, so it is formed as an integer."""
    prefetch_near(<void *>(<size_t>array.data + <size_t>(at * item_bytes(array))))


cdef inline vec first_lanes(vec value, int lanes, real others) noexcept nogil:
    if lanes == LANES:
        return value
    return vselect(igreater(isplat(lanes), iota()), value, splat(others))


cdef inline void fill(real *buffer, index_t size, real value) noexcept nogil:
    """Fill scratch memory, up to the end of the last vector."""
    cdef index_t v
    for v in range(ceil_div(size, LANES)):
        store(buffer + v * LANES, splat(value))
