// Strips: the targets of one thread. They lie along the middle of three axes, `spacing` apart, and
// read the same taps. Neighbouring threads take targets that are neighbours in memory.
#include "windows.cuh"

constexpr int STRIP = 8;

struct Strips {
  Axis layers, rows, columns;
  Planes source, target;
  index_t count;
  index_t advance;  // source rows between the targets of a strip
  // The digits of a strip's number, from the lowest. One of the two for channels is 1.
  Divisor inner_channels, column_count, spacing, row_count, layer_count, outer_channels;
};

struct Strip {
  index_t image, channel, layer, row, column;

  Strip(const Strips& strips, index_t number) {
    channel = strips.inner_channels.pop(number);
    column = strips.column_count.pop(number);
    row = strips.spacing.pop(number);
    row += strips.row_count.pop(number) * (STRIP * strips.spacing.value);
    layer = strips.layer_count.pop(number);
    channel += strips.outer_channels.pop(number);
    image = number;
  }

  // Gives where the first target is in its plane.
  index_t offset(const Strips& strips) const {
    return layer * strips.layers.target_stride + row * strips.rows.target_stride +
           column * strips.columns.target_stride;
  }
};

// Most layers have no third axis, and some no second.
inline Taps taps_inside(const Axis& axis, index_t target) {
  if (axis.kernel == 1 && axis.stride.value == 1 && !axis.pad && target < axis.source_size)
    return {1, target, 0, 0};
  return clipped(axis, taps_of(axis, target));
}

struct Pixel {
  word_t offset;
  index_t layer, row, column;
};

// Folds the taps of each target of this thread's strip, in the row-major order of their sources:
// `take(state, inside, source, tap, target)`, and at last `finish(state, target)`.
template <class State, class Take, class Finish>
void fold_strip(const Strips& strips, State start, Take take, Finish finish) {
  if (thread_number() >= strips.count) return;
  Strip strip(strips, thread_number());
  Taps layers = taps_inside(strips.layers, strip.layer);
  Taps rows = clipped(strips.rows, taps_of(strips.rows, strip.row), (1 - STRIP) * strips.advance);
  Taps columns = taps_inside(strips.columns, strip.column);
  index_t plane = strips.source.offset(strip.image, strip.channel);
  word_t first_target = strips.target.offset(strip.image, strip.channel) + strip.offset(strips);
  auto target = [&](int i) {
    index_t down = i * strips.spacing.value;
    return Pixel{first_target + down * strips.rows.target_stride, strip.layer, strip.row + down,
                 strip.column};
  };
  auto exists = [&](int i) { return target(i).row < strips.rows.target_size; };

  State states[STRIP];
  UNROLL for (int i = 0; i < STRIP; ++i) states[i] = start;
  for (index_t z = 0; z < layers.count; ++z)
    for (index_t y = 0; y < rows.count; ++y)
      _Pragma("unroll 1") for (index_t x = 0; x < columns.count; ++x) {
        Pixel source = {0, layers.source + z * strips.layers.pitch.value,
                        rows.source + y * strips.rows.pitch.value,
                        columns.source + x * strips.columns.pitch.value};
        source.offset = plane + source.layer * strips.layers.source_stride +
                        source.row * strips.rows.source_stride +
                        source.column * strips.columns.source_stride;
        index_t tap = (layers.tap + z * layers.step) * strips.layers.tap_stride +
                      (rows.tap + y * rows.step) * strips.rows.tap_stride +
                      (columns.tap + x * columns.step) * strips.columns.tap_stride;
        UNROLL for (int i = 0; i < STRIP; ++i) {
          // A flag, because a branch would make each load wait for the one before.
          bool inside = within(source.row, strips.rows.source_size) && exists(i);
          take(states[i], inside, source, tap, target(i));
          source.row += strips.advance;
          source.offset += strips.advance * strips.rows.source_stride;
        }
      }
  UNROLL for (int i = 0; i < STRIP; ++i)
    if (exists(i)) finish(states[i], target(i));
}
