// Adds up the partial results of a sum that was cut into shares.
#include "teams.cuh"

KERNEL add_many(Teams teams, index_t size, void* workspace, const real_t* __restrict__ partials,
                TARGET out) {
  reduce<Sums<1>>(
      teams, workspace,
      [&](index_t item) {
        return [=](index_t share) { return Sums<1>{{partials[share * size + item]}}; };
      },
      [&](index_t item, Sums<1> sum) { store(out[item], sum.values[0]); });
}

KERNEL add_few(index_t size, index_t shares, const real_t* __restrict__ partials, TARGET out) {
  constexpr int PER_THREAD = 4;
  index_t first = index_t(blockIdx.x) * (BLOCK * PER_THREAD) + threadIdx.x;
  real_t sums[PER_THREAD] = {};
  _Pragma("unroll 4") for (index_t share = 0; share < shares; ++share)
    UNROLL for (int i = 0; i < PER_THREAD; ++i)
      sums[i] += partials[share * size + min(first + i * BLOCK, size - 1)];
  UNROLL for (int i = 0; i < PER_THREAD; ++i)
    if (first + i * BLOCK < size) store(out[first + i * BLOCK], sums[i]);
}
