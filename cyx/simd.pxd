# Vector types are declared as scalars: Cython emits + - * & | and the C compiler vectorises them.
from libc.stdint cimport int64_t

cdef extern from "simd.h" nogil:
    ctypedef float real  # double in float64 builds
    ctypedef int lane_int  # as wide as `real`
    ctypedef float vec
    ctypedef int ivec

    enum:
        LANES
        REGISTERS
        NATIVE
        FLOAT16
        BFLOAT16

    vec load(const real *p)
    void store(real *p, vec v)
    vec load_lanes(const real *p, int first, int last)
    void store_lanes(real *p, vec v, int first, int last)
    vec load_as(int format, const void *base, int64_t at, int first, int last)
    void store_as(int format, void *base, int64_t at, vec v, int first, int last)
    void prefetch(const void *p)
    vec in_register(vec v)
    real *in_one_register(const real *p)
    vec multiply_add(vec total, vec a, vec b)
    vec multiply_add_once(vec total, vec a, vec b)

    vec splat(real x)
    ivec isplat(lane_int x)
    ivec iota()
    ivec to_bits(vec v)
    vec from_bits(ivec v)
    ivec magnitude(vec v)

    ivec greater(vec a, vec b)
    ivec equal(vec a, vec b)
    ivec igreater(ivec a, ivec b)
    ivec iselect(ivec mask, ivec yes, ivec no)
    vec vselect(ivec mask, vec yes, vec no)
    vec load_where(unsigned bits, const real *p)
    vec add_where(unsigned bits, vec total, vec v)
    ivec imax(ivec a, ivec b)
    lane_int largest_lane(ivec v)
    real sum_lanes(vec v)

    vec evens(vec a, vec b)
    vec odds(vec a, vec b)
    vec zip_low(vec a, vec b)
    vec zip_high(vec a, vec b)
    vec shift_lanes(vec a, vec b, int count)
    void transpose(vec *rows)
