"""Reading and writing by lists of places, on every thread. Sums have a fixed order."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for, thread_count

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    """

# What becomes of an index outside [0, size).
cpdef enum Mode:
    CLIP
    WRAP
    RAISE
    SIGNED  # a negative one counts from the end, and any other is an error
    SKIP  # it becomes -1, which `scatter` passes over
    KEEP

ctypedef fused index_type:
    float
    double
    int32_t
    int64_t

ctypedef fused scalar:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

cdef enum:
    JOB_SIZE = 8192
    SHORTEST_SHARED_ROW = 16  # threads that share a slab each read all its places

cdef struct Locating:
    const void *indices
    int64_t *places
    index_t count, size
    int type_number
    Mode mode
    bint appends
    bint *failed

cdef struct Unravelling:
    const int64_t *places
    const int64_t *sizes
    int64_t *out
    index_t rank, count, axis_step, step

# An array of (outer, size, inner, width) and a list of (outer, count, inner, width).
cdef struct Moving:
    void *array
    void *listed
    const int64_t *places
    const void *background
    index_t outer, size, count, inner, width
    index_t places_step, listed_step
    index_t per_job, shares
    index_t itemsize
    bint adds, is_float


cdef inline int64_t truncated(index_type index) noexcept nogil:
    if index_type is float or index_type is double:  # a cast out of range is undefined
        if not -9e18 < index < 9e18:
            return <int64_t>9e18 if index > 0 else <int64_t>-9e18
    return <int64_t>index


cdef inline void locate_as(
    Mode mode, Locating call, const index_type *indices, index_t start, index_t stop
) noexcept nogil:
    """Indices out of range may be common and come at random, so the usual cases do not branch."""
    cdef int64_t size = call.size, place
    cdef index_t i
    for i in range(start, stop):
        place = truncated(indices[i])
        if mode == CLIP:
            place = max(min(place, size - 1), 0)
        elif mode == SKIP:
            place |= -<int64_t>(<uint64_t>place >= <uint64_t>size)
        elif mode != KEEP:
            place += size & (place >> 63) if mode != RAISE else 0
            if <uint64_t>place >= <uint64_t>size:
                place %= size
                place += size & (place >> 63)
                if mode != WRAP:
                    call.failed[0] = True
        if call.appends:
            place = <int64_t>(<uint64_t>call.places[i] * size + place)
        call.places[i] = place


cdef void locate_span(
    const Locating *call, const index_type *indices, index_t start, index_t stop
) noexcept nogil:
    """Name the mode as a constant, so that each gets a loop of its own."""
    if call.mode == CLIP:
        locate_as(CLIP, call[0], indices, start, stop)
    elif call.mode == SKIP:
        locate_as(SKIP, call[0], indices, start, stop)
    elif call.mode == KEEP:
        locate_as(KEEP, call[0], indices, start, stop)
    else:
        locate_as(call.mode, call[0], indices, start, stop)


cdef void locate_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Locating *call = <const Locating *>context
    cdef index_t start = job * JOB_SIZE, stop = min(start + JOB_SIZE, call.count)
    if call.type_number == cnp.NPY_FLOAT32:
        locate_span(call, <const float *>call.indices, start, stop)
    elif call.type_number == cnp.NPY_FLOAT64:
        locate_span(call, <const double *>call.indices, start, stop)
    elif call.type_number == cnp.NPY_INT32:
        locate_span(call, <const int32_t *>call.indices, start, stop)
    else:
        locate_span(call, <const int64_t *>call.indices, start, stop)


def locate(cnp.ndarray indices, index_t size, int mode, cnp.ndarray places, bint appends):
    """Turn indices into places on an axis of `size`, and tell whether `mode` allowed them all.

    With `appends`, the axis follows those that `places` already counts through.
    """
    cdef bint failed = False
    cdef Locating call = Locating(
        cnp.PyArray_DATA(indices), <int64_t *>cnp.PyArray_DATA(places), cnp.PyArray_SIZE(places),
        size, cnp.PyArray_TYPE(indices), <Mode>mode, appends, &failed,
    )
    parallel_for(locate_job, &call, ceil_div(call.count, JOB_SIZE), 0, 3.0 * <double>call.count)
    return not failed


