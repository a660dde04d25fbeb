# How kernels see NumPy arrays.
cimport numpy as cnp

from mxops._cyx.simd cimport BFLOAT16, FLOAT16, NATIVE, real


cdef inline void *data_of(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef inline int format_of(cnp.ndarray array) noexcept:
    """Give the `format` that load_as and store_as need for an array."""
    if <size_t>cnp.PyArray_ITEMSIZE(array) == sizeof(real):
        return NATIVE
    return FLOAT16 if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT16 else BFLOAT16
