/* More vector primitives: maxima that say what becomes of NaN, blends and permutations. */
#pragma once
#include "simd.h"
#if defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#if VECTOR_BYTES == 64
#define WIDEST(name) X86(_mm512_##name)
#elif VECTOR_BYTES == 32
#define WIDEST(name) X86(_mm256_##name)
#elif defined(__SSE2__)
#define WIDEST(name) X86(_mm_##name)
#endif

/* This gives `b` where either is NaN. */
#ifdef WIDEST
PRIMITIVE vec larger(vec a, vec b) { return (vec)WIDEST(max)(a, b); }
#else
PRIMITIVE vec larger(vec a, vec b) { return vselect(a > b, a, b); }
#endif

/* NaN where either is. A running maximum belongs in `a`, which has the shorter latency. */
PRIMITIVE vec maximum(vec a, vec b) {
#if VECTOR_BYTES == 64 && REAL_BYTES == 4
    return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
#elif VECTOR_BYTES == 64
    return _mm512_mask_max_pd(b, _mm512_cmp_pd_mask(b, b, _CMP_ORD_Q), b, a);
#elif defined(__aarch64__) && REAL_BYTES == 4
    return (vec)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
#elif defined(__aarch64__)
    return (vec)vmaxq_f64((float64x2_t)a, (float64x2_t)b);
#else
    return (vec)((ivec)larger(b, a) | (ivec)(b != b));
#endif
}

PRIMITIVE real first_lane(vec v) { return v[0]; }

PRIMITIVE void prefetch_near(const void *p) { __builtin_prefetch(p, 0, 3); }

/* Conditions in the form that the processor blends by, which GCC does not find from `vselect`.
 * `a` beats `b` if it is larger, or the first NaN. */
#if VECTOR_BYTES == 64
#if REAL_BYTES == 4
typedef __mmask16 condition;
#define COMPARE_WHERE _mm512_mask_cmp_ps_mask
#define SAME _mm512_cmpeq_epi32_mask
#else
typedef __mmask8 condition;
#define COMPARE_WHERE _mm512_mask_cmp_pd_mask
#define SAME _mm512_cmpeq_epi64_mask
#endif
PRIMITIVE condition same(ivec a, ivec b) { return SAME((__m512i)a, (__m512i)b); }
PRIMITIVE condition beats(vec a, vec b) {
    return COMPARE_WHERE(COMPARE_WHERE((condition)-1, b, b, _CMP_ORD_Q), a, b, _CMP_NLE_UQ);
}
PRIMITIVE vec blend(condition c, vec yes, vec no) { return WIDEST(mask_blend)(c, no, yes); }
PRIMITIVE vec add_if(condition c, vec total, vec v) {
    return WIDEST(mask_add)(total, c, total, v);
}
#else
typedef ivec condition;
PRIMITIVE condition same(ivec a, ivec b) { return a == b; }
PRIMITIVE condition beats(vec a, vec b) { return ~(a <= b) & (b == b); }
#if VECTOR_BYTES == 32
PRIMITIVE vec blend(condition c, vec yes, vec no) { return WIDEST(blendv)(no, yes, (vec)c); }
#else
PRIMITIVE vec blend(condition c, vec yes, vec no) { return vselect(c, yes, no); }
#endif
PRIMITIVE vec add_if(condition c, vec total, vec v) { return total + (vec)(c & (ivec)v); }
#endif

/* Lane i of the result is lane `from[i] % LANES` of v. */
PRIMITIVE vec permute(vec v, ivec from) {
#if VECTOR_BYTES == 64
    return (vec)WIDEST(permutexvar)((__m512i)from, v);
#elif VECTOR_BYTES == 32 && REAL_BYTES == 4
    return (vec)_mm256_permutevar8x32_ps(v, (__m256i)from);
#elif defined(__clang__)
    vec picked = v;
    from &= LANES - 1;
    UNROLL for (int i = 0; i < LANES; i++) picked[i] = v[from[i]];
    return picked;
#else
    return __builtin_shuffle(v, from);
#endif
}

/* The same, from the lanes of `low` followed by those of `high`. */
PRIMITIVE vec permute_pair(vec low, vec high, ivec from) {
#if VECTOR_BYTES == 64
    return (vec)WIDEST(permutex2var)(low, (__m512i)from, high);
#else
    return blend(from >= LANES, permute(high, from), permute(low, from));
#endif
}
