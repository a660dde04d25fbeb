// Reductions. A team of threads in one block folds the terms of an item, in a fixed order. Where
// items are few, they are cut into pieces, and a second launch of the same kernel merges those.
#include "types.cuh"

struct Teams {
  index_t items, length;
  index_t members_adjacent;  // members are along x of the block, and items along y; or the reverse
  index_t piece_length;
  Divisor pieces;
  index_t merging;
};

// `terms_of(item)` gives a function from a term's number to its state. A state has `none()` and
// `merge(other)`, and at most 16 bytes. `finish(item, state)` receives each item's total.
template <class State, class TermsOf, class Finish>
void reduce(const Teams& teams, void* workspace, TermsOf terms_of, Finish finish) {
  static_assert(sizeof(State) <= 16);
  __shared__ State states[BLOCK];
  State* piece_states = static_cast<State*>(workspace);
  bool adjacent = teams.members_adjacent;
  int members = adjacent ? blockDim.x : blockDim.y, member = adjacent ? threadIdx.x : threadIdx.y;
  index_t item = blockIdx.x, piece = teams.pieces.pop(item);
  item = adjacent ? item * blockDim.y + threadIdx.y : item * blockDim.x + threadIdx.x;

  State state = State::none();
  if (item < teams.items && teams.merging) {
    for (index_t i = member; i < teams.length; i += members)
      state.merge(piece_states[item * teams.length + i]);
  } else if (item < teams.items) {
    auto term = terms_of(item);
    index_t start = piece * teams.piece_length, end = min(start + teams.piece_length, teams.length);
    _Pragma("unroll 4") for (index_t i = start + member; i < end; i += members)
      state.merge(term(i));
  }

  int own = threadIdx.y * blockDim.x + threadIdx.x, to_next = adjacent ? 1 : blockDim.x;
  for (int half = members / 2; half; half /= 2) {
    if (half <= member && member < 2 * half) states[own] = state;
    __syncthreads();
    if (member < half) state.merge(states[own + half * to_next]);
  }
  if (member || item >= teams.items) return;
  if (teams.pieces.value > 1) piece_states[item * teams.pieces.value + piece] = state;
  else finish(item, state);
}

template <int COUNT> struct Sums {
  double values[COUNT];

  static Sums none() { return {}; }
  void merge(const Sums& other) {
    UNROLL for (int i = 0; i < COUNT; ++i) values[i] += other.values[i];
  }
};
