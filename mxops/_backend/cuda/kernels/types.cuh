// The types of a module, which the launcher chooses: ELEMENT is stored, REAL is computed in, and
// INDEX holds sizes and offsets. Functions without a qualifier run on the device.
#include "intrinsics.cuh"

struct Half { unsigned short bits; };
struct BFloat16 { unsigned short bits; };

using element_t = ELEMENT;
using real_t = REAL;
using index_t = INDEX;
using word_t = unsigned INDEX;

#define KERNEL extern "C" __global__ void
#define SOURCE const element_t* __restrict__
#define TARGET element_t* __restrict__
#define UNROLL _Pragma("unroll")

constexpr int WARP = 32;
constexpr int BLOCK = 256;  // threads, where a kernel does not say otherwise

inline float widen(float value) { return value; }
inline double widen(double value) { return value; }
inline float widen(Half value) { return half_to_float(value.bits); }
inline float widen(BFloat16 value) { return __uint_as_float(unsigned(value.bits) << 16); }

inline void store(float& target, float value) { target = value; }
inline void store(double& target, double value) { target = value; }
inline void store(Half& target, float value) { target = {float_to_half(value)}; }
inline void store(BFloat16& target, float value) {
  unsigned bits = __float_as_uint(value);
  unsigned rounded = value != value ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
  target = {static_cast<unsigned short>(rounded >> 16)};
}

// Unsigned offsets keep the compiler from widening each of their terms to 64 bits.
inline real_t load_if(bool wanted, const element_t* data, word_t offset, real_t otherwise = 0) {
  return wanted ? widen(data[offset]) : otherwise;
}

inline real_t infinity() { return __uint_as_float(0x7f800000); }

// Neighbours that move in one instruction.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Pack {
  T values[COUNT];
};

template <int COUNT, class T> Pack<T, COUNT>& pack_at(T* first) {
  return *reinterpret_cast<Pack<T, COUNT>*>(first);
}
template <int COUNT, class T> const Pack<T, COUNT>& pack_at(const T* first) {
  return *reinterpret_cast<const Pack<T, COUNT>*>(first);
}

inline unsigned high_product(unsigned a, unsigned b) { return __umulhi(a, b); }
inline unsigned long long high_product(unsigned long long a, unsigned long long b) {
  return __umul64hi(a, b);
}

// A positive constant, which divides by a multiplication and a shift.
struct Divisor {
  index_t value;
  word_t multiplier, shift;

  // `number` must not be negative.
  index_t quotient(index_t number) const {
    return (high_product(word_t(number), multiplier) + number) >> shift;
  }

  index_t floor_quotient(index_t number) const {
    index_t sign = number >> (8 * sizeof(index_t) - 1);
    return quotient(number ^ sign) ^ sign;
  }

  // Removes the lowest digit of a number in mixed radix, and gives it.
  index_t pop(index_t& number) const {
    index_t whole = number;
    number = quotient(whole);
    return whole - number * value;
  }
};

inline index_t clamp(index_t value, index_t low, index_t high) {
  return min(max(value, low), high);
}

inline index_t thread_number() { return index_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// Calls `visit(i)` for each i below `count`. A thread takes a few, to have more loads under way.
template <class Visit> void for_each(index_t count, Visit visit) {
  constexpr int PER_THREAD = 4;
  index_t first = index_t(blockIdx.x) * (BLOCK * PER_THREAD) + threadIdx.x;
  if (first + (PER_THREAD - 1) * BLOCK < count) {
    UNROLL for (int i = 0; i < PER_THREAD; ++i) visit(first + i * BLOCK);
  } else {
    for (index_t i = first; i < count; i += BLOCK) visit(i);
  }
}
