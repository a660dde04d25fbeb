from numpy cimport npy_intp

# The signature of a ufunc's inner loop: operands' addresses, their count of elements, their strides.
ctypedef void (*Loop)(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil

# These take contiguous operands only. They give NULL for dtypes that they lack.
cdef Loop cast_loop(source, target) noexcept
cdef Loop select_loop(int itemsize) noexcept
cdef void choose(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil
