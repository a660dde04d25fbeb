/* Atomic and thread primitives that Cython cannot spell. */
#pragma once
#include <stdint.h>

static inline int64_t atomic_get(const int64_t *p) { return __atomic_load_n(p, __ATOMIC_SEQ_CST); }
static inline void atomic_set(int64_t *p, int64_t v) { __atomic_store_n(p, v, __ATOMIC_SEQ_CST); }
static inline void atomic_or(int64_t *p, int64_t v) { __atomic_fetch_or(p, v, __ATOMIC_SEQ_CST); }
static inline int64_t atomic_add(int64_t *p, int64_t v) {
    return __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST);
}

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
