// A block's tile of a matrix product: ROWS by COLUMNS sums, fed DEPTH terms at a time through shared
// memory. SLICES sets of warps share out those terms. A thread holds 8 rows of QUADS * 4 columns.
#include "unfolding.cuh"

constexpr int DEPTH = 16;
constexpr int ROW_WARPS = ROWS / 64, COLUMN_WARPS = COLUMNS / (16 * QUADS);
constexpr int THREADS = ROW_WARPS * COLUMN_WARPS * SLICES * WARP;
constexpr int QUAD_COLUMNS = COLUMNS / QUADS;

// The extra 4 spread transposed accesses over the banks.
template <int EXTENT> using Panel = real_t[DEPTH][EXTENT + 4];
using Staging = real_t[SLICES][QUAD_COLUMNS][ROWS + 4];

struct alignas(2 * sizeof(index_t)) Entry {
  index_t offset;
  word_t guard;
};

// How an operand lies in memory: contiguous along the depth or across it, and perhaps in aligned
// runs of 4 that exist or not as one.
struct Access {
  index_t along_depth, in_quads;
  word_t guard_mask;
};

// Carries a panel of an operand from global to shared memory, holding it in registers meanwhile.
// Threads lie along the contiguous direction, and each takes some steps in the other.
template <int EXTENT> class Loader {
  static constexpr int COUNT = EXTENT * DEPTH / THREADS;
  const Access& access;
  const element_t* data;
  word_t origin;
  bool in_quads;
  int lane, step;
  // Elements are unpacked only when they are stored, so that nothing waits for a load before then.
  union Slot {
    element_t elements[sizeof(real_t) / sizeof(element_t)];
    real_t whole;
  };
  static constexpr int PER_SLOT = sizeof(Slot) / sizeof(element_t);
  Slot held[COUNT];

  real_t single(int i) const { return widen(held[i].elements[0]); }
  real_t of_quad(int quad, int i) const {
    return widen(held[4 * quad + i / PER_SLOT].elements[i % PER_SLOT]);
  }

 public:
  Loader(const Access& access, const element_t* data, index_t origin)
      : access(access), data(data), origin(origin) {
    bool aligned = reinterpret_cast<size_t>(data) % alignof(Pack<element_t, 4>) == 0;
    in_quads = pinned(access.in_quads && aligned);
    unsigned first = in_quads ? threadIdx.x * 4 : threadIdx.x;
    lane = pinned(access.along_depth ? first % DEPTH : first % EXTENT);
    step = pinned(first / (access.along_depth ? DEPTH : EXTENT) * (in_quads ? COUNT / 4 : COUNT));
  }

  void fetch(const Entry* across, const Entry* depth) {
    Entry own = (access.along_depth ? depth : across)[lane];
    const Entry* steps = (access.along_depth ? across : depth) + step;
    word_t line = origin + own.offset;
    auto exists = [&](Entry entry) { return !((own.guard + entry.guard) & access.guard_mask); };
    if (in_quads) {
      UNROLL for (int i = 0; i < COUNT / 4; ++i) {
        Entry entry = steps[i];
        Pack<real_t, 4 / PER_SLOT> quad = {};
        if (exists(entry))
          quad = pack_at<4 / PER_SLOT>(reinterpret_cast<const real_t*>(data + (line + entry.offset)));
        UNROLL for (int j = 0; j < 4 / PER_SLOT; ++j) held[4 * i + j].whole = quad.values[j];
      }
    } else {
      UNROLL for (int i = 0; i < COUNT; ++i) {
        Entry entry = pack_at<2>(steps + i / 2 * 2).values[i % 2];
        held[i].whole = exists(entry) ? load_slot(data + (line + entry.offset)) : 0;
      }
    }
  }

  void put(Panel<EXTENT>& panel) const {
    if (in_quads && access.along_depth) {
      UNROLL for (int i = 0; i < 4; ++i) {
        Pack<real_t, COUNT / 4> run;
        UNROLL for (int j = 0; j < COUNT / 4; ++j) run.values[j] = of_quad(j, i);
        pack_at<COUNT / 4>(&panel[lane + i][step]) = run;
      }
    } else if (in_quads) {
      UNROLL for (int i = 0; i < COUNT / 4; ++i)
        pack_at<4>(&panel[step + i][lane]) = {of_quad(i, 0), of_quad(i, 1), of_quad(i, 2),
                                              of_quad(i, 3)};
    } else if (access.along_depth) {
      UNROLL for (int i = 0; i < COUNT; i += 4)
        pack_at<4>(&panel[lane][step + i]) = {single(i), single(i + 1), single(i + 2),
                                              single(i + 3)};
    } else {
      UNROLL for (int i = 0; i < COUNT; ++i) panel[step + i][lane] = single(i);
    }
  }

 private:
  static real_t load_slot(const element_t* element) {
    if constexpr (PER_SLOT == 1) return *reinterpret_cast<const real_t*>(element);
    else return __uint_as_float(*reinterpret_cast<const unsigned short*>(element));
  }
};

