/* Vector primitives of the 8-bit kernels. With EMULATED_VNNI, plain C stands in for AVX-512 VNNI. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__) || defined(EMULATED_VNNI)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#ifdef __SSE2__
#include <immintrin.h>
#endif

/* `dot` multiplies DEPTH pairs in each lane. AVX2's product of bytes saturates, so without VNNI
 * both sides are widened to 16 bits. */
#if defined(__AVX512VNNI__) || defined(EMULATED_VNNI)
#define DEPTH 4
typedef uint8_t sample_t;
#else
#define DEPTH 2
typedef int16_t sample_t;
#endif

#define VECTOR(name, element, bytes) \
    typedef element name __attribute__((vector_size(bytes), aligned(1), may_alias))
VECTOR(words, uint32_t, 4 * LANES); /* unsigned, so that sums may wrap on their way */
VECTOR(signed_words, int32_t, 4 * LANES);
VECTOR(long_words, uint64_t, 4 * LANES);
VECTOR(shorts, int16_t, 4 * LANES);
VECTOR(octets, uint8_t, 4 * LANES);
VECTOR(floats, float, 4 * LANES);
VECTOR(octets_of_shorts, uint8_t, 2 * LANES);
VECTOR(octets_of_words, uint8_t, LANES);

#define PRIMITIVE static inline __attribute__((always_inline, unused))
#if LANES == 16 && defined(__AVX512F__)
#define X86(name) _mm512_##name
typedef __m512i native;
typedef __m256i half_native;
#elif LANES == 8
#define X86(name) _mm256_##name
typedef __m256i native;
typedef __m128i half_native;
#endif

/* total + the products of the samples and weights in each lane, exactly. As assembly, it keeps a
 * tile's sums in their registers. */
PRIMITIVE words dot(words total, words samples, words weights) {
#if defined(EMULATED_VNNI)
    for (int shift = 0; shift < 32; shift += 8)
        total += (samples >> shift & 255) * (words)((signed_words)(weights << (24 - shift)) >> 24);
#elif defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(samples), "v"(weights));
#elif defined(X86)
    words pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(total), "=&v"(pairs) : "v"(samples), "v"(weights));
#elif defined(__SSE2__)
    total += (words)_mm_madd_epi16((__m128i)samples, (__m128i)weights);
#else
    for (int shift = 0; shift < 32; shift += 16)
        total += (words)(((signed_words)(samples << shift) >> 16) * ((signed_words)(weights << shift) >> 16));
#endif
    return total;
}

/* `dot` of two sums of 16-bit vectors, which must not overflow. */
PRIMITIVE words dot_of_sums(words total, words a, words b, words c, words d) {
#ifdef X86
    words left, right;
    __asm__("vpaddw %4, %3, %1\n\tvpaddw %6, %5, %2\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(total), "=&v"(left), "=&v"(right) : "v"(a), "v"(b), "v"(c), "v"(d));
    return total;
#else
    return dot(total, (words)((shorts)a + (shorts)b), (words)((shorts)c + (shorts)d));
#endif
}

/* The odd lanes in the places of the even ones, and zeros in their own. */
PRIMITIVE words odd_words(words v) { return (words)((long_words)v >> 32); }

PRIMITIVE uint32_t sum_of_even_words(words v) {
    long_words pairs = (long_words)v;
#if LANES == 8
    pairs += (long_words){pairs[2], pairs[3]};
    return (uint32_t)(pairs[0] + pairs[1]);
#else
    uint64_t total = 0;
    for (int i = 0; i < LANES / 2; i++) total += pairs[i];
    return (uint32_t)total;
#endif
}

/* The first `count` of a vector's shorts, and then zeros. */
PRIMITIVE words first_shorts(words v, int64_t count) {
    static const int16_t ones[4 * LANES] = {[0 ... 2 * LANES - 1] = -1};
    return v & *(const words *)(ones + 2 * LANES - count);
}

PRIMITIVE words every_word(uint32_t x) { return x + (words){0}; }
PRIMITIVE floats every_float(float x) { return x - (floats){0}; }
PRIMITIVE words shifted_down(words v, int bits) { return (words)((signed_words)v >> bits); }
PRIMITIVE floats to_floats(words v) { return __builtin_convertvector((signed_words)v, floats); }
PRIMITIVE void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }

/* The DEPTH samples at `p`, in every lane. */
PRIMITIVE words broadcast(const sample_t *p) {
    uint32_t lane;
    memcpy(&lane, p, 4);
    return every_word(lane);
}

PRIMITIVE shorts load_as_shorts(const uint8_t *p) {
#ifdef X86
    return (shorts)X86(cvtepu8_epi16)((half_native)*(const octets_of_shorts *)p);
#else
    return __builtin_convertvector(*(const octets_of_shorts *)p, shorts);
#endif
}

PRIMITIVE words load_as_words(const uint8_t *p) {
#ifdef X86
    return (words)X86(cvtepu8_epi32)(LANES == 8 ? _mm_loadl_epi64((const __m128i *)p) : _mm_loadu_si128((const __m128i *)p));
#else
    return __builtin_convertvector(*(const octets_of_words *)p, words);
#endif
}

PRIMITIVE octets larger_octets(octets a, octets b) {
#ifdef X86
    return (octets)X86(max_epu8)((native)a, (native)b);
#else
    return a ^ ((a ^ b) & (octets)(b > a));
#endif
}

/* NaN stays NaN. */
PRIMITIVE floats clamped(floats v, floats low, floats high) {
#ifdef X86
    return X86(min_ps)(high, X86(max_ps)(low, v));
#else
    words below = (words)(v < low), above = (words)(v > high);
    return (floats)(((words)v & ~(below | above)) | ((words)low & below) | ((words)high & above));
#endif
}

/* Round four vectors of numbers in [0, 255] to the nearest, ties to even. NaN gives 0. */
PRIMITIVE void store_rounded(uint8_t *p, const floats *v) {
#if LANES == 8
    native front = X86(packs_epi32)(X86(cvtps_epi32)(v[0]), X86(cvtps_epi32)(v[1]));
    native back = X86(packs_epi32)(X86(cvtps_epi32)(v[2]), X86(cvtps_epi32)(v[3]));
    native order = X86(setr_epi32)(0, 4, 1, 5, 2, 6, 3, 7);
    *(octets *)p = (octets)X86(permutevar8x32_epi32)(X86(packus_epi16)(front, back), order);
#else
    for (int i = 0; i < 4; i++) {
#ifdef X86
        ((octets_of_words *)p)[i] = (octets_of_words)X86(cvtepi32_epi8)(X86(cvtps_epi32)(v[i]));
#else
        words whole = (words)(v[i] + 0x1p23f) & (words)(v[i] == v[i]); /* the sum's unit is 1 */
        ((octets_of_words *)p)[i] = __builtin_convertvector(whole, octets_of_words);
#endif
    }
#endif
}

/* Make Cython's `inline` binding, so that constant arguments specialise the loops of a kernel. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
