// Which source pixels a target pixel reads. Forward, the source is the image and the target is the
// grid of windows. In the adjoint they change places, so every result is gathered by one thread.
#include "types.cuh"

struct Axis {
  index_t adjoint;
  index_t source_size, target_size, kernel, dilate, pad;
  Divisor stride;
  Divisor pitch;     // source pixels between a target's successive taps
  Divisor tap_skip;  // kernel positions between them
  index_t source_stride, target_stride, tap_stride;
};

// How far apart the images and the channels of an array are.
struct Planes {
  index_t image_stride, channel_stride;

  index_t offset(index_t image, index_t channel) const {
    return image * image_stride + channel * channel_stride;
  }
};

// The i-th of `count` taps reads the source at `source + i * pitch`, and is at `tap + i * step` in
// the kernel.
struct Taps { index_t count, source, tap, step; };

// Gives the taps of a target pixel, with those that fall outside the source.
inline Taps taps_of(const Axis& axis, index_t target) {
  if (!axis.adjoint) return {axis.kernel, target * axis.stride.value - axis.pad, 0, 1};
  index_t padded = target + axis.pad;
  auto past_window = [&](index_t tap) {
    index_t start = padded - tap * axis.dilate;
    return start - axis.stride.floor_quotient(start) * axis.stride.value;
  };
  index_t first = 0, end = min(axis.kernel, axis.tap_skip.value);
  if (axis.dilate == 1) first = past_window(0);
  else while (first < end && past_window(first)) ++first;
  if (first >= end) return {};
  index_t count = axis.tap_skip.quotient(axis.kernel - 1 - first) + 1;
  index_t last = first + (count - 1) * axis.tap_skip.value;
  return {count, axis.stride.floor_quotient(padded - last * axis.dilate), last,
          -axis.tap_skip.value};
}

// Counts the taps that read the source before `position`.
inline index_t taps_before(const Axis& axis, const Taps& taps, index_t position) {
  return clamp(-axis.pitch.floor_quotient(taps.source - position), 0, taps.count);
}

// Keeps the taps that read the source from `start` on, and before its end.
inline Taps clipped(const Axis& axis, const Taps& taps, index_t start = 0) {
  index_t first = taps_before(axis, taps, start), end = taps_before(axis, taps, axis.source_size);
  return {end - first, taps.source + first * axis.pitch.value, taps.tap + first * taps.step,
          taps.step};
}

inline bool within(index_t position, index_t size) { return word_t(position) < word_t(size); }
