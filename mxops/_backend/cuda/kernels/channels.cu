// Batch norm and softmax, on data of shape (outer, channels, inner).
#include "teams.cuh"

#define VECTOR const real_t* __restrict__

struct Layout {
  index_t size;
  Divisor channels, inner;

  // Gives where the i-th element of a channel is.
  index_t in_channel(index_t channel, index_t i) const {
    index_t within = inner.pop(i);
    return (i * channels.value + channel) * inner.value + within;
  }
  index_t channel_of(index_t offset) const {
    inner.pop(offset);
    return channels.pop(offset);
  }
  index_t channel_length() const { return channels.quotient(size); }

  // A line runs across the channels.
  index_t line_start(index_t line) const { return in_channel(0, line); }
  index_t line_of(index_t offset) const {
    index_t within = inner.pop(offset);
    return channels.quotient(offset) * inner.value + within;
  }
};

KERNEL channel_sum(Teams teams, Layout layout, void* workspace, SOURCE x, real_t* out) {
  reduce<Sums<1>>(
      teams, workspace,
      [&](index_t channel) {
        return [=](index_t i) { return Sums<1>{{widen(x[layout.in_channel(channel, i)])}}; };
      },
      [&](index_t channel, Sums<1> sum) { out[channel] = sum.values[0]; });
}

KERNEL channel_moments(Teams teams, Layout layout, void* workspace, SOURCE x, real_t* mean,
                       real_t* variance) {
  // Measured from one of the values, the squares do not drown in a large mean.
  auto origin_of = [&](index_t channel) {
    double first = widen(x[layout.in_channel(channel, 0)]);
    return first - first == 0 ? first : 0;
  };
  reduce<Sums<2>>(
      teams, workspace,
      [&](index_t channel) {
        return [=, origin = origin_of(channel)](index_t i) {
          double deviation = widen(x[layout.in_channel(channel, i)]) - origin;
          return Sums<2>{{deviation, deviation * deviation}};
        };
      },
      [&](index_t channel, Sums<2> sums) {
        double shift = sums.values[0] / layout.channel_length();
        double spread = sums.values[1] / layout.channel_length() - shift * shift;
        mean[channel] = origin_of(channel) + shift;
        variance[channel] = spread < 0 ? 0 : spread;
      });
}

KERNEL normalize(Layout layout, SOURCE x, VECTOR mean, VECTOR scale, VECTOR shift, TARGET out) {
  for_each(layout.size, [&](index_t i) {
    index_t channel = layout.channel_of(i);
    store(out[i], (widen(x[i]) - mean[channel]) * scale[channel] + shift[channel]);
  });
}

KERNEL parameter_gradients(Teams teams, Layout layout, void* workspace, SOURCE x, SOURCE dy,
                           VECTOR mean, VECTOR inverse_std, real_t* dgamma, real_t* dbeta) {
  reduce<Sums<2>>(
      teams, workspace,
      [&](index_t channel) {
        return [=, centre = double(mean[channel])](index_t i) {
          index_t offset = layout.in_channel(channel, i);
          double head = widen(dy[offset]);
          return Sums<2>{{head * (widen(x[offset]) - centre), head}};
        };
      },
      [&](index_t channel, Sums<2> sums) {
        dgamma[channel] = sums.values[0] * inverse_std[channel];
        dbeta[channel] = sums.values[1];
      });
}

// Without `dgamma` and `dbeta`, the moments are constants.
KERNEL normalize_gradient(Layout layout, SOURCE x, SOURCE dy, VECTOR mean, VECTOR inverse_std,
                          VECTOR gamma, VECTOR dgamma, VECTOR dbeta, TARGET dx) {
  real_t share = real_t(1) / layout.channel_length();
  for_each(layout.size, [&](index_t i) {
    index_t channel = layout.channel_of(i);
    real_t head = widen(dy[i]);
    if (dgamma) {
      real_t standard = (widen(x[i]) - mean[channel]) * inverse_std[channel];
      head -= (dbeta[channel] + standard * dgamma[channel]) * share;
    }
    store(dx[i], head * gamma[channel] * inverse_std[channel]);
  });
}

// The largest of some values, and the sum of their exponentials relative to it.
struct Exponentials {
  real_t peak;
  double total;

  static Exponentials none() { return {-infinity(), 0}; }
  void merge(Exponentials other) {
    if (other.peak > peak) {
      Exponentials lower = *this;
      *this = other;
      other = lower;
    }
    if (other.total != 0) total += other.total * exp(other.peak - peak);
  }
};

// Rounded by itself, so that the peak less the peak is 0.
inline float scaled(float value, float scale) { return __fmul_rn(value, scale); }
inline double scaled(double value, double scale) { return __dmul_rn(value, scale); }

// Writes each line's peak, and then the reciprocal or the logarithm of its total.
KERNEL softmax_totals(Teams teams, Layout layout, void* workspace, SOURCE x, real_t scale,
                      bool logarithmic, real_t* totals) {
  reduce<Exponentials>(
      teams, workspace,
      [&](index_t line) {
        return [=, first = x + layout.line_start(line)](index_t i) {
          real_t value = scaled(widen(first[i * layout.inner.value]), scale);
          if (value == -infinity()) return Exponentials::none();
          return Exponentials{value, 1 + (value - value)};  // an infinite peak spoils its line
        };
      },
      [&](index_t line, Exponentials all) {
        totals[2 * line] = all.peak;
        totals[2 * line + 1] = logarithmic ? log(all.total) : 1 / all.total;
      });
}

KERNEL softmax(Layout layout, SOURCE x, real_t scale, bool logarithmic, VECTOR totals, TARGET out) {
  for_each(layout.size, [&](index_t i) {
    auto [peak, total] = pack_at<2>(totals + 2 * layout.line_of(i)).values;
    real_t shifted = scaled(widen(x[i]), scale) - peak;
    store(out[i], logarithmic ? shifted - total : exp(shifted) * total);
  });
}

KERNEL softmax_head_sums(Teams teams, Layout layout, void* workspace, SOURCE y, SOURCE dy,
                         bool logarithmic, real_t* sums) {
  reduce<Sums<1>>(
      teams, workspace,
      [&](index_t line) {
        return [=, start = layout.line_start(line)](index_t i) {
          index_t offset = start + i * layout.inner.value;
          return Sums<1>{{widen(dy[offset]) * (logarithmic ? 1 : widen(y[offset]))}};
        };
      },
      [&](index_t line, Sums<1> sum) { sums[line] = sum.values[0]; });
}

KERNEL softmax_gradient(Layout layout, SOURCE y, SOURCE dy, real_t scale, bool logarithmic,
                        VECTOR sums, TARGET out) {
  for_each(layout.size, [&](index_t i) {
    real_t result = widen(y[i]), head = widen(dy[i]), sum = sums[layout.line_of(i)];
    store(out[i], scale * (logarithmic ? head - exp(result) * sum : result * (head - sum)));
  });
}