cdef void unravel_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef Unravelling call = (<const Unravelling *>context)[0]
    cdef index_t start = job * JOB_SIZE, stop = min(start + JOB_SIZE, call.count), i, axis
    cdef int64_t size, rest, above
    cdef double inverse
    for i in range(start, stop):
        call.out[i * call.step] = call.places[i]
    for axis in range(call.rank - 1, 0, -1):
        size = call.sizes[axis]
        inverse = 1 / <double>size
        for i in range(start, stop):
            rest = call.out[i * call.step]
            if 0 <= rest < 1LL << 48:  # a product is quicker than a quotient, and exact here
                above = <int64_t>((<double>rest + 0.5) * inverse)
            else:
                above = rest // size - (rest % size < 0)
            call.out[i * call.step] = above
            call.out[axis * call.axis_step + i * call.step] = rest - above * size


def unravel(cnp.ndarray places, cnp.ndarray sizes, cnp.ndarray out):
    """Write coordinates to a matrix of any strides, with a row for each size. All are int64."""
    cdef Unravelling call = Unravelling(
        <const int64_t *>cnp.PyArray_DATA(places), <const int64_t *>cnp.PyArray_DATA(sizes),
        <int64_t *>cnp.PyArray_DATA(out), cnp.PyArray_DIM(out, 0), cnp.PyArray_DIM(out, 1),
        cnp.PyArray_STRIDE(out, 0) // 8, cnp.PyArray_STRIDE(out, 1) // 8,
    )
    cdef double cycles = 3.0 * <double>cnp.PyArray_SIZE(out)
    parallel_for(unravel_job, &call, ceil_div(call.count, JOB_SIZE), 0, cycles)


# These take the call by value, so that their stores cannot seem to change it.
cdef void gather_span(Moving call, scalar *listed, index_t start, index_t stop) noexcept nogil:
    cdef index_t inner = call.inner, width = call.width, line = call.count * inner
    cdef index_t slab = start // line, first = start % line, column = first % inner, last, i
    cdef const scalar *array = <const scalar *>call.array + slab * call.size * inner * width
    cdef const int64_t *places = call.places + slab * call.places_step
    cdef scalar *out = listed + slab * line * width
    cdef index_t left = stop - slab * line
    while left > 0:
        last = min(line, left)
        if inner == 1 and width == 1:
            for i in range(first, last):
                out[i] = array[places[i]]
        else:
            for i in range(first, last):
                if width == 1:
                    out[i] = array[places[i] * inner + column]
                else:
                    memcpy(
                        out + i * width,
                        array + (places[i] * inner + column) * width,
                        width * sizeof(scalar),
                    )
                column = 0 if column + 1 == inner else column + 1
        array += call.size * inner * width
        places += call.places_step
        out += line * width
        first, left = 0, left - line


cdef void gather_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Moving *call = <const Moving *>context
    cdef index_t start = job * call.per_job
    cdef index_t stop = min(start + call.per_job, call.outer * call.count * call.inner)
    if call.itemsize == 1:
        gather_span(call[0], <uint8_t *>call.listed, start, stop)
    elif call.itemsize == 2:
        gather_span(call[0], <uint16_t *>call.listed, start, stop)
    elif call.itemsize == 4:
        gather_span(call[0], <uint32_t *>call.listed, start, stop)
    else:
        gather_span(call[0], <uint64_t *>call.listed, start, stop)


cdef inline void fill(scalar *out, index_t count, scalar value) noexcept nogil:
    cdef index_t i
    if value == 0:
        memset(out, 0, count * sizeof(scalar))
    else:
        for i in range(count):
            out[i] = value


