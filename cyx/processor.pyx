"""Which instruction sets this processor and its operating system can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(#feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS(avx2) && HAS(fma) && HAS(bmi2))
    #define HAS_AVX512 (HAS_AVX2 && HAS(avx512f) && HAS(avx512bw) && HAS(avx512dq) && HAS(avx512vl))
    #define HAS_VNNI (HAS_AVX512 && HAS(avx512vnni))
    """
    const bint HAS_VNNI
    const bint HAS_AVX2
    const bint HAS_AVX512


def instruction_sets() -> tuple[str, ...]:
    """Name them, fastest first."""
    supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return tuple([name for name in supported if supported[name]])


def has_vnni() -> bool:
    """Tell whether AVX-512 comes with its exact products of bytes."""
    return HAS_VNNI
