from mxops._cyx.simd cimport ivec, real, vec

cdef extern from "lanewise.h" nogil:
    ctypedef int condition

    vec larger(vec a, vec b)
    vec maximum(vec a, vec b)
    real first_lane(vec v)
    void prefetch_near(const void *p)

    condition same(ivec a, ivec b)
    condition beats(vec a, vec b)
    vec blend(condition where, vec yes, vec no)
    vec add_if(condition where, vec total, vec v)

    vec permute(vec v, ivec lanes)
    vec permute_pair(vec low, vec high, ivec lanes)
