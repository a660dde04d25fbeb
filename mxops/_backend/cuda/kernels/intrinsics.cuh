// Single PTX instructions. A compiler for anything but a GPU must bring its own.
#ifdef __CUDA_ARCH__

inline float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

inline unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Gives `value` by a way that the compiler cannot repeat. It would rather compute a small loop
// invariant afresh in every round than keep it in a register.
inline int pinned(int value) { return __shfl_xor_sync(~0u, value, 0); }

#if __CUDA_ARCH__ >= 800
#define HAS_TENSOR_CORES

// The warp adds a 16 x 8 by 8 x 8 product of TF32 values to its sums. With g = lane / 4 and
// t = lane % 4, a lane holds a(g, t), a(g + 8, t), a(g, t + 4) and a(g + 8, t + 4); b(t, g) and
// b(t + 4, g); and the sums (g, 2t), (g, 2t + 1), (g + 8, 2t) and (g + 8, 2t + 1).
inline void multiply_in_warp(float& s0, float& s1, float& s2, float& s3, float a0, float a1,
                             float a2, float a3, float b0, float b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
      : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(a2)),
        "r"(__float_as_uint(a3)), "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
}
#endif

#endif
