// im2col and col2im. A tap's stride is that of the rows of the column matrix.
#include "strips.cuh"

// The strips' channels are the rows of the matrix, so that each writes one tap of its windows.
struct Unfolding {
  Strips strips;
  Divisor kernel[3];
};

KERNEL im2col(Unfolding plan, SOURCE x, TARGET out) {
  const Strips& strips = plan.strips;
  if (thread_number() >= strips.count) return;
  Strip strip(strips, thread_number());
  index_t channel = strip.channel;
  auto read_at = [&](const Axis& axis, index_t window, const Divisor& kernel) {
    return taps_of(axis, window).source + kernel.pop(channel) * axis.dilate;
  };
  index_t column = read_at(strips.columns, strip.column, plan.kernel[2]);
  index_t row = read_at(strips.rows, strip.row, plan.kernel[1]);
  index_t layer = read_at(strips.layers, strip.layer, plan.kernel[0]);
  bool inside =
      within(layer, strips.layers.source_size) && within(column, strips.columns.source_size);
  index_t source = strips.source.offset(strip.image, channel) +
                   layer * strips.layers.source_stride + column * strips.columns.source_stride;
  index_t target = strips.target.offset(strip.image, strip.channel) + strip.offset(strips);

  element_t values[STRIP] = {};
  UNROLL for (int i = 0; i < STRIP; ++i, row += strips.advance)
    if (inside && within(row, strips.rows.source_size))
      values[i] = x[source + row * strips.rows.source_stride];
  UNROLL for (int i = 0; i < STRIP; ++i) {
    index_t down = i * strips.spacing.value;
    if (strip.row + down < strips.rows.target_size)
      out[target + down * strips.rows.target_stride] = values[i];
  }
}

KERNEL col2im(Strips strips, SOURCE columns, TARGET out) {
  fold_strip(
      strips, real_t(0),
      [&](real_t& sum, bool inside, Pixel window, index_t tap, Pixel) {
        sum += load_if(inside, columns, window.offset + tap);
      },
      [&](real_t sum, Pixel pixel) { store(out[pixel.offset], sum); });
}
