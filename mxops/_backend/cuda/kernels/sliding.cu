// Convolution of thin layers. A thread keeps a strip of FILTERS filters in registers. It loads the
// rows under the strip once, and slides TAPS taps down them, STRIDE rows for each target.
#include "strips.cuh"

constexpr int SPAN = (STRIP - 1) * STRIDE + TAPS;

struct Sliding {
  Strips strips;  // its channels are blocks of FILTERS filters
  index_t channels, filters;  // of one group
  Divisor blocks;             // of one group
  index_t group_stride, filter_stride, channel_stride;  // in the weights
  index_t span_pitch;  // source rows between the values of a span
};

// The rows of a column that one strip reads for TAPS taps.
struct Span {
  word_t first, step;
  bool inside[SPAN];

  Span(const Sliding& plan, index_t row)
      : first(word_t(row) * plan.strips.rows.source_stride),
        step(word_t(plan.span_pitch) * plan.strips.rows.source_stride) {
    UNROLL for (int i = 0; i < SPAN; ++i)
      inside[i] = within(row + i * plan.span_pitch, plan.strips.rows.source_size);
  }

  void load(const element_t* source, word_t column, real_t (&values)[SPAN]) const {
    UNROLL for (int i = 0; i < SPAN; ++i)
      values[i] = load_if(inside[i], source, column + first + i * step);
  }
};

// Adds the sums of the threads that differ in y alone, into the first of them.
inline void add_team(real_t (&sums)[STRIP]) {
  __shared__ real_t others[STRIP][BLOCK];
  UNROLL for (int i = 0; i < STRIP; ++i) others[i][threadIdx.y * blockDim.x + threadIdx.x] = sums[i];
  __syncthreads();
  if (!threadIdx.y)
    for (int member = 1; member < blockDim.y; ++member)
      UNROLL for (int i = 0; i < STRIP; ++i) sums[i] += others[i][member * blockDim.x + threadIdx.x];
  __syncthreads();
}

// A convolution or its adjoint. Threads along y share out the channels.
KERNEL __launch_bounds__(BLOCK) slide(Sliding plan, SOURCE source, SOURCE weights, SOURCE bias,
                                      TARGET out) {
  const Strips& strips = plan.strips;
  Strip strip(strips, min(thread_number(), strips.count - 1));
  index_t group = strip.channel, first_filter = plan.blocks.pop(group) * FILTERS;
  Taps layers = taps_inside(strips.layers, strip.layer), rows = taps_of(strips.rows, strip.row);
  Taps columns = taps_inside(strips.columns, strip.column);
  index_t first_source = strips.source.offset(strip.image, group * plan.channels) +
                         layers.source * strips.layers.source_stride +
                         columns.source * strips.columns.source_stride;
  index_t first_weight = group * plan.group_stride + layers.tap * strips.layers.tap_stride +
                         rows.tap * strips.rows.tap_stride + columns.tap * strips.columns.tap_stride;
  index_t tap_step = rows.step * strips.rows.tap_stride;

  real_t sums[FILTERS][STRIP] = {};
  for (index_t y = 0; y < rows.count; y += TAPS) {
    Span span(plan, rows.source + y * strips.rows.pitch.value);
    for (index_t z = 0; z < layers.count; ++z)
      for (index_t channel = threadIdx.y; channel < plan.channels; channel += blockDim.y) {
        word_t column = first_source + channel * strips.source.channel_stride +
                        z * strips.layers.pitch.value * strips.layers.source_stride;
        word_t taps = first_weight + channel * plan.channel_stride + y * tap_step +
                      z * layers.step * strips.layers.tap_stride;
        _Pragma("unroll 1") for (index_t x = 0; x < columns.count; ++x) {
          real_t values[SPAN], factors[TAPS][FILTERS];
          span.load(source, column, values);
          UNROLL for (int t = 0; t < TAPS; ++t)
            UNROLL for (int f = 0; f < FILTERS; ++f) {
              index_t filter = min(first_filter + f, plan.filters - 1);
              factors[t][f] = load_if(!t || y + t < rows.count, weights,
                                      taps + filter * plan.filter_stride + t * tap_step);
            }
          UNROLL for (int t = 0; t < TAPS; ++t)
            if (!t || y + t < rows.count)  // a zero factor would not hide an infinity
              UNROLL for (int f = 0; f < FILTERS; ++f)
                UNROLL for (int i = 0; i < STRIP; ++i)
                  sums[f][i] += factors[t][f] * values[i * STRIDE + t];
          column += strips.columns.pitch.value * strips.columns.source_stride;
          taps += columns.step * strips.columns.tap_stride;
        }
      }
  }

  if (blockDim.y > 1)
    UNROLL for (int f = 0; f < FILTERS; ++f) add_team(sums[f]);
  if (threadIdx.y || thread_number() >= strips.count) return;
  UNROLL for (int f = 0; f < FILTERS; ++f) {
    if (first_filter + f >= plan.filters) break;
    index_t filter = group * plan.filters + first_filter + f;
    real_t shift = load_if(bias, bias, filter);
    word_t target = strips.target.offset(strip.image, filter) + strip.offset(strips);
    UNROLL for (int i = 0; i < STRIP; ++i) {
      index_t down = i * strips.spacing.value;
      if (strip.row + down < strips.rows.target_size)
        store(out[target + down * strips.rows.target_stride], sums[f][i] + shift);
    }
  }
}

