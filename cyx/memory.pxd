cdef class Block:
    cdef void *data
    cdef size_t size

cdef Block lease(size_t size)
