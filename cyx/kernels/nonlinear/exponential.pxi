# Exponentials and logarithms of vectors, over the ranges that softmax and the activations need.

from libc.math cimport M_LN2, M_LOG2E


cdef inline bint is_single() noexcept nogil:
    return sizeof(real) == 4


cdef inline int fraction_bits() noexcept nogil:
    return 23 if is_single() else 52


cdef inline int exponent_bias() noexcept nogil:
    return 127 if is_single() else 1023


cdef inline vec rounder() noexcept nogil:
    """Adding this rounds a small number to an integer, and leaves it in the lowest bits."""
    return splat(<real>(1.5 * <double>(<lane_int>1 << fraction_bits())))


cdef inline vec absolute(vec x) noexcept nogil:
    return from_bits(magnitude(x))


cdef inline vec taylor_pair(int n, vec x) noexcept nogil:
    """Give 1 / n! + x / (n + 1)!, for a constant n."""
    cdef double factorial = 1
    cdef int factor
    for factor in range(2, n + 1):
        factorial *= factor
    return splat(<real>(1 / factorial)) + x * splat(<real>(1 / (factorial * (n + 1))))


cdef inline vec split_exp(vec x, vec *power) noexcept nogil:
    """Give f and a power of two such that exp(x) = power * (1 + f), for x <= 0.

    The power is zero where exp(x) would be subnormal.
    """
    cdef double ln2_high = 0.693145751953125  # short, so that its multiples are exact
    cdef double ln2_low = 1.42860682030941723212e-6
    cdef vec biased_rounder = rounder() + splat(<real>exponent_bias())
    x = larger(splat(<real>(-exponent_bias() * M_LN2)), x)
    cdef vec rounded = x * splat(<real>M_LOG2E) + biased_rounder
    cdef vec whole = rounded - biased_rounder
    cdef vec rest = x - whole * splat(<real>ln2_high) - whole * splat(<real>ln2_low)
    power[0] = from_bits(to_bits(rounded) << fraction_bits())
    # Taylor's series, two terms at a time, which halves the chain of dependent operations.
    cdef int degree = 7 if is_single() else 13, pair
    cdef vec square = rest * rest, series = taylor_pair(degree - 1, rest)
    for pair in range(degree // 2 - 1, 0, -1):
        series = series * square + taylor_pair(2 * pair, rest)
    return series * square + rest


cdef inline vec exp_nonpositive(vec x) noexcept nogil:
    cdef vec power
    cdef vec fraction = split_exp(x, &power)
    return power * fraction + power


cdef inline vec expm1_nonpositive(vec x) noexcept nogil:
    cdef vec power
    cdef vec fraction = split_exp(x, &power)
    return power * fraction + (power - splat(1))


cdef inline vec log1p_of_fraction(vec x) noexcept nogil:
    """Give log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x))."""
    cdef vec ratio = x / (x + splat(2))
    cdef int terms = 7 if is_single() else 16, term
    cdef vec series = splat(<real>(2.0 / (2 * terms - 1)))
    for term in range(terms - 1, 0, -1):
        series = series * (ratio * ratio) + splat(<real>(2.0 / (2 * term - 1)))
    return series * ratio


cdef inline vec log_from_one(vec x) noexcept nogil:
    """Give log(x) for finite x >= 1."""
    cdef ivec exponent = (magnitude(x) >> fraction_bits()) - isplat(exponent_bias())
    cdef ivec fraction = to_bits(x) & isplat((<lane_int>1 << fraction_bits()) - 1)
    cdef vec whole = from_bits(to_bits(rounder()) + exponent) - rounder()
    cdef vec mantissa = from_bits(fraction | to_bits(splat(1)))
    return whole * splat(<real>M_LN2) + log1p_of_fraction(mantissa - splat(1))
