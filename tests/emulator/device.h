// What a CUDA source needs to compile for the CPU. scheduler.cpp runs its threads.
#include <math.h>
#include <stddef.h>
#include <string.h>

struct Dim { unsigned x, y, z; };
extern "C" {
extern Dim threadIdx, blockIdx, blockDim;
void wait_for_block(int line);
// Gives what each lane of the warp has passed, `size` bytes apart.
const void* gather_from_warp(const void* own, size_t size);
}

#define __global__
#define __launch_bounds__(...)
#define __shared__ static  // one block runs at a time
#define __syncthreads() wait_for_block(__LINE__)

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

template <class To, class From> To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }

inline unsigned own_lane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }

template <class T> T __shfl_xor_sync(unsigned, T value, int flipped) {
  return static_cast<const T*>(gather_from_warp(&value, sizeof value))[own_lane() ^ flipped];
}

// The contents of intrinsics.cuh.

inline float half_to_float(unsigned short bits) { return same_bits<_Float16>(bits); }
inline unsigned short float_to_half(float value) {
  return same_bits<unsigned short>(_Float16(value));
}
inline int pinned(int value) { return value; }

#define HAS_TENSOR_CORES
inline void multiply_in_warp(float& s0, float& s1, float& s2, float& s3, float a0, float a1,
                             float a2, float a3, float b0, float b1) {
  struct Fragments { float a[4], b[2]; } own = {{a0, a1, a2, a3}, {b0, b1}};
  auto lanes = static_cast<const Fragments*>(gather_from_warp(&own, sizeof own));
  auto tf32 = [](float value) { return __uint_as_float(__float_as_uint(value) & 0xffffe000); };
  float* sums[] = {&s0, &s1, &s2, &s3};
  for (int i = 0; i < 4; ++i)
    for (int k = 0; k < 8; ++k) {
      int row = own_lane() / 4, column = own_lane() % 4 * 2 + i % 2;
      *sums[i] += tf32(lanes[row * 4 + k % 4].a[k / 4 * 2 + i / 2]) *
                  tf32(lanes[column * 4 + k % 4].b[k / 4]);
    }
}

// Calling a kernel with packed arguments, and describing its parameters.

template <class T> struct Parameter { static constexpr int code = sizeof(T); };
template <class T> struct Parameter<T*> { static constexpr int code = -int(sizeof(T)); };
template <> struct Parameter<void*> { static constexpr int code = 0; };

template <class... Parameters> int describe(void (*)(Parameters...), int* codes) {
  ((*codes++ = Parameter<Parameters>::code), ...);
  return sizeof...(Parameters);
}

template <class... Parameters> void invoke(void (*kernel)(Parameters...), void** arguments) {
  struct Call {  // braces read the arguments in order
    Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  Call{kernel, *static_cast<Parameters*>(*arguments++)...};
}

#define EXPORT(name)                                                          \
  extern "C" int describe_##name(int* codes) { return describe(name, codes); } \
  extern "C" void invoke_##name(void** arguments) { invoke(name, arguments); }
