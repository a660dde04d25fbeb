"""The inner loops that NumPy's ufuncs lack: casts, selection and special functions."""

cimport numpy as cnp
from cython cimport floating
from libc cimport math
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cnp.import_array()
cnp.import_ufunc()

cdef extern from *:
    """
    /* These loops are simple enough to leave to the vectoriser. */
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("tree-vectorize", "no-trapping-math")
    #endif
    """

ctypedef fused Source:
    uint8_t
    int8_t
    int32_t
    int64_t
    float
    double

ctypedef fused Target:
    uint8_t
    int8_t
    int32_t
    int64_t
    float
    double

ctypedef fused Bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void cast(const Source *x, Target *out, npy_intp count) noexcept nogil:
    cdef npy_intp i
    for i in range(count):
        if Source in floating and sizeof(Target) == 1:
            out[i] = <Target><int32_t>x[i]  # wraps as NumPy does, where C may saturate
        else:
            out[i] = <Target>x[i]


cdef void cast_from(const Source *x, void *out, npy_intp count, int target) noexcept nogil:
    if target == cnp.NPY_FLOAT32:
        cast(x, <float *>out, count)
    elif target == cnp.NPY_FLOAT64:
        cast(x, <double *>out, count)
    elif target == cnp.NPY_INT64:
        cast(x, <int64_t *>out, count)
    elif target == cnp.NPY_INT32:
        cast(x, <int32_t *>out, count)
    elif target == cnp.NPY_INT8:
        cast(x, <int8_t *>out, count)
    else:
        cast(x, <uint8_t *>out, count)


cdef void cast_any(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil:
    """`data` holds the two type numbers, a byte for each."""
    cdef int source = <int>(<size_t>data >> 8), target = <int>(<size_t>data & 255)
    if source == cnp.NPY_FLOAT32:
        cast_from(<float *>operands[0], operands[1], count[0], target)
    elif source == cnp.NPY_FLOAT64:
        cast_from(<double *>operands[0], operands[1], count[0], target)
    elif source == cnp.NPY_INT64:
        cast_from(<int64_t *>operands[0], operands[1], count[0], target)
    elif source == cnp.NPY_INT32:
        cast_from(<int32_t *>operands[0], operands[1], count[0], target)
    elif source == cnp.NPY_INT8:
        cast_from(<int8_t *>operands[0], operands[1], count[0], target)
    else:
        cast_from(<uint8_t *>operands[0], operands[1], count[0], target)


cdef Loop cast_loop(source, target) noexcept:
    known = "float32", "float64", "int64", "int32", "int8", "uint8"
    return <Loop>cast_any if source.name in (*known, "bool") and target.name in known else <Loop>NULL


cdef inline void blend(char **operands, npy_intp count, Bits *out) noexcept nogil:
    cdef const uint8_t *mask = <uint8_t *>operands[0]
    cdef const Bits *x = <Bits *>operands[1]
    cdef const Bits *y = <Bits *>operands[2]
    cdef Bits yes, no
    cdef npy_intp i
    for i in range(count):
        yes, no = x[i], y[i]
        out[i] = yes if mask[i] else no


cdef void select(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil:
    if strides[3] == 4:
        blend(operands, count[0], <uint32_t *>operands[3])
    elif strides[3] == 8:
        blend(operands, count[0], <uint64_t *>operands[3])
    elif strides[3] == 2:
        blend(operands, count[0], <uint16_t *>operands[3])
    else:
        blend(operands, count[0], <uint8_t *>operands[3])


cdef Loop select_loop(int itemsize) noexcept:
    return <Loop>select if itemsize <= 8 else <Loop>NULL


cdef inline void choose_in(char **operands, npy_intp count, floating *out) noexcept nogil:
    cdef const floating *a = <floating *>operands[0]
    cdef const floating *b = <floating *>operands[1]
    cdef const floating *x = <floating *>operands[2]
    cdef const floating *y = <floating *>operands[3]
    cdef floating yes, no
    cdef npy_intp i
    for i in range(count):
        yes, no = x[i], y[i]
        out[i] = yes if a[i] > b[i] else no


cdef void choose(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil:
    """Select by `a > b`, among floats of one type, without a mask in between."""
    if strides[4] == 4:
        choose_in(operands, count[0], <float *>operands[4])
    else:
        choose_in(operands, count[0], <double *>operands[4])


cdef inline float erf_of(float x) noexcept nogil:
    """A ratio of polynomials, fitted to a few units in the last place up to where erf rounds to 1."""
    cdef float one = 1, limit = 3.915
    cdef float[6] p = [
        1.12837915, 0.190218168, 0.0527280287, 0.00375863984, 0.000284921188, 2.05416345e-06
    ]
    cdef float[6] q = [1, 0.501909214, 0.114035097, 0.0149551526, 0.00116120263, 3.81357715e-05]
    cdef float t = x * x
    cdef float y = x * (p[0] + t * (p[1] + t * (p[2] + t * (p[3] + t * (p[4] + t * p[5])))))
    y /= q[0] + t * (q[1] + t * (q[2] + t * (q[3] + t * (q[4] + t * q[5]))))
    y = one if (y > one) | (x > limit) else y
    return -one if (y < -one) | (x < -limit) else y


cdef void erf_floats(char **operands, npy_intp *count, npy_intp *strides, void *data) noexcept nogil:
    cdef const float *x = <float *>operands[0]
    cdef float *out = <float *>operands[1]
    cdef npy_intp i, read = strides[0] // 4, written = strides[1] // 4
    if read == written == 1:
        for i in range(count[0]):
            out[i] = erf_of(x[i])
    else:
        for i in range(count[0]):
            out[i * written] = erf_of(x[i * read])


cdef char[4] FLOAT_TYPES = [cnp.NPY_FLOAT, cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE]
cdef cnp.PyUFuncGenericFunction[2] THROUGH_LIBM = [
    <cnp.PyUFuncGenericFunction>cnp.PyUFunc_f_f, <cnp.PyUFuncGenericFunction>cnp.PyUFunc_d_d
]
cdef cnp.PyUFuncGenericFunction[2] ERF_LOOPS = [
    <cnp.PyUFuncGenericFunction>erf_floats, <cnp.PyUFuncGenericFunction>cnp.PyUFunc_d_d
]
cdef void *FUNCTIONS[8]  # a ufunc keeps the address of its pair
FUNCTIONS[:] = [
    NULL, <void *>math.erf,
    <void *>math.erfcf, <void *>math.erfc,
    <void *>math.tgammaf, <void *>math.tgamma,
    <void *>math.lgammaf, <void *>math.lgamma,
]


cdef object ufunc(char *name, cnp.PyUFuncGenericFunction *loops, void **functions):
    return cnp.PyUFunc_FromFuncAndData(loops, functions, FLOAT_TYPES, 2, 1, 1, 0, name, "", 0)


erf = ufunc("erf", ERF_LOOPS, FUNCTIONS)
erfc = ufunc("erfc", THROUGH_LIBM, FUNCTIONS + 2)
gamma = ufunc("gamma", THROUGH_LIBM, FUNCTIONS + 4)
gammaln = ufunc("gammaln", THROUGH_LIBM, FUNCTIONS + 6)
