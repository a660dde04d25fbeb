"""Stable sorting and selection, a line to a thread.

A value's rank and its position share one 64-bit word, so that NumPy's vectorised sort of integers,
which is not stable, breaks ties by position.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mxops._cyx.index cimport ceil_div, index_t
from mxops._cyx.threads cimport parallel_for

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize")
    #endif
    static PyArray_SortFunc *word_sorter;
    #define find_word_sorter() (word_sorter = \
        PyDataType_GetArrFuncs(PyArray_DescrFromType(NPY_UINT64))->sort[NPY_QUICKSORT])
    #define sort_words(words, count) word_sorter(words, count, NULL)
    """
    void find_word_sorter()
    void sort_words(uint64_t *words, index_t count) nogil

find_word_sorter()

ctypedef fused number:
    float
    double
    int32_t
    int64_t

cdef enum:
    JOB_SIZE = 4096
    MOST_INSERTED = 6
    CYCLES_PER_ELEMENT = 20

# Values of (outer, size, inner) and positions of (outer, count, inner).
cdef struct Call:
    const void *values
    int64_t *positions
    index_t lines, size, count, inner
    index_t per_job, capacity
    int type_number, position_bits
    uint64_t flip  # all ones for a descending order


cdef inline uint64_t rank_of(number value) noexcept nogil:
    """Map values to words in the same order. Zeros are equal, and so are NaNs, which come last."""
    cdef uint32_t half
    cdef uint64_t word
    if number is float or number is double:
        value += 0
        if number is float:
            memcpy(&half, &value, 4)
            half = half ^ (<uint32_t>(<int32_t>half >> 31) | 0x80000000U)
            return <uint64_t>(half if value == value else 0xFFFFFFFFU) << 32
        else:
            memcpy(&word, &value, 8)
            word = word ^ (<uint64_t>(<int64_t>word >> 63) | (1ULL << 63))
            return word if value == value else ~0ULL
    else:
        return (<uint64_t>value << (64 - 8 * sizeof(number))) ^ (1ULL << 63)


cdef void settle(
    const Call *call, const number *line, uint64_t *words, index_t count
) noexcept nogil:
    """Sort a list of positions by their values."""
    cdef int bits = call.position_bits
    cdef uint64_t low = (1ULL << bits) - 1, flip = call.flip, rank
    cdef index_t inner = call.inner, i, start = 0, stop
    for i in range(count):
        words[i] |= (rank_of(line[words[i] * inner]) ^ flip) & ~low
    sort_words(words, count)
    # The positions displaced the last bits of a wide rank, which decide between near ties.
    while sizeof(number) == 8 and start < count:
        stop = start + 1
        while stop < count and (words[stop] ^ words[start]) <= low:
            stop += 1
        if stop - start > 1:
            for i in range(start, stop):
                rank = rank_of(line[(words[i] & low) * inner]) ^ flip
                words[i] = (rank & low) << bits | (words[i] & low)
            sort_words(words + start, stop - start)
        start = stop
    for i in range(count):
        words[i] &= low


cdef void select(const Call *call, const number *line, uint64_t *words) noexcept nogil:
    """List the first `count` positions in order. A value must beat the last of them to compete."""
    cdef index_t size = call.size, capacity = call.capacity, inner = call.inner
    cdef index_t held, position = capacity
    cdef uint64_t flip = call.flip, bar
    for held in range(capacity):
        words[held] = held
    settle(call, line, words, capacity)
    while position < size:
        held, bar = call.count, rank_of(line[words[call.count - 1] * inner]) ^ flip
        while position < size and held < capacity:
            words[held] = position
            held += (rank_of(line[position * inner]) ^ flip) < bar
            position += 1
        if held > call.count:
            settle(call, line, words, held)


cdef void insert(const Call *call, const number *line, uint64_t *words) noexcept nogil:
    """Do as `select` does, by insertion, which is quicker for a few positions."""
    cdef index_t size = call.size, inner = call.inner, last = call.count - 1, position, slot
    cdef uint64_t flip = call.flip, rank
    cdef uint64_t ranks[MOST_INSERTED]
    for position in range(size):
        rank = rank_of(line[position * inner]) ^ flip
        if position > last and rank >= ranks[last]:
            continue
        slot = min(position, last)
        while slot and rank < ranks[slot - 1]:
            ranks[slot], words[slot] = ranks[slot - 1], words[slot - 1]
            slot -= 1
        ranks[slot], words[slot] = rank, position


cdef void order_lines(
    const Call *call, const number *values, index_t job, uint64_t *words
) noexcept nogil:
    cdef index_t inner = call.inner, line, i
    cdef const number *first
    cdef int64_t *out
    for line in range(job * call.per_job, min((job + 1) * call.per_job, call.lines)):
        first = values + line // inner * call.size * inner + line % inner
        if call.count <= MOST_INSERTED:
            insert(call, first, words)
        else:
            select(call, first, words)
        out = call.positions + line // inner * call.count * inner + line % inner
        for i in range(call.count):
            out[i * inner] = words[i]


cdef void run_job(const void *context, index_t job, void *scratch) noexcept nogil:
    cdef const Call *call = <const Call *>context
    if call.type_number == cnp.NPY_FLOAT32:
        order_lines(call, <const float *>call.values, job, <uint64_t *>scratch)
    elif call.type_number == cnp.NPY_FLOAT64:
        order_lines(call, <const double *>call.values, job, <uint64_t *>scratch)
    elif call.type_number == cnp.NPY_INT32:
        order_lines(call, <const int32_t *>call.values, job, <uint64_t *>scratch)
    else:
        order_lines(call, <const int64_t *>call.values, job, <uint64_t *>scratch)


def order(cnp.ndarray values, int axis, bint descending, cnp.ndarray positions):
    """Fill `positions`, which is not empty, with the start of the order along an axis.

    The axis has at most 2**32 elements.
    """
    cdef Call call
    cdef int later
    call.values, call.type_number = cnp.PyArray_DATA(values), cnp.PyArray_TYPE(values)
    call.positions = <int64_t *>cnp.PyArray_DATA(positions)
    call.size, call.count = cnp.PyArray_DIM(values, axis), cnp.PyArray_DIM(positions, axis)
    call.lines, call.inner = cnp.PyArray_SIZE(values) // call.size, 1
    for later in range(axis + 1, cnp.PyArray_NDIM(values)):
        call.inner *= cnp.PyArray_DIM(values, later)
    call.flip, call.position_bits = ~0ULL if descending else 0, 1
    while (1LL << call.position_bits) < call.size:
        call.position_bits += 1
    call.capacity = 2 * call.count
    if 2 * call.capacity > call.size:
        call.capacity = call.size
    call.per_job = ceil_div(JOB_SIZE, call.size)
    cdef double cycles = <double>(call.lines * call.size) * <double>CYCLES_PER_ELEMENT
    parallel_for(run_job, &call, ceil_div(call.lines, call.per_job), 8 * call.capacity, cycles)
