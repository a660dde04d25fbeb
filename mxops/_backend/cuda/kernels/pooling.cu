// Pooling. Threads take strips of small windows, and teams take large ones. A gradient is gathered
// in strips, from the winners or norms that a forward kernel has found.
#include "strips.cuh"
#include "teams.cuh"

struct Margin { index_t low, high; };

struct Pooling {
  Strips strips;
  index_t divisor;    // of every window's sum, or 0 where it varies
  Margin margins[3];  // the stretch of each axis that an average counts
  index_t exponent;
  Divisor extents[3];  // of the part of a window that can be inside the image
};

inline index_t window_size(const Pooling& plan, const Pixel& window) {
  auto length = [](const Axis& axis, Margin margin, index_t position) {
    index_t start = position * axis.stride.value - axis.pad;
    return max(min(start + axis.kernel, margin.high) - max(start, margin.low), index_t(1));
  };
  return length(plan.strips.layers, plan.margins[0], window.layer) *
         length(plan.strips.rows, plan.margins[1], window.row) *
         length(plan.strips.columns, plan.margins[2], window.column);
}

inline index_t divisor_of(const Pooling& plan, const Pixel& window) {
  return plan.divisor ? plan.divisor : window_size(plan, window);
}

inline bool is_empty(const Strips& strips, const Pixel& window) {
  auto misses = [](const Axis& axis, index_t position) {
    index_t start = position * axis.stride.value - axis.pad;
    return start + axis.kernel <= 0 || start >= axis.source_size;
  };
  return misses(strips.layers, window.layer) || misses(strips.rows, window.row) ||
         misses(strips.columns, window.column);
}

inline void store_lowest(float& target) { target = -3.4028234663852886e38f; }
inline void store_lowest(double& target) { target = -1.7976931348623157e308; }
inline void store_lowest(Half& target) { target = {0xfbff}; }
inline void store_lowest(BFloat16& target) { target = {0xff7f}; }

// NaN beats every number.
inline bool beats(real_t value, real_t best) { return !(value <= best) && best == best; }

// A window's first maximum, and a label that grows with its position. An empty window has none.
struct Winner {
  real_t value;
  index_t label;

  static Winner none() { return {-infinity(), -1}; }
  void merge(const Winner& other) {
    bool earlier = word_t(other.label) < word_t(label);
    if (earlier ? !beats(value, other.value) : beats(other.value, value)) *this = other;
  }
};