// TF32 holds every float16 and bfloat16 exactly, but not every float32.
#if defined(HAS_TENSOR_CORES) && HALF_PRECISION
#define USES_TENSOR_CORES 1
#else
#define USES_TENSOR_CORES 0
#endif

class Tile {
  real_t sums[8][QUADS * 4] = {};
  int slice, row, column;  // a thread's quads start here, and ROWS / 2 and QUAD_COLUMNS further on

 public:
  Tile() {
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    // Shared memory serves two lanes at once if they differ in bit 0 alone, or in bit 1 alone.
    int lane_row = USES_TENSOR_CORES ? lane / 4 : lane / 2 % 8;
    int lane_column = USES_TENSOR_CORES ? lane % 4 : lane % 2 + lane / 16 * 2;
    row = pinned((warp % ROW_WARPS * 8 + lane_row) * 4);
    column = pinned((warp / ROW_WARPS % COLUMN_WARPS * 4 + lane_column) * 4);
    slice = SLICES == 1 ? 0 : warp / (ROW_WARPS * COLUMN_WARPS);
  }

#if USES_TENSOR_CORES
  // The order of rows, columns and terms within a warp is free, and chosen for wide loads.
  void multiply(const Panel<ROWS>& left, const Panel<COLUMNS>& right) {
    int pair = column / 16 * 16 + threadIdx.x % WARP / 4 * 2;
    UNROLL for (int first = 0; first < DEPTH / SLICES; first += 8) {
      int k = slice * (DEPTH / SLICES) + first + threadIdx.x % 4 * 2;
      Pack<float, 4> a[2][2];
      Pack<float, 2> b[QUADS][2];
      UNROLL for (int i = 0; i < 2; ++i) {
        UNROLL for (int h = 0; h < 2; ++h) a[h][i] = pack_at<4>(&left[k + i][row + h * ROWS / 2]);
        UNROLL for (int q = 0; q < QUADS; ++q)
          b[q][i] = pack_at<2>(&right[k + i][pair + q * QUAD_COLUMNS]);
      }
      UNROLL for (int r = 0; r < 8; r += 2)
        UNROLL for (int n = 0; n < 2 * QUADS; ++n) {
          const float *a0 = a[r / 4][0].values + r % 4, *a1 = a[r / 4][1].values + r % 4;
          int c = n / 2 * 4 + n % 2;
          multiply_in_warp(sums[r][c], sums[r][c + 2], sums[r + 1][c], sums[r + 1][c + 2], a0[0],
                           a0[1], a1[0], a1[1], b[n / 2][0].values[n % 2],
                           b[n / 2][1].values[n % 2]);
        }
    }
  }
#else
  void multiply(const Panel<ROWS>& left, const Panel<COLUMNS>& right) {
    UNROLL for (int term = 0; term < DEPTH / SLICES; ++term) {
      int k = slice * (DEPTH / SLICES) + term;
      Pack<real_t, 4> a[2], b[QUADS];
      UNROLL for (int h = 0; h < 2; ++h) a[h] = pack_at<4>(&left[k][row + h * ROWS / 2]);
      UNROLL for (int q = 0; q < QUADS; ++q) b[q] = pack_at<4>(&right[k][column + q * QUAD_COLUMNS]);
      UNROLL for (int r = 0; r < 8; ++r)
        UNROLL for (int c = 0; c < QUADS * 4; ++c)
          sums[r][c] += a[r / 4].values[r % 4] * b[c / 4].values[c % 4];
    }
  }
#endif

  // Lays out the sums of the columns from `quad * QUAD_COLUMNS` on.
  void stage(int quad, Staging& staging) const {
    UNROLL for (int c = 0; c < 4; ++c)
      UNROLL for (int h = 0; h < 2; ++h) {
        int r = 4 * h, from = 4 * quad + c;
        pack_at<4>(&staging[slice][column + c][row + h * ROWS / 2]) = {
            sums[r][from], sums[r + 1][from], sums[r + 2][from], sums[r + 3][from]};
      }
  }
};
