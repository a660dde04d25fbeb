cdef extern from * nogil:
    """
    #include <stdint.h>
    #ifndef INDEX_TYPE  /* narrowed only to prove that the large-tensor tests can fail */
    #define INDEX_TYPE int64_t
    #endif
    typedef INDEX_TYPE index_t;
    """
    ctypedef long long index_t


cdef inline index_t ceil_div(index_t a, index_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline index_t round_up(index_t a, index_t b) noexcept nogil:
    return ceil_div(a, b) * b