cdef void scatter_share(Moving call, scalar *whole, index_t job) noexcept nogil:
    """Write a range of places in each of a range of slabs."""
    cdef index_t inner = call.inner, width = call.width, line = call.count * inner
    cdef index_t slab_size = call.size * inner * width, step = call.listed_step
    cdef index_t start = job // call.shares * call.per_job
    cdef index_t stop = min(start + call.per_job, call.outer)
    cdef index_t low = call.size * (job % call.shares) // call.shares
    cdef index_t high = call.size * (job % call.shares + 1) // call.shares
    cdef index_t slab, i, j, column = 0
    cdef bint adds = call.adds
    cdef scalar discarded = 0
    cdef size_t passed
    cdef const int64_t *places
    cdef const scalar *source
    cdef scalar *target
    if call.background != NULL:
        fill(
            whole + start * slab_size + low * inner * width,
            (stop - start) * (high - low) * inner * width,
            (<const scalar *>call.background)[0],
        )
    for slab in range(start, stop):
        places = call.places + slab * call.places_step
        source = <const scalar *>call.listed + slab * line * step
        for i in range(line):
            target = whole + slab * slab_size + (places[i] * inner + column) * width
            if width == 1:  # chosen by a mask, since skipped places may come at random
                passed = -<size_t>(places[i] < 0)
                target = <scalar *>(<size_t>target & ~passed | <size_t>&discarded & passed)
                target[0] = <scalar>(target[0] + source[0]) if adds else source[0]
            elif low <= places[i] < high:
                if adds:
                    for j in range(width):
                        target[j] = <scalar>(target[j] + source[j])
                else:
                    memcpy(target, source, width * sizeof(scalar))
            source += step
            column = 0 if column + 1 == inner else column + 1


cdef void scatter_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Moving *call = <const Moving *>context
    if call.adds and call.is_float:
        if call.itemsize == 4:
            scatter_share(call[0], <float *>call.array, job)
        else:
            scatter_share(call[0], <double *>call.array, job)
    elif call.itemsize == 1:
        scatter_share(call[0], <uint8_t *>call.array, job)
    elif call.itemsize == 2:
        scatter_share(call[0], <uint16_t *>call.array, job)
    elif call.itemsize == 4:
        scatter_share(call[0], <uint32_t *>call.array, job)
    else:
        scatter_share(call[0], <uint64_t *>call.array, job)


cdef int describe(
    Moving *call, layout, cnp.ndarray array, cnp.ndarray places, cnp.ndarray listed
) except -1:
    call.outer, call.size, call.count = layout[0], layout[1], layout[2]
    call.inner, call.width = layout[3], layout[4]
    call.array, call.listed = cnp.PyArray_DATA(array), cnp.PyArray_DATA(listed)
    call.places = <const int64_t *>cnp.PyArray_DATA(places)
    call.places_step = 0 if layout[5] else call.count * call.inner
    call.itemsize, call.is_float = cnp.PyArray_ITEMSIZE(array), not cnp.PyArray_ISINTEGER(array)
    if cnp.PyArray_ISCOMPLEX(array):
        call.itemsize, call.width = call.itemsize // 2, call.width * 2
    return 0


def gather(layout, cnp.ndarray array, cnp.ndarray places, cnp.ndarray listed):
    """Fill a list, which is not empty, from the places of an array."""
    cdef Moving call
    describe(&call, layout, array, places, listed)
    cdef index_t rows = call.outer * call.count * call.inner
    call.per_job = ceil_div(JOB_SIZE, call.width)
    cdef double cycles = <double>rows * (2 + 0.3 * <double>call.width)
    parallel_for(gather_job, &call, ceil_div(rows, call.per_job), 0, cycles)


def scatter(
    layout, cnp.ndarray array, cnp.ndarray places, cnp.ndarray listed, cnp.ndarray background,
    bint adds,
):
    """Store or add a list, or one real value, at the places of an array, which is not empty.

    The array is first filled with `background`, if there is one. Only zero suits a complex array.
    """
    cdef Moving call
    describe(&call, layout, array, places, listed)
    call.adds, call.background = adds, NULL if background is None else cnp.PyArray_DATA(background)
    call.listed_step = 0 if cnp.PyArray_SIZE(listed) == 1 else call.width
    cdef index_t slab_work = (call.size + call.count) * call.inner * call.width
    call.per_job, call.shares = ceil_div(JOB_SIZE, slab_work), 1
    if call.per_job == 1 and call.width >= SHORTEST_SHARED_ROW:
        call.shares = ceil_div(thread_count(), call.outer)
    cdef index_t jobs = ceil_div(call.outer, call.per_job) * call.shares
    parallel_for(scatter_job, &call, jobs, 0, 0.5 * <double>(call.outer * slab_work))
