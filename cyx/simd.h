/* Vector primitives for one instruction set and precision. Arithmetic on `vec` is written in
 * Cython; this holds what Cython cannot spell. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif
#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#if REAL_BYTES == 8
typedef double real;
typedef int64_t lane_int;
#define X86(name) name##_pd
#define X86_SUFFIX "pd"
#else
typedef float real;
typedef int32_t lane_int;
#define X86(name) name##_ps
#define X86_SUFFIX "ps"
#endif
#define LANES (VECTOR_BYTES / REAL_BYTES)

typedef real vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));
typedef lane_int ivec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

#define PRIMITIVE static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 16")

#define LANES_2(f, at) f(at), f(at + 1)
#define LANES_4(f, at) LANES_2(f, at), LANES_2(f, at + 2)
#define LANES_8(f, at) LANES_4(f, at), LANES_4(f, at + 4)
#if LANES == 16
#define EACH_LANE(f) LANES_8(f, 0), LANES_8(f, 8)
#elif LANES == 8
#define EACH_LANE(f) LANES_8(f, 0)
#elif LANES == 4
#define EACH_LANE(f) LANES_4(f, 0)
#else
#define EACH_LANE(f) LANES_2(f, 0)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (ivec){EACH_LANE(f)})
#endif

PRIMITIVE vec load(const real *p) { return *(const vec *)p; }
PRIMITIVE void store(real *p, vec v) { *(vec *)p = v; }
PRIMITIVE vec splat(real x) { return x - (vec){0}; }
PRIMITIVE ivec isplat(lane_int x) { return x + (ivec){0}; }
PRIMITIVE ivec iota(void) { return (ivec){EACH_LANE()}; }
PRIMITIVE ivec to_bits(vec v) { return (ivec)v; }
PRIMITIVE vec from_bits(ivec v) { return (vec)v; }
PRIMITIVE void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }

/* Stop the compiler from loading `v` again at each use, which would exhaust the load ports. */
PRIMITIVE vec in_register(vec v) {
#if defined(__x86_64__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* Make the compiler step one pointer, where it would keep an offset for each step on the stack. */
PRIMITIVE real *in_one_register(const real *p) {
    __asm__("" : "+r"(p));
    return (real *)p;
}

/* total + a * b. Left to itself, GCC picks forms that shuffle a tile's registers at every step. */
#if VECTOR_BYTES > 16
#define MULTIPLY_ADD(name, b_constraint)                                          \
    PRIMITIVE vec name(vec total, vec a, vec b) {                                 \
        __asm__("vfmadd231" X86_SUFFIX " %2, %1, %0" : "+v"(total) : "v"(a), b_constraint(b)); \
        return total;                                                             \
    }
#else
#define MULTIPLY_ADD(name, b_constraint) \
    PRIMITIVE vec name(vec total, vec a, vec b) { return total + a * b; }
#endif
MULTIPLY_ADD(multiply_add, "v")
/* The same for a `b` that is used once, and so best read straight from memory. */
#ifdef __clang__
MULTIPLY_ADD(multiply_add_once, "v")
#else
MULTIPLY_ADD(multiply_add_once, "vm")
#endif

/* Comparisons give all ones in the lanes where they hold. */
PRIMITIVE ivec greater(vec a, vec b) { return a > b; }
PRIMITIVE ivec equal(vec a, vec b) { return a == b; }
PRIMITIVE ivec igreater(ivec a, ivec b) { return a > b; }
PRIMITIVE ivec iselect(ivec mask, ivec yes, ivec no) { return (mask & yes) | (~mask & no); }
PRIMITIVE vec vselect(ivec mask, vec yes, vec no) { return (vec)iselect(mask, (ivec)yes, (ivec)no); }

/* A load and a sum in the lanes whose bits are set. No other memory is touched. */
#if VECTOR_BYTES == 64
#if LANES == 16
typedef __mmask16 lane_mask;
#else
typedef __mmask8 lane_mask;
#endif
PRIMITIVE vec load_where(unsigned bits, const real *p) {
    return (vec)X86(_mm512_maskz_loadu)((lane_mask)bits, p);
}
PRIMITIVE vec add_where(unsigned bits, vec total, vec v) {
    return (vec)X86(_mm512_mask_add)(total, (lane_mask)bits, total, v);
}
#else
PRIMITIVE ivec lanes_of(unsigned bits) { return (isplat((lane_int)bits) & isplat(1) << iota()) > 0; }
PRIMITIVE vec load_where(unsigned bits, const real *p) {
#if VECTOR_BYTES == 32
    return (vec)X86(_mm256_maskload)(p, (__m256i)lanes_of(bits));
#else
    vec v = {0};
    UNROLL for (int i = 0; i < LANES; i++) if (bits >> i & 1) v[i] = p[i];
    return v;
#endif
}
PRIMITIVE vec add_where(unsigned bits, vec total, vec v) {
    return total + (vec)(lanes_of(bits) & (ivec)v);
}
#endif

/* The bits of |v|. As integers they sort like magnitudes, with NaN above infinity. */
PRIMITIVE ivec magnitude(vec v) { return (ivec)v & ~(ivec)splat((real)-0.0); }

PRIMITIVE ivec imax(ivec a, ivec b) {
#if VECTOR_BYTES == 64 && REAL_BYTES == 4
    return (ivec)_mm512_max_epi32((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32 && REAL_BYTES == 4
    return (ivec)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
    return iselect(a > b, a, b);
#endif
}

PRIMITIVE lane_int largest_lane(ivec v) {
#if VECTOR_BYTES == 64 && REAL_BYTES == 4
    return _mm512_reduce_max_epi32((__m512i)v);
#else
    if (LANES > 4) v = imax(v, SHUFFLE(v, v, 4 % LANES ^));
    if (LANES > 2) v = imax(v, SHUFFLE(v, v, 2 % LANES ^));
    return imax(v, SHUFFLE(v, v, 1 ^))[0];
#endif
}

/* Lanes [first, last) of the vector at `p`, and zero in the rest. No other memory is touched. */
#if VECTOR_BYTES == 64
#define LANE_RANGE(first, last) ((lane_mask)((1u << (last)) - (1u << (first))))
PRIMITIVE vec load_lanes(const real *p, int first, int last) {
    return (vec)X86(_mm512_maskz_loadu)(LANE_RANGE(first, last), p);
}
PRIMITIVE void store_lanes(real *p, vec v, int first, int last) {
    X86(_mm512_mask_storeu)(p, LANE_RANGE(first, last), v);
}
#else
/* Move the lanes below `count` by halves. AVX2's masked stores take a dozen cycles on AMD. */
PRIMITIVE void store_first(real *p, vec v, int count) {
    typedef int64_t block __attribute__((vector_size(16)));
    char *to = (char *)p;
    int bytes = count * REAL_BYTES;
#if VECTOR_BYTES == 32
    block rest = (block)_mm256_castps256_ps128((__m256)v);
    if (bytes & 16) memcpy(to, &rest, 16), to += 16, rest = (block)_mm256_extractf128_ps((__m256)v, 1);
#else
    block rest = (block)v;
#endif
    if (bytes & 8) memcpy(to, &rest, 8), to += 8, rest = (block){rest[1], rest[1]};
    if (bytes & 4) memcpy(to, &rest, 4);
}
PRIMITIVE void store_lanes(real *p, vec v, int first, int last) {
    if (last - first == LANES) store(p, v);
    else if (first == 0) store_first(p, v, last);
    else for (int i = first; i < last; i++) p[i] = v[i];
}
PRIMITIVE vec load_lanes(const real *p, int first, int last) {
#if VECTOR_BYTES == 32
    static const lane_int below[2 * LANES] = {EACH_LANE(-1 + 0 *)};
    if (__builtin_constant_p(last - first) && last - first == LANES) return load(p);
    ivec mask = *(const ivec *)(below + LANES - last) & ~*(const ivec *)(below + LANES - first);
    return (vec)X86(_mm256_maskload)(p, (__m256i)mask);
#else
    if (last - first == LANES) return load(p);
    vec v = {0};
    UNROLL for (int i = 0; i < LANES; i++) if (i >= first && i < last) v[i] = p[i];
    return v;
#endif
}
#endif

/* Lanes of a and b together: the even ones, the odd ones, or alternating from one half of each. */
#define EVEN(i) (2 * (i))
#define ODD(i) (2 * (i) + 1)
#define ZIP_LOW(i) ((i) / 2 + (i) % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + LANES / 2)
#define BLOCK (16 / REAL_BYTES) /* lanes, among which shuffles are cheap */
#define EVEN_BLOCK(i) ((i) / BLOCK * 2 * BLOCK + (i) % BLOCK)
#define ODD_BLOCK(i) (EVEN_BLOCK(i) + BLOCK)
#if VECTOR_BYTES == 32 /* the two share their moves between blocks */
#define INNER_EVEN(i) ((i) / BLOCK * BLOCK + 2 * (i) % BLOCK + 2 * (i) / BLOCK % 2 * LANES)
#define INNER_ODD(i) (INNER_EVEN(i) + 1)
#define DEAL(a, b, f) SHUFFLE(SHUFFLE(a, b, EVEN_BLOCK), SHUFFLE(a, b, ODD_BLOCK), f)
PRIMITIVE vec evens(vec a, vec b) { return DEAL(a, b, INNER_EVEN); }
PRIMITIVE vec odds(vec a, vec b) { return DEAL(a, b, INNER_ODD); }
#else
PRIMITIVE vec evens(vec a, vec b) { return SHUFFLE(a, b, EVEN); }
PRIMITIVE vec odds(vec a, vec b) { return SHUFFLE(a, b, ODD); }
#endif
PRIMITIVE vec zip_low(vec a, vec b) { return SHUFFLE(a, b, ZIP_LOW); }
PRIMITIVE vec zip_high(vec a, vec b) { return SHUFFLE(a, b, ZIP_HIGH); }

/* The lanes of a and then b, from lane `count` on. `count` is a constant below 8 and LANES. */
#if VECTOR_BYTES == 64
#define SHIFT_CASE(n) case n: return (vec)_mm512_alignr_epi32((__m512i)b, (__m512i)a, n * REAL_BYTES / 4);
#else
#define SHIFT_CASE(n) case n: return SHUFFLE(a, b, n % LANES +);
#endif
PRIMITIVE vec shift_lanes(vec a, vec b, int count) {
    switch (count) {
        SHIFT_CASE(1) SHIFT_CASE(2) SHIFT_CASE(3) SHIFT_CASE(4)
        SHIFT_CASE(5) SHIFT_CASE(6) SHIFT_CASE(7)
    }
    return a;
}

PRIMITIVE real sum_lanes(vec v) {
    v += SHUFFLE(v, v, 1 ^);
    if (LANES > 2) v += SHUFFLE(v, v, 2 % LANES ^);
    if (LANES > 4) v += SHUFFLE(v, v, 4 % LANES ^);
    if (LANES > 8) v += SHUFFLE(v, v, 8 % LANES ^);
    return v[0];
}

/* Transpose LANES vectors: first inside the blocks, then the blocks themselves. */
#define INNER_LOW(i) ((i) / BLOCK * BLOCK + (i) % BLOCK / 2 + (i) % 2 * LANES)
#define INNER_HIGH(i) (INNER_LOW(i) + BLOCK / 2)
PRIMITIVE void transpose(vec *r) {
    vec t[LANES];
    UNROLL for (int n = BLOCK; n > 1; n /= 2) {
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            int from = i / (BLOCK / 2) * BLOCK + i % (BLOCK / 2);
            t[2 * i] = SHUFFLE(r[from], r[from + BLOCK / 2], INNER_LOW);
            t[2 * i + 1] = SHUFFLE(r[from], r[from + BLOCK / 2], INNER_HIGH);
        }
        UNROLL for (int i = 0; i < LANES; i++) r[i] = t[i];
    }
    UNROLL for (int n = LANES / BLOCK; n > 1; n /= 2) {
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            int from = i / BLOCK * 2 * BLOCK + i % BLOCK;
            t[i] = SHUFFLE(r[from], r[from + BLOCK], EVEN_BLOCK);
            t[i + LANES / 2] = SHUFFLE(r[from], r[from + BLOCK], ODD_BLOCK);
        }
        UNROLL for (int i = 0; i < LANES; i++) r[i] = t[i];
    }
}

/* How an array's elements are stored. The 16-bit formats exist in float32 builds only. */
enum { NATIVE, FLOAT16, BFLOAT16 };

#if REAL_BYTES == 8
PRIMITIVE vec load_as(int format, const void *base, int64_t at, int first, int last) {
    return load_lanes((const real *)base + at, first, last);
}
PRIMITIVE void store_as(int format, void *base, int64_t at, vec v, int first, int last) {
    store_lanes((real *)base + at, v, first, last);
}
#else
typedef uint16_t hvec __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef uint32_t uvec __attribute__((vector_size(VECTOR_BYTES)));

PRIMITIVE vec widen(int format, hvec h) {
#if VECTOR_BYTES == 64
    if (format == FLOAT16) return (vec)_mm512_cvtph_ps((__m256i)h);
    uvec u = (uvec)_mm512_cvtepu16_epi32((__m256i)h);
#elif VECTOR_BYTES == 32
    if (format == FLOAT16) return (vec)_mm256_cvtph_ps((__m128i)h);
    uvec u = (uvec)_mm256_cvtepu16_epi32((__m128i)h);
#else
    uvec u = __builtin_convertvector(h, uvec);
    if (format == FLOAT16) {  /* scaling rebiases the exponent, and normalises subnormals */
        uvec body = (u & 0x7fff) << 13, special = (uvec)(body >= 0x7c00 << 13) & 0x7f800000;
        return (vec)((uvec)((vec)body * 0x1p112f) | special | (u & 0x8000) << 16);
    }
#endif
    return (vec)(u << 16);
}

/* Round to nearest, ties to even. */
PRIMITIVE hvec narrow(int format, vec v) {
    uvec u = (uvec)v;
    if (format == BFLOAT16) {
        ivec rounded = (ivec)(u + 0x7fff + (u >> 16 & 1));
        u = (uvec)iselect(v != v, (ivec)(u | 0x400000), rounded);
        return __builtin_convertvector(u >> 16, hvec);
    }
#if VECTOR_BYTES == 64
    return (hvec)_mm512_cvtps_ph((__m512)v, _MM_FROUND_TO_NEAREST_INT);
#elif VECTOR_BYTES == 32
    return (hvec)_mm256_cvtps_ph((__m256)v, _MM_FROUND_TO_NEAREST_INT);
#else
    ivec size = magnitude(v);
    ivec normal = (ivec)((uvec)size - (112 << 23) + 0xfff + ((uvec)size >> 13 & 1)) >> 13;
    ivec subnormal = (ivec)((vec)size + 0.5f) - (ivec)splat(0.5f);  /* one unit of 0.5f is 2**-24 */
    ivec body = iselect(size < 113 << 23, subnormal, normal);
    body = iselect(size >= 143 << 23, iselect(v != v, isplat(0x7e00), isplat(0x7c00)), body);
    return __builtin_convertvector((uvec)body | (u >> 16 & 0x8000), hvec);
#endif
}

/* load_lanes and store_lanes at element `at` of an array in any format. */
PRIMITIVE vec load_as(int format, const void *base, int64_t at, int first, int last) {
    if (format == NATIVE) return load_lanes((const real *)base + at, first, last);
    const uint16_t *p = (const uint16_t *)base + at;
    hvec h = {0};
#if VECTOR_BYTES == 64
    h = (hvec)_mm256_maskz_loadu_epi16(LANE_RANGE(first, last), p);
#else
    if (last - first == LANES) memcpy(&h, p, sizeof h);
    else memcpy((uint16_t *)&h + first, p + first, 2 * (size_t)(last - first));
#endif
    return widen(format, h);
}

PRIMITIVE void store_as(int format, void *base, int64_t at, vec v, int first, int last) {
    if (format == NATIVE) { store_lanes((real *)base + at, v, first, last); return; }
    uint16_t *p = (uint16_t *)base + at;
    hvec h = narrow(format, v);
#if VECTOR_BYTES == 64
    _mm256_mask_storeu_epi16(p, LANE_RANGE(first, last), (__m256i)h);
#else
    if (last - first == LANES) memcpy(p, &h, sizeof h);
    else memcpy(p + first, (uint16_t *)&h + first, 2 * (size_t)(last - first));
#endif
}
#endif

/* Make Cython's `inline` binding, so that constant arguments specialise the loops of a kernel. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