inline double power(double base, index_t exponent) {
  double result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

// Strips.

KERNEL max_strips(Pooling plan, SOURCE x, TARGET out) {
  fold_strip(
      plan.strips, -infinity(),
      [&](real_t& best, bool inside, Pixel source, index_t, Pixel) {
        real_t value = load_if(inside, x, source.offset, -infinity());
        best = value > best || value != value ? value : best;
      },
      [&](real_t best, Pixel window) {
        if (best == -infinity() && is_empty(plan.strips, window)) store_lowest(out[window.offset]);
        else store(out[window.offset], best);
      });
}

// Serves the gradient too, where all windows have one divisor.
KERNEL sum_strips(Pooling plan, SOURCE x, TARGET out) {
  fold_strip(
      plan.strips, real_t(0),
      [&](real_t& sum, bool inside, Pixel source, index_t, Pixel) {
        sum += load_if(inside, x, source.offset);
      },
      [&](real_t sum, Pixel target) { store(out[target.offset], sum / divisor_of(plan, target)); });
}

// Labels each window with the number of its winning tap.
KERNEL winning_taps(Pooling plan, SOURCE x, unsigned char* __restrict__ winners) {
  fold_strip(
      plan.strips, Winner::none(),
      [&](Winner& best, bool inside, Pixel source, index_t tap, Pixel) {
        real_t value = load_if(inside, x, source.offset);
        if (inside && (best.label < 0 || beats(value, best.value))) best = {value, tap};
      },
      [&](Winner best, Pixel window) { winners[window.offset] = best.label; });
}

// Sums `share(inside, window, tap, pixel)` over the windows that hold each pixel.
template <class Share> void gather(const Strips& strips, element_t* out, Share share) {
  fold_strip(
      strips, real_t(0),
      [&](real_t& sum, bool inside, Pixel window, index_t tap, Pixel pixel) {
        sum += share(inside, window, tap, pixel);
      },
      [&](real_t sum, Pixel pixel) { store(out[pixel.offset], sum); });
}

KERNEL gather_by_tap(Pooling plan, const unsigned char* __restrict__ winners, SOURCE dy,
                     TARGET out) {
  gather(plan.strips, out, [&](bool inside, Pixel window, index_t tap, Pixel) {
    real_t head = load_if(inside, dy, window.offset);
    return (inside ? winners[window.offset] : 0) == tap ? head : 0;
  });
}

KERNEL gather_by_pixel(Pooling plan, const long long* __restrict__ winners, SOURCE dy, TARGET out) {
  gather(plan.strips, out, [&](bool inside, Pixel window, index_t, Pixel pixel) {
    real_t head = load_if(inside, dy, window.offset);
    return (inside ? winners[window.offset] : 0) == pixel.offset ? head : 0;
  });
}

KERNEL gather_averages(Pooling plan, SOURCE dy, TARGET out) {
  gather(plan.strips, out, [&](bool inside, Pixel window, index_t, Pixel) {
    return load_if(inside, dy, window.offset) / window_size(plan, window);
  });
}

KERNEL gather_norms(Pooling plan, const double* __restrict__ norms, SOURCE x, SOURCE dy,
                    TARGET out) {
  gather(plan.strips, out, [&](bool inside, Pixel window, index_t, Pixel pixel) -> real_t {
    if (!inside || norms[window.offset] == 0) return 0;
    double ratio = widen(x[pixel.offset]) / norms[window.offset];
    return widen(dy[window.offset]) * power(ratio, plan.exponent - 1);
  });
}

// Teams. `plan.strips` numbers single windows here: its spacing is the whole axis.

template <class State, class Term, class Finish>
void reduce_windows(const Teams& teams, const Pooling& plan, void* workspace, Term term,
                    Finish finish) {
  const Strips& strips = plan.strips;
  reduce<State>(
      teams, workspace,
      [&](index_t item) {
        Strip window(strips, item);
        Taps layers = taps_inside(strips.layers, window.layer);
        Taps rows = taps_inside(strips.rows, window.row);
        Taps columns = taps_inside(strips.columns, window.column);
        index_t plane = strips.source.offset(window.image, window.channel);
        return [&, layers, rows, columns, plane](index_t z) {
          index_t x = plan.extents[2].pop(z), y = plan.extents[1].pop(z);
          if (z >= layers.count || y >= rows.count || x >= columns.count) return State::none();
          return term(plane + (layers.source + z) * strips.layers.source_stride +
                      (rows.source + y) * strips.rows.source_stride +
                      (columns.source + x) * strips.columns.source_stride);
        };
      },
      [&](index_t item, State state) {
        Strip window(strips, item);
        finish(state, Pixel{word_t(item), window.layer, window.row, window.column});
      });
}

// Writes `values` at the maxima of `x` to `out`, or else their offsets to `winners`.
KERNEL max_teams(Teams teams, Pooling plan, void* workspace, const element_t* x,
                 const element_t* values, TARGET out, long long* __restrict__ winners) {
  reduce_windows<Winner>(
      teams, plan, workspace, [&](index_t pixel) { return Winner{widen(x[pixel]), pixel}; },
      [&](Winner best, Pixel window) {
        if (winners) winners[window.offset] = best.label;
        else if (best.label >= 0) out[window.offset] = (values ? values : x)[best.label];
        else if (values) out[window.offset] = {};
        else store_lowest(out[window.offset]);
      });
}

KERNEL sum_teams(Teams teams, Pooling plan, void* workspace, SOURCE x, TARGET out) {
  reduce_windows<Sums<1>>(
      teams, plan, workspace, [&](index_t pixel) { return Sums<1>{{widen(x[pixel])}}; },
      [&](Sums<1> sum, Pixel window) {
        store(out[window.offset], sum.values[0] / divisor_of(plan, window));
      });
}

// Writes each window's norm to `out`, or else to `norms`.
KERNEL norm_teams(Teams teams, Pooling plan, void* workspace, SOURCE x, TARGET out,
                  double* __restrict__ norms) {
  reduce_windows<Sums<1>>(
      teams, plan, workspace,
      [&](index_t pixel) { return Sums<1>{{power(widen(x[pixel]), plan.exponent)}}; },
      [&](Sums<1> sum, Pixel window) {
        double norm = copysign(pow(fabs(sum.values[0]), 1.0 / plan.exponent), sum.values[0]);
        if (norms) norms[window.offset] = norm;
        else store(out[window.offset], norm);
      });
}
