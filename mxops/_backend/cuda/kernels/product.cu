// Convolution as a matrix product of the unfolded image. Its columns are the filters. Forward and in
// the adjoint, its rows are positions and it sums over taps, against the weights. For the gradient
// of the weights, its rows are taps and it sums over positions, against the head gradient.
#include "tiles.cuh"

struct Product {
  Unfolding image;
  Access image_access, factor_access;
  index_t sums_positions;
  index_t filters;  // of one group
  Planes factor, result;  // their "images" are groups, and their "channels" filters
  index_t result_along_rows;
  index_t share_length, result_size;  // a long sum is cut into shares, each with its partial result
  // The digits of a block's number, from the lowest. The rest is the number of its share.
  Divisor phases[3], column_tiles, row_tiles, groups;
};

constexpr int TABLE_STEPS = THREADS / DEPTH;  // the steps that one entry from each thread serves

struct Shared {
  union alignas(16) {
    struct {
      Panel<ROWS> left[2];
      Panel<COLUMNS> right[2];
    } panels;
    Staging staging;
  };
  alignas(16) Entry rows[ROWS], columns[COLUMNS];
  alignas(16) Entry image_terms[2 * THREADS], factor_terms[2 * THREADS];
  index_t result_rows[ROWS];
  Phase phase;
};

inline Place place_of(const Product& plan, const Phase& phase, bool is_position, index_t number,
                      index_t end) {
  if (number >= end) return {0, ABSENT, -1};
  return is_position ? position_place(plan.image, phase, number)
                     : tap_place(plan.image, phase, number);
}

// Writes the staged sums of QUAD_COLUMNS columns, with threads along the contiguous direction.
template <class T>
void write_staged(const Product& plan, const Shared& shared, index_t columns, const element_t* bias,
                  T* out, word_t origin) {
  auto write = [&](int row, int column, index_t offset, real_t sum) {
    UNROLL for (int slice = 0; slice < SLICES; ++slice) sum += shared.staging[slice][column][row];
    if (offset >= 0 && column < columns)
      store(out[origin + offset + column * plan.result.channel_stride], sum);
  };
  if (plan.result_along_rows) {
    int row = threadIdx.x % ROWS;
    index_t offset = shared.result_rows[row];
    _Pragma("unroll 8") for (int i = 0; i < QUAD_COLUMNS; i += THREADS / ROWS) {
      int column = i + threadIdx.x / ROWS;
      write(row, column, offset, bias && column < columns ? widen(bias[column]) : 0);
    }
  } else {
    int column = threadIdx.x % QUAD_COLUMNS;
    real_t shift = bias && column < columns ? widen(bias[column]) : 0;
    _Pragma("unroll 8") for (int i = 0; i < ROWS; i += THREADS / QUAD_COLUMNS) {
      int row = i + threadIdx.x / QUAD_COLUMNS;
      write(row, column, shared.result_rows[row], shift);
    }
  }
}

// The result goes to `partials` if there are any.
KERNEL __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    multiply(Product plan, SOURCE image, SOURCE factor, SOURCE bias, TARGET out,
             real_t* __restrict__ partials) {
  __shared__ Shared shared;
  index_t share = blockIdx.x;
  UNROLL for (int axis = 2; axis >= 0; --axis) {
    index_t start = plan.phases[axis].pop(share);
    if (threadIdx.x == axis * WARP) start_phase(shared.phase, plan.image, axis, start);
  }
  index_t first_column = plan.column_tiles.pop(share) * COLUMNS;
  index_t first_row = plan.row_tiles.pop(share) * ROWS, group = plan.groups.pop(share);
  __syncthreads();

  index_t positions = shared.phase.positions(plan.image), taps = shared.phase.depth(plan.image);
  index_t rows = plan.sums_positions ? taps : positions;
  if (first_row >= rows) return;
  index_t start = share * plan.share_length;
  index_t end = min(start + plan.share_length, plan.sums_positions ? positions : taps);
  index_t steps = (end - start + DEPTH - 1) / DEPTH;

  if (threadIdx.x < ROWS) {
    Place row = place_of(plan, shared.phase, !plan.sums_positions, first_row + threadIdx.x, rows);
    shared.rows[threadIdx.x] = {row.offset, row.guard};
    shared.result_rows[threadIdx.x] = row.other;
  }
  if (threadIdx.x < COLUMNS) {
    index_t filter = first_column + threadIdx.x;
    shared.columns[threadIdx.x] =
        filter < plan.filters ? Entry{filter * plan.factor.channel_stride, 0} : Entry{0, ABSENT};
  }
  auto table_of = [](index_t step) { return int(word_t(step) % (2 * TABLE_STEPS)) * DEPTH; };
  auto tabulate = [&](index_t step) {
    index_t number = start + step * DEPTH + threadIdx.x;
    Place term = place_of(plan, shared.phase, plan.sums_positions, number, end);
    shared.image_terms[table_of(step) + threadIdx.x] = {term.offset, term.guard};
    shared.factor_terms[table_of(step) + threadIdx.x] = {term.other, term.guard};
  };
  tabulate(0);
  __syncthreads();

  Loader<ROWS> left(plan.image_access, image,
                    plan.image.source.offset(0, group * plan.image.channels));
  Loader<COLUMNS> right(plan.factor_access, factor, plan.factor.offset(group, 0));
  Tile tile;
  for (index_t step = -1; step < steps; ++step) {  // each round loads a step and sums the one before
    index_t next = step + 1;
    if (word_t(step) % TABLE_STEPS == 0 && step + TABLE_STEPS < steps) tabulate(step + TABLE_STEPS);
    if (next < steps) {
      left.fetch(shared.rows, shared.image_terms + table_of(next));
      right.fetch(shared.columns, shared.factor_terms + table_of(next));
    }
    if (step >= 0) tile.multiply(shared.panels.left[step & 1], shared.panels.right[step & 1]);
    if (next < steps) {
      left.put(shared.panels.left[next & 1]);
      right.put(shared.panels.right[next & 1]);
    }
    __syncthreads();  // the panels change roles
  }

  UNROLL for (int quad = 0; quad < QUADS; ++quad) {
    index_t filter = first_column + quad * QUAD_COLUMNS, columns = plan.filters - filter;
    if (columns <= 0) break;
    if (quad) __syncthreads();
    tile.stage(quad, shared.staging);
    __syncthreads();
    const element_t* shifts = bias && !share ? bias + group * plan.filters + filter : nullptr;
    index_t offset = plan.result.offset(group, filter);
    if (partials)
      write_staged(plan, shared, columns, shifts, partials, share * plan.result_size + offset);
    else
      write_staged(plan, shared, columns, shifts, out, offset);
  }
}
