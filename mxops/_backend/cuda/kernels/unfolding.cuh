// An image seen as a matrix of positions by taps, without being copied. The offset of an element is
// the sum of one for its position and one for its tap, and so is a word that tells if it exists.
//
// That guard word has two fields for each padded axis. In one, the sum carries into the top bit if
// the tap is before the position's first inside the image; in the other, if it is past its last.
#include "windows.cuh"

constexpr word_t ABSENT = 1;  // marks what lies past the matrix; the sum of two has a bit too

struct Guard { word_t unit, top; };  // an axis's lowest bit, or 0; and a field's top bit in units

struct Unfolding {
  Axis axes[3];
  Guard guards[3];
  index_t batch, channels;  // channels of one group
  index_t inner_channels;   // all of them if they vary fastest among the taps, else 1
  Planes source, target;
  index_t weight_channel_stride;
};

// The targets of an adjoint that are a multiple of the stride apart have the same taps, and form a
// matrix of their own. Anything else has one phase.
struct Phase {
  Taps taps[3];
  index_t starts[3], counts[3];

  index_t positions(const Unfolding& image) const {
    return image.batch * counts[0] * counts[1] * counts[2];
  }
  index_t depth(const Unfolding& image) const {
    return image.channels * taps[0].count * taps[1].count * taps[2].count;
  }
};

inline index_t period(const Axis& axis) { return axis.adjoint ? axis.stride.value : 1; }

inline void start_phase(Phase& phase, const Unfolding& image, int axis_number, index_t start) {
  const Axis& axis = image.axes[axis_number];
  phase.taps[axis_number] = taps_of(axis, start);
  phase.starts[axis_number] = start;
  phase.counts[axis_number] =
      axis.adjoint ? axis.stride.quotient(axis.target_size - 1 - start) + 1 : axis.target_size;
}

// A position or a tap: its share of an image offset, and its offset in the target or the weights.
struct Place {
  index_t offset;
  word_t guard;
  index_t other;
};

inline index_t pop_digit(index_t& number, index_t radix) {
  if (radix == 1) return 0;
  word_t whole = number;
  number = whole / word_t(radix);
  return whole - number * radix;
}

inline Place position_place(const Unfolding& image, const Phase& phase, index_t number) {
  Place place = {};
  UNROLL for (int a = 2; a >= 0; --a) {
    const Axis& axis = image.axes[a];
    index_t step = pop_digit(number, phase.counts[a]);
    Taps taps = phase.taps[a];
    taps.source += axis.adjoint ? step : step * axis.stride.value;
    place.offset += taps.source * axis.source_stride;
    place.other += (phase.starts[a] + step * period(axis)) * axis.target_stride;
    if (auto [unit, top] = image.guards[a]; unit) {
      word_t first = taps_before(axis, taps, 0), end = taps_before(axis, taps, axis.source_size);
      place.guard += (first + (top - end) * 2 * top) * unit;
    }
  }
  place.offset += number * image.source.image_stride;
  place.other += number * image.target.image_stride;
  return place;
}

inline Place tap_place(const Unfolding& image, const Phase& phase, index_t number) {
  Place place = {};
  index_t channel = pop_digit(number, image.inner_channels);
  UNROLL for (int a = 2; a >= 0; --a) {
    const Axis& axis = image.axes[a];
    index_t tap = pop_digit(number, phase.taps[a].count);
    place.offset += tap * axis.pitch.value * axis.source_stride;
    place.other += (phase.taps[a].tap + tap * phase.taps[a].step) * axis.tap_stride;
    auto [unit, top] = image.guards[a];
    place.guard += (top - 1 - tap + tap * 2 * top) * unit;
  }
  channel += number;
  place.offset += channel * image.source.channel_stride;
  place.other += channel * image.weight_channel_stride;
  return place;
}