// A team of 1 or WARP threads sums, over a share of the strips, the gradients of TAPS taps down one
// column of one channel of a block of filters.
struct SlidingGradient {
  Sliding sliding;  // its strips have no channels
  index_t threads, share_length, weight_count;
  // The digits of a thread's number, from the lowest. The rest is the number of its share.
  Divisor team, inner_blocks, tap_columns, tap_chunks, tap_layers, channels, outer_blocks;
};

KERNEL __launch_bounds__(BLOCK) slide_gradient(SlidingGradient job, SOURCE x, SOURCE y,
                                               real_t* __restrict__ partials) {
  const Sliding& plan = job.sliding;
  const Strips& strips = plan.strips;
  index_t share = thread_number();
  if (share >= job.threads) return;
  index_t member = job.team.pop(share), group = job.inner_blocks.pop(share);
  index_t tap_column = job.tap_columns.pop(share), tap_row = job.tap_chunks.pop(share) * TAPS;
  index_t tap_layer = job.tap_layers.pop(share), channel = job.channels.pop(share);
  group += job.outer_blocks.pop(share);
  index_t first_filter = plan.blocks.pop(group) * FILTERS;

  real_t sums[FILTERS][TAPS] = {};
  index_t start = share * job.share_length, end = min(start + job.share_length, strips.count);
  for (index_t number = start + member; number < end; number += job.team.value) {
    Strip strip(strips, number);
    auto read_at = [](const Axis& axis, index_t window, index_t tap) {
      return window * axis.stride.value - axis.pad + tap * axis.dilate;
    };
    index_t layer = read_at(strips.layers, strip.layer, tap_layer);
    index_t column = read_at(strips.columns, strip.column, tap_column);
    if (!within(layer, strips.layers.source_size) || !within(column, strips.columns.source_size))
      continue;
    real_t values[SPAN], heads[FILTERS][STRIP];
    Span(plan, read_at(strips.rows, strip.row, tap_row))
        .load(x,
              strips.source.offset(strip.image, group * plan.channels + channel) +
                  layer * strips.layers.source_stride + column * strips.columns.source_stride,
              values);
    auto exists = [&](int i) {
      return strip.row + i * strips.spacing.value < strips.rows.target_size;
    };
    UNROLL for (int f = 0; f < FILTERS; ++f) {
      index_t filter = group * plan.filters + min(first_filter + f, plan.filters - 1);
      word_t first = strips.target.offset(strip.image, filter) + strip.offset(strips);
      UNROLL for (int i = 0; i < STRIP; ++i)
        heads[f][i] =
            load_if(exists(i), y, first + i * strips.spacing.value * strips.rows.target_stride);
    }
    UNROLL for (int i = 0; i < STRIP; ++i)
      if (exists(i))
        UNROLL for (int f = 0; f < FILTERS; ++f)
          UNROLL for (int t = 0; t < TAPS; ++t) sums[f][t] += heads[f][i] * values[i * STRIDE + t];
  }

  partials += share * job.weight_count + group * plan.group_stride + channel * plan.channel_stride +
              tap_layer * strips.layers.tap_stride + tap_column * strips.columns.tap_stride;
  UNROLL for (int f = 0; f < FILTERS; ++f)
    UNROLL for (int t = 0; t < TAPS; ++t) {
      real_t sum = sums[f][t];
      if (job.team.value > 1)
        UNROLL for (int half = WARP / 2; half; half /= 2) sum += __shfl_xor_sync(~0u, sum, half);
      if (!member && first_filter + f < plan.filters && tap_row + t < strips.rows.kernel)
        partials[(first_filter + f) * plan.filter_stride + (tap_row + t) * strips.rows.tap_stride] =
            sum;
    }
}
