from mxops._cyx.simd cimport ivec, real, vec

cdef extern from "lanewise.h" nogil:
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    vec maximum(vec a, vec b)
    real first_lane(vec v)
    vec permute(vec v, ivec lanes)
    vec permute_pair(vec low, vec high, ivec lanes)
    void prefetch_near(const void *p)
